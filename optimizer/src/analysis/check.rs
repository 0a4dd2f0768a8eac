//! The checker. Between passes all of this holds:
//!
//! - **Shape.** Blocks are reachable and numbered so that each has an earlier predecessor; the entry has none. Both ends
//!   of an edge agree. A block ends in its only terminator, and has the successors that this needs.
//! - **Places.** `Param`s lead the entry block. `Result`s follow their `Call`, or lead a block whose one predecessor
//!   is their `Invoke`. The edges into a landing block are just the second edges of `Invoke`s, and it has no live phi.
//!   No two instructions share a switch table or a patchpoint.
//! - **Types.** Every instruction and phi has operands and a destination of the right number and types.
//! - **Definitions.** A constant is never assigned. A variable is assigned on every path before it is read. Any other
//!   value is assigned once, at a place that dominates its uses; a phi uses an argument at the end of its predecessor.
//! - **Phis.** A live phi has an argument for each edge, the same for two edges from one block, and mentions no
//!   variable. Dead phis come after the live ones, belong to fixed variables, and are never read.
//! - **Fixed variables.** A phi of one joins only versions of it, and no two of its versions are live at once.
//!
//! A *lowered* function is on its way to machine code, and less holds of it. An `i32`, an `i64` and a reference are all
//! just integers. A variable is read and written by copies of its own, which may stand among `Param`s and `Result`s. A
//! phi may have a variable for an argument, or two copies of one for two edges from one block.

use hashbrown::HashSet;

use super::{Dominators, Lists, Liveness};
use crate::ir::{Block, BlockData, Callee, Edge, Function, IdVec, Inst, MOST_EXIT_VALUES, Op, Value};
use crate::wasm::{AtomicOp, ModuleInfo, Part, Type};

type Check<T = ()> = Result<T, String>;

macro_rules! require {
    ($holds:expr, $($fault:tt)*) => {
        match $holds {
            true => {}
            false => return Err(format!($($fault)*)),
        }
    };
}

/// Checks every invariant, and describes the first that is broken.
pub fn check(function: &Function, module: &ModuleInfo) -> Result<(), String> {
    each_block(function, |block, data| check_edges(function, block, data))?;
    let mut tables = HashSet::new();
    each_block(function, |block, data| {
        check_phis(function, data)?;
        data.insts.iter().enumerate().try_for_each(|(index, inst)| {
            let has_table = matches!(inst.op, Op::Switch(_) | Op::Patchpoint(_));
            require!(!has_table || tables.insert(inst.op), "`{}` shares its table", function.show_inst(inst));
            check_types(function, module, block, index)
                .map_err(|fault| format!("`{}` {fault}", function.show_inst(inst)))
        })
    })?;
    check_definitions(function)?;
    check_liveness(function)
}

fn each_block(function: &Function, mut check: impl FnMut(Block, &BlockData) -> Check) -> Check {
    let mut blocks = function.blocks.entries();
    blocks.try_for_each(|(block, data)| check(block, data).map_err(|fault| format!("in {block}, {fault}")))
}

fn check_edges(function: &Function, block: Block, data: &BlockData) -> Check {
    let Some((terminator, body)) = data.insts.split_last() else { return Err("there is no instruction".into()) };
    require!(terminator.op.is_terminator(), "the last instruction is no terminator");
    require!(body.iter().all(|inst| !inst.op.is_terminator()), "a terminator is not last");
    let wanted = match terminator.op {
        Op::Jump => 1,
        Op::Branch { .. } | Op::Invoke(_) => 2,
        Op::Switch(table) => {
            let last = function.switches[table as usize].iter().max().ok_or("the switch has no arm")?;
            data.succs.len().max(*last as usize + 1)
        }
        _ => 0,
    };
    require!(data.succs.len() == wanted, "there are {} successors, not {wanted}", data.succs.len());
    for (index, edge) in data.succs.iter().enumerate() {
        let target = &function.blocks[edge.block];
        let other_end = target.preds.get(edge.index as usize);
        require!(other_end == Some(&Edge { block, index: index as u32 }), "{} does not know its edge", edge.block);
        let throws = matches!(terminator.op, Op::Invoke(_)) && index == 1;
        require!(throws == target.is_landing, "only an exception leads to a landing block, unlike the edge {index}");
        require!((0.0..=1.01).contains(&edge.probability), "an edge has the probability {}", edge.probability);
    }
    for (index, edge) in data.preds.iter().enumerate() {
        let other_end = function.blocks[edge.block].succs.get(edge.index as usize);
        let agrees = other_end.is_some_and(|end| end.block == block && end.index as usize == index);
        require!(agrees, "{} does not know its edge", edge.block);
    }
    if block == Block::ENTRY {
        require!(data.preds.is_empty(), "an edge leads to the entry");
    } else {
        require!(data.preds.iter().any(|edge| edge.block < block), "no edge comes from an earlier block");
    }
    Ok(())
}

