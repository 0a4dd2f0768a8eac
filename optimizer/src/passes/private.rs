//! Private boxes, the pass `private-cells`. Code that is entered at a patchpoint finds its boxes already allocated, and
//! could never remove them.
//!
//! Whether a box's address was seen is judged from the function's ordinary entry, by optimizing a second copy of the
//! function that has just this patchpoint. Any box that this removes can be reached there only from the frame, in ways
//! that the patchpoint then lists. So the entry can move it to a new allocation unnoticed, and [`super::indirect`] treats
//! that like any other.
//!
//! Needs a function as it was decoded. Keeps the edges.

use bumpalo::Bump;
use hashbrown::HashMap;

use super::{ALGEBRA, CONSTANTS, COPIES, Context, DEAD_CODE, INDIRECT, INLINING, LOADS, Outcome, PHIS, RANGES, SSA};
use crate::decode;
use crate::ir::{Block, EnteredAt, Function, Op, RemovedBox, Value};
use crate::job::{Budget, Error, Job, Target};
use crate::wasm::{Field, ModuleInfo, Type};

pub(super) fn run(function: &mut Function, context: &Context) -> Result<Outcome, Error> {
    let (job, EnteredAt::Patchpoint(offset)) = (context.job, function.entry) else { return Ok(Outcome::SAME_EDGES) };
    let params = function.blocks[Block::ENTRY].insts.iter().filter_map(|inst| match (inst.op, inst.dest?) {
        (Op::Param(slot), variable) if function.values[variable].ty == Type::Ref => Some((slot, variable)),
        _ => None,
    });
    let references: HashMap<u32, Value> = params.collect();
    let can_remove = job.options.ssa && SSA.is_on(job.options) && INDIRECT.is_on(job.options);
    if can_remove && job.program.module().has_objects && !references.is_empty() {
        match private_boxes(job, offset) {
            Err(Error::OverBudget) => {}
            boxes => reallocate(function, job.program.module(), &boxes?, &references),
        }
    }
    Ok(Outcome::SAME_EDGES)
}

/// None of these passes copies a block or leads an edge past one, so every arrival at the loop meets the one patchpoint.
fn private_boxes(job: &Job, offset: u32) -> Result<Vec<RemovedBox>, Error> {
    let budget = Budget::for_body(job.program.body(job.function).map_or(0, |body| body.bytes.len()));
    let (arena, job) =
        (Bump::new(), Job { entry: EnteredAt::Call, target: Target::Native, budget, observer: None, ..*job });
    let mut function = decode::decode_with_patchpoint(&arena, &job, offset)?;
    let mut context = Context::new(&function, &job, None)?;
    context.run(&mut function, &[INLINING])?;
    for _ in 0..super::MOST_BOX_ROUNDS {
        context.run(&mut function, &[SSA, CONSTANTS, COPIES, RANGES, LOADS, ALGEBRA, PHIS, DEAD_CODE, INDIRECT])?;
        if !context.was_asked_for_ssa() {
            break;
        }
        context.leave_ssa(&mut function)?;
    }
    let index = function.blocks.iter().flat_map(|block| &block.insts).find_map(|inst| match inst.op {
        Op::Patchpoint(index) => Some(index as usize),
        _ => None,
    });
    Ok(index.map(|index| function.patchpoints.swap_remove(index).boxes).unwrap_or_default())
}

/// Reads the old boxes from the outermost in, and makes the new ones from the innermost out.
fn reallocate(function: &mut Function, module: &ModuleInfo, boxes: &[RemovedBox], references: &HashMap<u32, Value>) {
    let position = function.blocks[Block::ENTRY].terminator().position;
    let zero = function.values.constant(Type::I32, 0);
    let emit = |function: &mut Function, op: Op, dest: Option<Value>, args: &[Value]| {
        let inst = function.inst(op, dest, args, position);
        function.blocks[Block::ENTRY].append(inst);
    };
    // An element's offset has its index in it.
    let place = |object: Value, field: Field| [object].into_iter().chain(field.is_element().then_some(zero));

    let mut contents: HashMap<[u32; 2], Value> = HashMap::new();
    for (boxed, index) in boxes.iter().zip(0..) {
        let old = boxed.slots.first().map_or_else(|| contents[&boxed.holders[0]], |slot| references[slot]);
        for field in module.shape(boxed.ty).parts(boxed.length) {
            let value = function.values.temporary(field.storage.ty());
            emit(function, Op::Read(field), Some(value), &place(old, field).collect::<Vec<_>>());
            contents.insert([index, field.offset], value);
        }
    }
    for (index, boxed) in boxes.iter().enumerate().rev() {
        let (shape, new) = (module.shape(boxed.ty), function.values.temporary(Type::Ref));
        function.values[new].slot = boxed.slots.first().copied();
        let size = if shape.is_array() { shape.array_size(boxed.length) as u32 } else { shape.size };
        emit(function, Op::Allocate { ty: boxed.ty, size }, Some(new), &[]);
        if shape.is_array() {
            let length = function.values.constant(Type::I32, boxed.length.into());
            emit(function, Op::Write(Field::LENGTH), None, &[new, length]);
        }
        for field in shape.parts(boxed.length) {
            let args: Vec<_> = place(new, field).chain([contents[&[index as u32, field.offset]]]).collect();
            emit(function, Op::Write(field), None, &args);
        }
        contents.extend(boxed.holders.iter().map(|&holder| (holder, new)));
        boxed.slots.iter().for_each(|slot| emit(function, Op::Copy, Some(references[slot]), &[new]));
    }
}
