//! Bytecode as text, for people: `s3` is a slot, `out1` a slot of the outgoing area, and `acc` an accumulator.

use std::fmt::Write;

use super::selection::{Operand, Selection};
use super::slots::Slots;
use crate::ir::{Function, InlinedCall, Position, Values};
use crate::wasm::Type;

/// A function's bytecode as text.
pub struct Listing {
    /// Its lines. Those of instructions are indented.
    pub text: String,
    /// Where each instruction came from.
    pub positions: Vec<Position>,
    /// The calls that those refer to.
    pub inlined: Vec<InlinedCall>,
}

pub(super) fn list(function: &Function, selection: &Selection, slots: &Slots) -> Listing {
    let mut positions = Vec::new();
    let mut text = format!("frame: {} slots, {} outgoing\n", slots.count, selection.outgoing);
    for (block, range) in selection.blocks.entries() {
        let _ = writeln!(text, "{block}:");
        for instruction in &selection.instructions[range.start as usize..range.end as usize] {
            if !slots.is_idle(selection, instruction) {
                let mut reader = Reader { values: &function.values, slots, rest: selection.operands(instruction) };
                let _ = writeln!(text, "  {}", instruction.opcode.show(&mut reader));
                positions.push(instruction.position);
            }
        }
    }
    Listing { text, positions, inlined: function.inlined.clone() }
}

/// Takes the operands of one instruction, in the order in which they were encoded.
pub(super) struct Reader<'r> {
    values: &'r Values,
    slots: &'r Slots,
    rest: &'r [Operand],
}

impl Reader<'_> {
    /// The next operand as text.
    pub fn text(&mut self) -> String {
        match self.next() {
            Operand::Read(value) | Operand::Write(value) => format!("s{}", self.slots.of[value]),
            Operand::Outgoing(slot) => format!("out{slot}"),
            Operand::Number(number) | Operand::SmallConstant(number) => number.to_string(),
            Operand::Immediate(value, ty) => match (ty, self.values[value].bits) {
                (Type::I32, bits) => (bits as i32).to_string(),
                (Type::F32, bits) => format!("{:?}", f32::from_bits(bits as u32)),
                (Type::F64, bits) => format!("{:?}", f64::from_bits(bits)),
                (_, bits) => (bits as i64).to_string(),
            },
            Operand::Target(block) | Operand::Landing(block) => block.to_string(),
            Operand::Counts(_) | Operand::State(..) | Operand::Omitted => String::new(),
        }
    }

    /// The same if there is one that is `wanted`.
    pub fn text_if(&mut self, wanted: impl Fn(Operand) -> bool) -> Option<String> {
        self.rest.first().is_some_and(|&next| wanted(next)).then(|| self.text())
    }

    /// The next operand as the start of an assignment, or nothing for a result that is unused.
    pub fn result(&mut self) -> String {
        let is_used = matches!(self.rest, [Operand::Write(_), ..]);
        let slot = self.text();
        if is_used { slot + " = " } else { String::new() }
    }

    pub fn number(&mut self) -> u32 {
        let Operand::Number(number) = self.next() else { unreachable!("a kind reads what it encoded") };
        number
    }

    fn next(&mut self) -> Operand {
        *self.rest.split_off_first().expect("a kind reads what it encoded")
    }
}