fn check_phis(function: &Function, data: &BlockData) -> Check {
    let live = data.live_phis().count();
    let mut by_source: Vec<usize> = (0..if live > 0 { data.preds.len() } else { 0 }).collect();
    by_source.sort_by_key(|&index| data.preds[index].block);
    for (index, phi) in data.phis.iter().enumerate() {
        let (name, dest) = (function.show_value(phi.dest), function.values[phi.dest]);
        if index >= live {
            require!(phi.args.is_empty(), "the phi {name} comes after a dead one");
            require!(dest.variable.is_some(), "the dead phi {name} is not fixed");
            continue;
        }
        require!(!data.is_landing, "the phi {name} is in a landing block");
        require!(phi.args.len() == data.preds.len(), "the phi {name} has not one argument for each edge");
        for &value in phi.args.iter().chain([&phi.dest]) {
            let is_allowed = function.is_lowered && value != phi.dest;
            require!(is_allowed || !function.values.is_variable(value), "the phi {name} mentions a variable");
            require!(are_alike(function, function.values[value].ty, dest.ty), "the phi {name} mixes types");
            require!(function.values[value].variable == dest.variable, "the phi {name} joins different variables");
        }
        let agree = |&[first, second]: &[usize; 2]| {
            data.preds[first].block != data.preds[second].block || phi.args[first] == phi.args[second]
        };
        require!(
            function.is_lowered || by_source.array_windows().all(agree),
            "the phi {name} has two arguments for one block"
        );
    }
    Ok(())
}

