//! Indirect variables: the fields of a *box*, which is a struct or a short array that the function allocates.
//!
//! While a box's address may be seen, its fields stay on the heap. Once the address is only ever read through, written
//! through at constant places, or compared, nothing can tell the box from a handful of variables, and it becomes those.
//! A phi or a copy counts as seeing it, so each use is of the latest allocation. A box that only another one holds goes in
//! the round after that one.
//!
//! A patchpoint may name a box. It then takes the fields instead, and leaving there allocates the box again.
//!
//! Needs SSA. Keeps the edges, and asks for SSA to be built again.

use hashbrown::HashMap;

use super::{Context, Outcome};
use crate::ir::{Function, IdVec, Inst, Location, Op, Patchpoint, RemovedBox, Value, Values};
use crate::job::Error;
use crate::wasm::{BinaryOp, Field, ModuleInfo, Storage, Type, UnaryOp};

/// A patchpoint takes the fields of no more boxes than this in a round, since each is a search of its arguments.
const MOST_AT_PATCHPOINT: usize = 64;

pub(super) fn run(function: &mut Function, context: &Context) -> Result<Outcome, Error> {
    let mut boxes = find(function, context.job.program.module());
    if boxes.is_empty() {
        return Ok(Outcome::SAME_EDGES);
    }
    keep_unseen(function, &mut boxes);
    if boxes.is_empty() {
        return Ok(Outcome::SAME_EDGES);
    }
    let mut variables = Variables(HashMap::new());
    for block in function.blocks.ids() {
        let mut insts = function.take_insts(block);
        insts.retain(|inst| !inst.dest.is_some_and(|dest| boxes.contains_key(&dest)));
        for inst in insts.iter_mut().filter(|inst| inst.args.iter().any(|arg| boxes.contains_key(arg))) {
            replace(function, inst, &boxes, &mut variables);
            context.job.budget.spend(32 * inst.args.len())?;
        }
        function.blocks[block].insts = insts;
    }
    context.ask_for_ssa();
    Ok(Outcome::SAME_EDGES)
}

/// How many indirect variables a function has.
pub(super) fn count(function: &Function, module: &ModuleInfo) -> u32 {
    find(function, module).values().map(|boxed| boxed.fields.len() as u32).sum()
}

struct Boxed {
    ty: u32,
    /// `None` for a struct.
    length: Option<u32>,
    /// Its fields or its elements, by their offsets.
    fields: Vec<Field>,
}

type Boxes = HashMap<Value, Boxed>;

/// The variable for each box and offset.
struct Variables(HashMap<(Value, u32), Value>);

impl Variables {
    fn of(&mut self, values: &mut Values, boxed: Value, field: Field) -> Value {
        *self.0.entry((boxed, field.offset)).or_insert_with(|| values.variable(field.storage.ty(), values[boxed].slot))
    }
}

/// An array's length is written just after it is allocated.
fn find(function: &Function, module: &ModuleInfo) -> Boxes {
    let mut boxes = Boxes::new();
    if !module.has_objects {
        return boxes;
    }
    for block in function.blocks.iter() {
        for [inst, next] in block.insts.array_windows() {
            let (Op::Allocate { ty, .. }, Some(dest)) = (inst.op, inst.dest) else { continue };
            let shape = module.shape(ty);
            let is_length = next.op == Op::Write(Field::LENGTH) && next.args[0] == dest;
            let length = is_length.then(|| function.values.bits(next.args[1])).flatten().map(|length| length as u32);
            if shape.is_array() && length.is_none() || function.values.is_variable(dest) {
                continue;
            }
            let length = length.filter(|_| shape.is_array());
            boxes.insert(dest, Boxed { ty, length, fields: shape.parts(length.unwrap_or(0)).collect() });
        }
    }
    boxes
}

