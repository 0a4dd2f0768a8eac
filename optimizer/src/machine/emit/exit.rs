//! An exit is a call of a stub, which finds in a description among the constants where each value is.

use super::{Emit, Emitter};
use crate::ir::{ExitFrame, Id, write_number};
use crate::layout::WORD;
use crate::machine::{ExitPlace, Place};
use crate::wasm::Type;

impl<Op: Emit> Emitter<'_, Op> {
    /// The [description](crate::layout::Stubs::exit) of the instruction at hand, which takes this exit.
    pub fn describe_exit(&self, index: u32) -> Vec<u8> {
        let (function, code) = (self.input.function, self.input.code);
        let mut bytes = vec![0; size_of::<u16>()];
        write_number(&mut bytes, self.places.len() as u64);
        for (operand, &place) in code.operands(&code.insts[self.current]).iter().zip(self.places) {
            let place = match place {
                Place::Reg(register) => ExitPlace::Register(register.index() as u32),
                Place::Slot(slot) => ExitPlace::Frame(self.depth_of(slot.index() as u32) / WORD),
                Place::Constant(value) => ExitPlace::Constant(function.values[value].bits),
            };
            place.encode(function.values[operand.value].ty == Type::F32, &mut bytes);
        }
        ExitFrame::encode(function.exits[index as usize], &mut bytes);
        let length = u16::try_from(bytes.len() - size_of::<u16>()).expect("an exit has few values");
        bytes[..size_of::<u16>()].copy_from_slice(&length.to_le_bytes());
        bytes
    }
}