fn check_types(function: &Function, module: &ModuleInfo, block: Block, index: usize) -> Check {
    let insts = &function.blocks[block].insts;
    let inst = &insts[index];
    let given: Vec<Type> = inst.args.iter().map(|&arg| function.values[arg].ty).collect();
    let dest = inst.dest.map(|dest| function.values[dest].ty);
    let global = |index: u32| module.globals.get(index as usize).map(|global| global.ty).ok_or("names no global");
    let own = || signature(module, Callee::Function(function.index));
    let (operands, result) = match inst.op {
        Op::Param(_) => {
            let leads = function.is_lowered || index == 0 || matches!(insts[index - 1].op, Op::Param(_));
            require!(block == Block::ENTRY && leads, "does not lead the entry block");
            (vec![], dest.or(Some(Type::I32)))
        }
        Op::Copy => (Vec::from_iter(dest), dest.or(Some(Type::I32))),
        Op::Unary(op) => (vec![op.operand()], Some(op.result())),
        Op::Binary(op) => (vec![op.operand(); 2], Some(op.result())),
        Op::Select => (dest.into_iter().chain(dest).chain([Type::I32]).collect(), dest.or(Some(Type::I32))),
        Op::Load(op, _) => (vec![Type::I32], Some(op.ty())),
        Op::Store(op, _) => (vec![Type::I32, op.ty()], None),
        Op::Atomic(AtomicOp::AtomicFence, _) => (vec![], None),
        Op::Atomic(op, memory) => {
            require!(inst.args.get(1).is_some_and(|&it| function.values.is_constant(it)), "has no constant offset");
            ([&[module.memory_address(memory), Type::I64], op.operands()].concat(), op.result())
        }
        Op::Vector(op, _) => (op.params().to_vec(), Some(op.result())),
        Op::VectorLoad(_) => (vec![Type::I32], Some(Type::V128)),
        Op::VectorStore(_) => (vec![Type::I32, Type::V128], None),
        Op::Wide(wide) => wide.signature(&given, dest),
        Op::ReferenceTarget => (vec![Type::Ref], Some(Type::I32)),
        Op::TableTarget(_) => (vec![Type::I32], Some(Type::I32)),
        Op::GlobalGet(index) => (vec![], Some(global(index)?)),
        Op::GlobalSet(index) => (vec![global(index)?], None),
        Op::Builtin(builtin) => {
            let fitted = |(index, &ty): (usize, &Type)| match given.get(index) {
                Some(&word) if ty == Type::I64 && !word.is_float() => word,
                _ => ty,
            };
            (builtin.kind.params().iter().enumerate().map(fitted).collect(), dest.and(builtin.result(module)))
        }
        Op::Locate(memory) => (vec![module.memory_address(memory), Type::I64], Some(Type::I64)),
        Op::Allocate { .. } => (vec![], Some(Type::Ref)),
        Op::Read(field) | Op::Write(field) => {
            let is_bare = given.first() == Some(&Type::I64) && matches!(field.part, Part::Memory | Part::FixedField);
            let place = [if is_bare { Type::I64 } else { Type::Ref }].into_iter();
            let place = place.chain(field.is_element().then_some(Type::I32));
            (place.chain(inst.op.result().is_none().then_some(field.storage.ty())).collect(), inst.op.result())
        }
        Op::Barrier(field) => ([Type::Ref].into_iter().chain(field.is_element().then_some(Type::I32)).collect(), None),
        Op::Nearby(_) => (vec![Type::I32], Some(Type::I32)),
        Op::Header => (vec![Type::Ref], Some(Type::I64)),
        Op::Descriptor(_) => (vec![], Some(Type::I64)),
        Op::TrapIf(_) => (vec![Type::I32], None),
        Op::Charge => (vec![Type::I64], None),
        Op::CheckDeadline => (vec![], None),
        Op::Call(callee) => {
            let (params, results) = signature(module, callee)?;
            (params, dest.and(results.first().copied().filter(|_| results.len() == 1)))
        }
        Op::Result(position) => {
            let (_, results) = signature(module, source_of_result(function, block, index)?)?;
            (vec![], Some(*results.get(position as usize).ok_or("is not among its call's results")?))
        }
        Op::Patchpoint(index) => {
            require!(
                given.len() == function.patchpoints[index as usize].arity(),
                "has not one value for each slot and field"
            );
            (given.clone(), None)
        }
        Op::Exit(index) => {
            let slots: usize = function.exits[index as usize].iter().map(|frame| frame.slots.len()).sum();
            require!(given.len() == slots && slots <= MOST_EXIT_VALUES, "has not one value for each slot");
            require!(given.iter().all(|ty| !matches!(ty, Type::Ref | Type::V128)), "has a reference or a vector");
            (given.clone(), None)
        }
        Op::Jump | Op::Trap(_) => (vec![], None),
        Op::Branch { .. } | Op::Switch(_) => (vec![Type::I32], None),
        Op::Invoke(callee) | Op::TailCall(callee) => (signature(module, callee)?.0, None),
        Op::Return => (own()?.1, None),
    };
    let agree = |found: &[Type], wanted: &[Type]| {
        found.len() == wanted.len() && found.iter().zip(wanted).all(|(&one, &other)| are_alike(function, one, other))
    };
    require!(agree(dest.as_slice(), result.as_slice()), "should have the destination {result:?}");
    require!(agree(&given, &operands), "should have the operands {operands:?}");
    require!(inst.position.inlined as usize <= function.inlined.len(), "names no inlined call");
    Ok(())
}

fn are_alike(function: &Function, one: Type, other: Type) -> bool {
    one == other || function.is_lowered && [one, other].iter().all(|ty| matches!(ty, Type::I32 | Type::I64 | Type::Ref))
}

/// The types of a call's operands and results.
fn signature(module: &ModuleInfo, callee: Callee) -> Check<(Vec<Type>, Vec<Type>)> {
    let (ty, index) = match callee {
        Callee::Function(function) => (*module.functions.get(function as usize).ok_or("names no function")?, None),
        Callee::Indirect { ty, table } => (ty, Some(module.table_index(table))),
        Callee::Reference { ty } => (ty, Some(Type::Ref)),
        Callee::Throw => return Ok((vec![Type::Ref], vec![])),
    };
    let signature = module.signatures.get(ty as usize).ok_or("names no type")?;
    Ok((signature.params.iter().copied().chain(index).collect(), signature.results.to_vec()))
}

