//! Turns selected instructions into words.

use super::roots::Roots;
use super::select::{Operand, Selection};
use super::slots::Slots;
use super::{Bytecode, Cells, Counters, HANDLER_WORDS, Location, Opcode};
use crate::ir::Function;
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
        words: Vec::with_capacity(1 + selection.instructions.len() * HANDLER_WORDS + selection.operands.len()),
        instructions: Vec::with_capacity(selection.instructions.len()),
        patchpoints: vec![Vec::new(); function.patchpoints.len()],
        cells: function.patchpoints.iter().map(|it| Cells { removed: it.boxes.clone(), fields: Vec::new() }).collect(),
        inlined: function.inlined.clone(),
        ..Bytecode::default()
    };
    code.words.push(frame as u32);
    let mut starts = Vec::with_capacity(selection.instructions.len());
    let (mut targets, mut landings) = (Vec::new(), Vec::new());
    for (index, instruction) in (0..).zip(&selection.instructions) {
        starts.push(code.words.len() as u32);
        if slots.is_idle(selection, instruction) {
            continue;
        }
        for opcode in tally.then_some(Opcode::Tally).into_iter().chain([instruction.opcode]) {
            code.instructions.push((code.words.len() as u32, opcode, instruction.position));
            code.words.extend(std::iter::repeat_n(0, HANDLER_WORDS + usize::from(opcode == Opcode::Tally)));
        }
        for operand in selection.operands(instruction) {
            let at = code.words.len() as u32;
            match *operand {
                Operand::Read(value) | Operand::Write(value) => code.words.push(slots.of[value] * WORD),
                Operand::Word(word) => code.words.push(word),
                Operand::Outgoing(cell) => code.words.push((slots.count + cell) * WORD),
                Operand::Target(block) => {
                    targets.push((at, block));
                    code.words.push(0);
                }
                Operand::Counts(kind) => {
                    code.counters.push(Counters { offset: instruction.position.offset, at, kind });
                    code.words.resize(at as usize + kind.words(), 0);
                }
                Operand::State(slot, value) => {
                    let location =
                        function.values.bits(value).map_or(Location::Slot(slots.of[value]), Location::Constant);
                    let upper = (function.values[value].ty == Type::V128).then(|| Location::Slot(slots.of[value] + 1));
                    let (index, locations) =
                        (code.words[at as usize - 1] as usize, [location].into_iter().chain(upper));
                    match slot {
                        Some(slot) => code.patchpoints[index].extend((slot..).zip(locations)),
                        None => code.cells[index].fields.extend(locations),
                    }
                }
                Operand::Landing(block) => landings.push((at, block)),
                Operand::Omitted => {}
            }
        }
        if let Some((_, live)) = roots.pop_if(|(safepoint, _)| *safepoint == index) {
            code.stack_maps.add(size_of_val(&*code.words) as u32, live.iter().map(|slot| Root::Frame(slot * WORD)));
        }
    }
    if size_of_val(&*code.words) > LARGEST {
        return Err(Error::OverBudget);
    }
    let start = |block| starts[selection.blocks[block].start as usize];
    for (at, block) in targets {
        code.words[at as usize] = start(block).wrapping_sub(at).wrapping_mul(size_of::<u32>() as u32);
    }
    code.landings = landings.into_iter().map(|(at, block)| (at, start(block))).collect();
    code.counters.sort_by_key(|counters| counters.offset);
    Ok(code)
}
