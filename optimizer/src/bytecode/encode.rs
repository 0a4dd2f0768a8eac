//! Turns selected instructions into code units.

use super::opcode::Encode;
use super::opcode::instruction::Tally;
use super::operands::Count;
use super::roots::Roots;
use super::selection::{Operand, Selection};
use super::slots::Slots;
use super::{Boxes, Bytecode, Counters, HANDLER_UNITS, Location, Opcode};
use crate::ir::{Function, Position};
use crate::job::Error;
use crate::layout::WORD;
use crate::stack_maps::Root;
use crate::wasm::Type;

/// Slots and targets are signed 32-bit byte offsets. Only a function far beyond its budget could need more.
const LARGEST: usize = i32::MAX as usize;

pub(super) fn encode(
    function: &Function,
    selection: &Selection,
    slots: &Slots,
    mut roots: Roots,
    tally: bool,
) -> Result<Bytecode, Error> {
    let frame = (slots.count as usize + selection.outgoing as usize) * WORD as usize;
    if frame > LARGEST {
        return Err(Error::OverBudget);
    }
    let mut code = Bytecode {
        units: Vec::with_capacity(
            1 + selection.instructions.len() * HANDLER_UNITS + selection.operands.len() + selection.blocks.len(),
        ),
        instructions: Vec::with_capacity(selection.instructions.len()),
        patchpoints: vec![Vec::new(); function.patchpoints.len()],
        boxes: function.patchpoints.iter().map(|it| Boxes { removed: it.boxes.clone(), fields: Vec::new() }).collect(),
        inlined: function.inlined.clone(),
        ..Bytecode::default()
    };
    code.units.push(frame as u32);
    let mut count = Vec::new();
    let tally = tally.then(|| Tally { count: Count() }.encode(&mut count));
    let mut starts = Vec::with_capacity(selection.instructions.len());
    let (mut targets, mut landings) = (Vec::with_capacity(selection.blocks.len()), Vec::new());
    for (index, instruction) in (0..).zip(&selection.instructions) {
        starts.push(code.units.len() as u32);
        if slots.is_idle(selection, instruction) {
            continue;
        }
        if let Some(opcode) = tally {
            code.begin(opcode, instruction.position);
            code.units.resize(code.units.len() + count.len(), 0);
        }
        code.begin(instruction.opcode, instruction.position);
        for operand in selection.operands(instruction) {
            let at = code.units.len() as u32;
            match *operand {
                Operand::Read(value) | Operand::Write(value) => code.units.push(slots.of[value] * WORD),
                Operand::Number(number) => code.units.push(number),
                Operand::SmallConstant(bits) => code.units.push(2 * bits + 1),
                Operand::Immediate(value, ty) => {
                    let bits = function.values[value].bits;
                    code.units.push(bits as u32);
                    code.units.extend(ty.is_wide().then_some((bits >> 32) as u32));
                }
                Operand::Outgoing(slot) => code.units.push((slots.count + slot) * WORD),
                Operand::Target(block) => {
                    targets.push((at, block));
                    code.units.push(0);
                }
                Operand::Counts(kind) => {
                    code.counters.push(Counters { offset: instruction.position.offset, at, kind });
                    code.units.resize(at as usize + kind.units(), 0);
                }
                Operand::State(slot, value) => {
                    let location =
                        function.values.bits(value).map_or(Location::Slot(slots.of[value]), Location::Constant);
                    let upper = (function.values[value].ty == Type::V128).then(|| Location::Slot(slots.of[value] + 1));
                    let (index, locations) =
                        (code.units[at as usize - 1] as usize, [location].into_iter().chain(upper));
                    match slot {
                        Some(slot) => code.patchpoints[index].extend((slot..).zip(locations)),
                        None => code.boxes[index].fields.extend(locations),
                    }
                }
                Operand::Landing(block) => landings.push((at, block)),
                Operand::Omitted => {}
            }
        }
        if let Some((_, live)) = roots.pop_if(|(safepoint, _)| *safepoint == index) {
            code.stack_maps.add(size_of_val(&*code.units) as u32, live.iter().map(|slot| Root::Frame(slot * WORD)));
        }
    }
    if size_of_val(&*code.units) > LARGEST {
        return Err(Error::OverBudget);
    }
    let start = |block| starts[selection.blocks[block].start as usize];
    for (at, block) in targets {
        code.units[at as usize] = start(block).wrapping_sub(at).wrapping_mul(size_of::<u32>() as u32);
    }
    code.landings = landings.into_iter().map(|(at, block)| (at, start(block))).collect();
    code.counters.sort_by_key(|counters| counters.offset);
    Ok(code)
}

impl Bytecode {
    /// Starts an instruction, with room for its handler.
    fn begin(&mut self, opcode: Opcode, position: Position) {
        self.instructions.push((self.units.len() as u32, opcode, position));
        self.units.extend([0; HANDLER_UNITS]);
    }
}
