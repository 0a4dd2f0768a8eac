//! Writes the code for vector instructions. Their handlers name slots, so each is followed by a move of the stack's top.

use patchpoint_optimizer::bytecode::Opcode;
use patchpoint_optimizer::wasm::{Storage, VectorInstruction, VectorOp};

use super::emitter::Emitter;
use crate::execute::interpreter::instructions as i;
use crate::execute::interpreter::link::handler_of;
use crate::execute::interpreter::operands::{Plain, Slot};

impl Emitter<'_> {
    #[inline(never)]
    pub fn vector(&mut self, instruction: VectorInstruction) {
        match instruction {
            VectorInstruction::Operation(op, lane) => self.vector_operation(op, lane),
            VectorInstruction::Constant([low, high]) => {
                let units = [low as u32, (low >> 32) as u32, high as u32, (high >> 32) as u32, self.slot(self.height)];
                self.emit::<i::VectorConstant, _>(units);
                self.set_top(self.height + 2);
            }
            VectorInstruction::Shuffle(indices) => {
                self.vector(VectorInstruction::Constant(indices));
                self.vector_operation(VectorOp::I8x16Shuffle, 0);
            }
            VectorInstruction::Load(access) if !self.module.is_near(access.memory) => {
                self.read_far(Storage::V128, access)
            }
            VectorInstruction::Store(access) if !self.module.is_near(access.memory) => {
                self.write_far(Storage::V128, access)
            }
            VectorInstruction::Load(access) => {
                let address = self.slot(self.height - 1);
                self.emit::<i::VectorLoad<Plain<Slot>>, _>([address, access.offset as u32, address]);
                self.set_top(self.height + 1);
            }
            VectorInstruction::Store(access) => {
                self.emit::<i::VectorStore<Plain<Slot>>, _>([
                    self.slot(self.height - 2),
                    self.slot(self.height - 3),
                    access.offset as u32,
                ]);
                self.set_top(self.height - 3);
            }
            VectorInstruction::LoadPart(load, access, ops) => {
                self.load(load, access);
                ops.iter().for_each(|&op| self.vector_operation(op, 0));
            }
            VectorInstruction::LoadLane(load, access, replace, lane) => {
                let address = self.height - 3;
                self.push::<i::Push<Slot>, _>([self.slot(address)]);
                self.load(load, access);
                self.vector_operation(replace, lane);
                self.emit::<i::CopyVector, _>([self.slot(address + 1), self.slot(address)]);
                self.set_top(address + 2);
            }
            VectorInstruction::StoreLane(store, access, extract, lane) => {
                self.vector_operation(extract, lane);
                self.store(store, access);
            }
        }
    }

    #[inline(never)]
    pub fn vector_operation(&mut self, op: VectorOp, lane: u8) {
        let first = self.height - op.params().iter().map(|ty| ty.words().len() as u32).sum::<u32>();
        self.emit_handler(handler_of(Opcode::Vector(op)), []);
        let mut depth = first;
        for ty in op.params() {
            self.units.push(self.slot(depth));
            depth += ty.words().len() as u32;
        }
        self.units.extend(op.has_lane().then_some(u32::from(lane)).into_iter().chain([self.slot(first)]));
        self.set_top(first + op.result().words().len() as u32);
    }

    /// `local.get` of the vector in `slot`.
    pub fn get_vector(&mut self, slot: u32) {
        self.emit::<i::CopyVector, _>([slot, self.slot(self.height)]);
        self.set_top(self.height + 2);
    }

    /// `local.tee` of the vector in `slot`.
    pub fn tee_vector(&mut self, slot: u32) {
        self.emit::<i::CopyVector, _>([self.slot(self.height - 2), slot]);
    }
}
