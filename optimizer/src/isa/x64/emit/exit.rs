//! An exit is a call of a stub, which finds in a description among the constants where each value is.

use super::Emitter;
use super::control::in_context;
use crate::ir::{ExitFrame, Id, write_number};
use crate::isa::x64::assembler::{AluOp, Size};
use crate::isa::x64::pauses::RED_ZONE;
use crate::isa::x64::register::{RAX, RSP};
use crate::layout::WORD;
use crate::machine::{ExitPlace, Place};
use crate::wasm::Type;

impl Emitter<'_> {
    pub(super) fn exit(&mut self, index: u32) {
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

        // Without a frame, the slots are just below the stack pointer.
        if self.frame == 0 && self.places.iter().any(|place| matches!(place, Place::Slot(_))) {
            self.asm.alu_immediate(AluOp::Add, Size::Qword, RSP, -(RED_ZONE as i32));
        }
        self.asm.call_aside(in_context(self.layout.stubs.exit));
        let description = self.asm.data(&bytes);
        self.asm.lea(Size::Qword, RAX, description);
    }
}
