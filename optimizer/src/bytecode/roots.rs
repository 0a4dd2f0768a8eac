//! The slots that each safepoint has to keep alive: see [`crate::StackMaps`].
//!
//! A backward walk over each block that has a safepoint finds the references that are read after it. Each has one slot for
//! all its life, and no accumulator outlasts a safepoint. Only a `Ref` can be all that leads to an object: bytecode adds
//! offsets and indices within an access, so it never holds an address inside one.

use std::collections::BTreeSet;

use super::Opcode;
use super::selection::{Operand, Selection};
use super::slots::Slots;
use crate::analysis::{Lists, Liveness};
use crate::ir::{Function, Value};
use crate::job::Budget;
use crate::wasm::Type;

/// The steps of the allowance for one root: its place in a list here, and its entry in the finished map.
const PRICE: usize = 4;

/// The index of each safepoint among the instructions, the last first, with the slots that are live after it.
pub(super) type Roots = Vec<(u32, Vec<u32>)>;

/// `None` if the roots are too many for an allowance.
pub(super) fn find(function: &Function, selection: &Selection, slots: &Slots, budget: &Budget) -> Option<Roots> {
    let mut allowance = budget.allowance(function, "stack maps");
    let is_traced = |value: Value| function.values[value].ty == Type::Ref && slots.has_slot(value);
    let (mut liveness, mut pairs) = (Liveness::new(function, is_traced), Vec::new());
    for value in liveness.crossing() {
        let blocks = liveness.live_in_within(function, value, PRICE, &mut allowance)?;
        pairs.extend(blocks.iter().map(|&block| (block, value)));
    }
    let live_in = Lists::new(function.blocks.len(), &pairs);

    let mut roots = Roots::new();
    for block in function.blocks.ids().rev() {
        let indices = selection.blocks[block].clone();
        if !indices.clone().any(|index| is_safepoint(selection.instructions[index as usize].opcode)) {
            continue;
        }
        let successors = function.blocks[block].succs.iter();
        let mut live: BTreeSet<Value> = successors.flat_map(|edge| &live_in[edge.block]).copied().collect();
        for index in indices.rev() {
            let instruction = &selection.instructions[index as usize];
            for &operand in selection.operands(instruction) {
                match operand {
                    Operand::Write(result) => _ = live.remove(&result),
                    // It comes after the result, which a call that throws does not write.
                    Operand::Landing(landing) => live.extend(&live_in[landing]),
                    _ => {}
                }
            }
            if is_safepoint(instruction.opcode) {
                allowance.take(PRICE * live.len()).then_some(())?;
                roots.push((index, live.iter().map(|&value| slots.of[value]).collect()));
            }
            live.extend(selection.operands(instruction).iter().filter_map(|&operand| match operand {
                Operand::Read(value) | Operand::State(_, value) => is_traced(value).then_some(value),
                _ => None,
            }));
        }
    }
    Some(roots)
}

fn is_safepoint(opcode: Opcode) -> bool {
    matches!(opcode, Opcode::Call(..) | Opcode::Allocate() | Opcode::Builtin(_))
}