fn keep_unseen(function: &Function, boxes: &mut Boxes) {
    let mut is_box: IdVec<Value, bool> = function.values.table(false);
    boxes.keys().for_each(|&boxed| is_box[boxed] = true);
    for block in function.blocks.iter() {
        block.phis.iter().flat_map(|phi| &phi.args).for_each(|&arg| is_box[arg] = false);
        for inst in &block.insts {
            let mut named = 0;
            for (position, &arg) in inst.args.iter().enumerate() {
                named += usize::from(is_box[arg]);
                is_box[arg] =
                    is_box[arg] && named <= MOST_AT_PATCHPOINT && !sees(inst, position, &boxes[&arg], &function.values);
            }
        }
    }
    boxes.retain(|&boxed, _| is_box[boxed]);
}

/// Whether an instruction needs the box that is its argument at `position` to have an address.
fn sees(inst: &Inst, position: usize, boxed: &Boxed, values: &Values) -> bool {
    let is_part = |field: Field| boxed.fields.contains(&field) || boxed.length.is_some() && field == Field::LENGTH;
    match inst.op {
        Op::Read(_) | Op::Write(_) => position > 0 || !accessed(inst, values).is_some_and(is_part),
        Op::Binary(BinaryOp::RefEq | BinaryOp::RefNe) | Op::Unary(UnaryOp::RefIsNull) => false,
        Op::Header | Op::Patchpoint(_) => false,
        _ => true,
    }
}

/// The field that a read or a write names, if that is always the same one.
fn accessed(inst: &Inst, values: &Values) -> Option<Field> {
    match inst.location(values)? {
        Location::Heap { index: None, field, .. } => Some(field),
        _ => None,
    }
}

fn replace<'a>(function: &mut Function<'a>, inst: &mut Inst<'a>, boxes: &Boxes, variables: &mut Variables) {
    let (values, arena, first) = (&mut function.values, function.arena, inst.args[0]);
    match (inst.op, accessed(inst, values)) {
        (Op::Read(_), Some(field)) => inst.rewrite(Op::Copy, &[variables.of(values, first, field)], arena),
        (Op::Write(_), Some(field)) => {
            let (value, variable) = (inst.args[inst.args.len() - 1], variables.of(values, first, field));
            inst.dest = Some(variable);
            match field.storage {
                Storage::I8 | Storage::I16 => {
                    let mask = values.constant(Type::I32, (1 << (8 * field.storage.width())) - 1);
                    inst.rewrite(Op::Binary(BinaryOp::I32And), &[value, mask], arena);
                }
                _ => inst.rewrite(Op::Copy, &[value], arena),
            }
        }
        (Op::Header, _) => inst.rewrite(Op::Descriptor(boxes[&first].ty), &[], arena),
        (Op::Patchpoint(index), _) => {
            let mut args = inst.args.to_vec();
            while let Some(&address) = args.iter().find(|arg| boxes.contains_key(*arg)) {
                let boxed = &boxes[&address];
                take_over(&mut function.patchpoints[index as usize], &mut args, address, boxed);
                args.extend(boxed.fields.iter().map(|&field| variables.of(values, address, field)));
            }
            inst.rewrite(inst.op, &args, arena);
        }
        // No other value can be the same reference.
        (op, _) => {
            let is_same = inst.args.get(1) == Some(&first);
            let outcome = is_same != (op == Op::Binary(BinaryOp::RefNe));
            inst.rewrite(Op::Copy, &[values.constant(Type::I32, outcome.into())], arena);
        }
    }
}

/// Takes `address` out of a patchpoint's arguments, and describes its box there.
fn take_over(patchpoint: &mut Patchpoint, args: &mut Vec<Value>, address: Value, boxed: &Boxed) {
    let mut is_address = args.iter().map(|&arg| arg == address);
    let mut next_is_address = |_: &mut u32| is_address.next() == Some(true);
    let slots = patchpoint.slots.extract_if(.., &mut next_is_address).collect();
    let mut holders = Vec::new();
    for (holder, index) in patchpoint.boxes.iter_mut().zip(0..) {
        holders.extend(holder.fields.extract_if(.., &mut next_is_address).map(|offset| [index, offset]));
    }
    let fields = boxed.fields.iter().map(|field| field.offset).collect();
    patchpoint.boxes.push(RemovedBox { ty: boxed.ty, length: boxed.length.unwrap_or(0), slots, holders, fields });
    args.retain(|&arg| arg != address);
}