fn source_of_result(function: &Function, block: Block, index: usize) -> Check<Callee> {
    let data = &function.blocks[block];
    let may_follow =
        |op: Op| if function.is_lowered { !matches!(op, Op::Call(_)) } else { matches!(op, Op::Result(_)) };
    let before = data.insts[..index].iter().rfind(|inst| !may_follow(inst.op));
    let invoke = || match data.preds[..] {
        [Edge { block, index: 0 }] => Some(function.blocks[block].terminator()),
        _ => None,
    };
    match before.or_else(invoke) {
        Some(&Inst { op: Op::Call(callee) | Op::Invoke(callee), dest: None, .. }) => Ok(callee),
        _ => Err("does not follow its call".into()),
    }
}

/// The arguments that the phis of its successors take from a block.
fn passed_on<'f>(function: &'f Function, data: &'f BlockData) -> impl Iterator<Item = Value> {
    data.succs.iter().flat_map(|edge| function.blocks[edge.block].live_phis().map(|phi| phi.args[edge.index as usize]))
}

fn check_definitions(function: &Function) -> Check {
    let values = &function.values;
    let dominators = Dominators::new(function);
    let (mut assigned, mut homes) = (values.table(false), values.table(None));
    each_block(function, |block, data| {
        let mut assign = |value: Value| {
            let is_first = !std::mem::replace(&mut assigned[value], true);
            let is_allowed = values.is_variable(value) || is_first && !values.is_constant(value);
            require!(is_allowed, "{} is assigned again", function.show_value(value));
            Ok(())
        };
        let read = |value: Value, homes: &IdVec<Value, Option<Block>>| {
            let is_dominated = homes[value].is_some_and(|home| dominators.dominates(home, block));
            let is_allowed = is_dominated || values.is_constant(value) || values.is_variable(value);
            require!(is_allowed, "no definition of {} dominates its use", function.show_value(value));
            Ok(())
        };
        for phi in &data.phis {
            assign(phi.dest)?;
            homes[phi.dest] = (!phi.args.is_empty()).then_some(block);
        }
        for inst in &data.insts {
            inst.args.iter().try_for_each(|&arg| read(arg, &homes))?;
            if let Some(dest) = inst.dest {
                assign(dest)?;
                homes[dest] = Some(block);
            }
        }
        passed_on(function, data).try_for_each(|arg| read(arg, &homes))
    })
}

/// Uses true liveness and no dead phi, so that it checks the live limits and does not repeat them.
fn check_liveness(function: &Function) -> Check {
    let values = &function.values;
    let mut liveness = Liveness::new(function, |value| values.is_variable(value) || values[value].variable.is_some());
    let mut pairs = Vec::new();
    for value in values.ids() {
        if liveness.crosses_blocks(value) {
            let blocks = liveness.live_in(function, value);
            require!(!blocks.contains(&Block::ENTRY), "{} is read before it is assigned", function.show_value(value));
            pairs.extend(blocks.iter().filter(|_| !values.is_variable(value)).map(|&block| (block, value)));
        }
    }
    let live_in = Lists::new(function.blocks.len(), &pairs);
    let mut held = values.table(None);
    each_block(function, |block, data| {
        let mut visit = |version: Value, is_write: bool| {
            let Some(variable) = values[version].variable else { return Ok(()) };
            match held[variable].replace((block, version)) {
                Some((place, other)) if place == block && other != version && !is_write => Err(format!(
                    "{} is live while its variable holds {}",
                    function.show_value(version),
                    function.show_value(other)
                )),
                _ => Ok(()),
            }
        };
        live_in[block].iter().try_for_each(|&version| visit(version, false))?;
        data.live_phis().try_for_each(|phi| visit(phi.dest, true))?;
        for inst in &data.insts {
            inst.args.iter().try_for_each(|&arg| visit(arg, false))?;
            inst.dest.into_iter().try_for_each(|dest| visit(dest, true))?;
        }
        let live_out = data.succs.iter().flat_map(|edge| live_in[edge.block].iter().copied());
        live_out.chain(passed_on(function, data)).try_for_each(|version| visit(version, false))
    })
}
