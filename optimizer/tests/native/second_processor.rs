//! The shared parts of the back end serve a processor that has 64 registers and callee-saved floats. Its instructions are
//! those of the IR, one for one.

use bumpalo::Bump;
use fastrand::Rng;
use patchpoint_optimizer::ir::{self, Block, Function, Op, Position, Value, Values};
use patchpoint_optimizer::machine::{self, BlockLayout, Code, Input, Inst, Kind, Operand, Place, Role};
use patchpoint_optimizer::processor::{Reg, RegSet};
use patchpoint_optimizer::{EnteredAt, PassOptions, Profile, Target, decode, passes};

use crate::allocation::shuffle;
use crate::checked;
use crate::processor::MADE_UP;
use crate::program::Module;

fn select(function: &mut Function) -> Code {
    let mut code = Code::default();
    code.add_caller_values(&MADE_UP, &mut function.values);
    for (block, data) in function.blocks.entries() {
        let start = code.insts.len() as u32;
        if block == Block::ENTRY {
            let params = data.insts.iter().filter(|inst| matches!(inst.op, Op::Param(_))).filter_map(|inst| inst.dest);
            let operands = [passed(&function.values, params, Role::FixedDef), callers(&code, Role::FixedDef)];
            push(&mut code, Kind::Plain, operands.concat());
        }
        data.insts.iter().for_each(|inst| select_inst(&mut code, &function.values, inst));
        code.blocks.push(start..code.insts.len() as u32);
    }
    code
}

fn select_inst(code: &mut Code, values: &Values, inst: &ir::Inst) {
    let args = inst.args.iter().copied();
    let result = passed(values, inst.dest, Role::FixedDef);
    match inst.op {
        Op::Param(_) => {}
        Op::Result(_) => push(code, Kind::Plain, result),
        Op::Call(_) | Op::Invoke(_) | Op::Builtin(_) => {
            push(code, Kind::Call, passed(values, args, Role::FixedUse));
            if !result.is_empty() {
                push(code, Kind::Plain, result);
            }
        }
        Op::Return => {
            let operands = [passed(values, args, Role::FixedUse), callers(code, Role::FixedUse)];
            push(code, Kind::Plain, operands.concat());
        }
        _ => {
            let operands = args.map(|value| (value, Role::Use)).chain(inst.dest.map(|value| (value, Role::Def)));
            let in_ssa = operands.filter(|&(value, _)| !values.is_variable(value));
            push(code, Kind::Plain, in_ssa.map(|(value, role)| Operand { value, role }).collect());
        }
    }
}

/// Arguments and results are in the first registers of their kind.
fn passed(values: &Values, list: impl IntoIterator<Item = Value>, role: fn(Reg) -> Role) -> Vec<Operand> {
    let mut free = MADE_UP.caller_saves();
    let operand = |value: Value| {
        let register = (free & MADE_UP.holding(values[value].ty)).first().unwrap();
        free -= register;
        Operand { value, role: role(register) }
    };
    list.into_iter().map(operand).collect()
}

fn callers(code: &Code, role: fn(Reg) -> Role) -> Vec<Operand> {
    let operand = |register| Operand { value: code.caller_values[register].unwrap(), role: role(register) };
    MADE_UP.callee_saves.map(operand).collect()
}

fn push(code: &mut Code, kind: Kind, operands: Vec<Operand>) {
    let fixed = operands.iter().filter_map(|operand| operand.role.fixed()).collect();
    let clobbers = if kind == Kind::Call { MADE_UP.caller_saves() } else { fixed };
    let (first_operand, operand_count) = (code.operands.len() as u32, operands.len() as u8);
    code.insts.push(Inst { kind, position: Position::default(), clobbers, first_operand, operand_count });
    code.operands.extend(operands);
}

struct Allocated {
    /// The registers that instructions read because the allocator chose them.
    chosen: RegSet,
    spills: u32,
    alignments: Vec<u8>,
}

/// Takes the module's last function as far as encoding, under the checkers.
fn allocate(module: &Module, options: &PassOptions) -> Allocated {
    let (arena, job) = (Bump::new(), module.job(module.functions().end - 1, EnteredAt::Call, Target::Native, options));
    let mut function = decode::decode(&arena, &job).unwrap();
    passes::optimize(&mut function, &job, Some(&MADE_UP)).unwrap();
    let (loops, frequencies) = &passes::prepare(&mut function, &job, &MADE_UP).unwrap();
    let code = &select(&mut function);
    let input = Input { processor: &MADE_UP, function: &function, code, loops, frequencies };
    let allocation = machine::allocate(input, &job).unwrap();
    let chosen = code.operands.iter().zip(&allocation.places).filter_map(|(operand, place)| match place {
        Place::Reg(register) if operand.role == Role::Use => Some(*register),
        _ => None,
    });
    let layout = BlockLayout::new(input, &allocation, &Profile::default());
    let alignments = layout.pieces.iter().map(|piece| piece.alignment).filter(|&alignment| alignment > 0).collect();
    Allocated { chosen: chosen.collect(), spills: allocation.spills, alignments }
}

#[test]
fn the_checker_accepts_every_allocation_and_every_register_is_used() {
    let (mut random, mut chosen) = (Rng::with_seed(3), RegSet::EMPTY);
    for round in 0..300 {
        let module = shuffle(&mut random, ["i32", "f64"][round % 2], 3 + round / 2 % 45, round % 7 > 0);
        let options = PassOptions { level: [6, 6, 6, 3, 0][round % 5], ssa: round % 3 > 0, ..checked() };
        chosen |= allocate(&module, &options).chosen;
    }
    assert_eq!(chosen, MADE_UP.allocated());
}

#[test]
fn floats_that_outlive_calls_stay_in_callee_saves() {
    let mut module = Module::from_text(
        r#"(module (import "" "" (func $other (result i32)))
             (func (param $sum f64) (param $step f64) (result f64)
               (loop (local.set $sum (f64.add (local.get $sum) (local.get $step))) (br_if 0 (call $other)))
               (local.get $sum)))"#,
    );
    module.outcomes = vec![vec![1000, 1]];
    let Allocated { chosen, spills, alignments } = allocate(&module, &checked());
    let floats = chosen & MADE_UP.floats;
    assert!(floats.len() == 2 && (floats - MADE_UP.callee_saves).is_empty(), "{floats:?}");
    assert_eq!(spills, 2, "only what the caller had in those two is in the frame");
    assert_eq!(alignments, [64]);
}

#[test]
fn more_values_than_x86_64_has_registers_need_no_slot() {
    let mut random = Rng::with_seed(4);
    for ty in ["i32", "f64"] {
        assert_eq!(allocate(&shuffle(&mut random, ty, 20, false), &checked()).spills, 0, "{ty}");
    }
}
