//! The atomic instructions. They are the processor's own on any memory, shared or not. The runtime waits and notifies.

use super::Selector;
use crate::ir::{self, Value};
use crate::isa::aarch64::assembler::{Update, Width};
use crate::isa::aarch64::instruction::{Atomic, Op};
use crate::machine::Role;
use crate::machine::operation::GenericOp;
use crate::machine::select::Select;
use crate::wasm::BinaryOp::*;
use crate::wasm::{Access, AtomicKind, AtomicOp, BuiltinKind, TrapCode, Type};

impl Selector<'_> {
    pub(super) fn atomic(&mut self, op: AtomicOp, memory: u32, inst: &ir::Inst) {
        let &[address, offset, ref operands @ ..] = &*inst.args else { return self.push(Op::Fence) };
        let only_looks = matches!(op.kind(), AtomicKind::Notify | AtomicKind::Wait);
        if only_looks && self.module.is_shared(memory) {
            return self.call_builtin(BuiltinKind::SharedAtomic.with(memory, op as u32), inst.args, inst.dest);
        }
        let (access, bytes) = (Access { memory, offset: self.values[offset].bits }, op.width() as u8);
        self.check_alignment(address, access.offset, bytes);
        let (pointer, may_trap) = (self.bare(address, access, bytes), self.module.is_near(memory));
        let dest = self.dest(inst, Type::I64);
        let old = if only_looks { self.temporary() } else { dest };
        // A loop reads its inputs again after it has loaded the old value.
        let pointer = self.operand(pointer, Role::LateUse);
        let mut update = |update| {
            let value = self.input(operands[0], Role::LateUse);
            Atomic::Update { update, dest: self.operand(old, Role::Def), value }
        };
        let atomic = match op.kind() {
            AtomicKind::Add => update(Update::Add),
            AtomicKind::Sub => update(Update::Sub),
            AtomicKind::And => update(Update::And),
            AtomicKind::Or => update(Update::Or),
            AtomicKind::Xor => update(Update::Xor),
            AtomicKind::Exchange => update(Update::Exchange),
            AtomicKind::CompareExchange => {
                let [expected, value] = [operands[0], operands[1]].map(|value| self.input(value, Role::LateUse));
                Atomic::CompareExchange { dest: self.operand(old, Role::Def), expected, value }
            }
            AtomicKind::Store => Atomic::Store { value: self.input(operands[0], Role::Use) },
            AtomicKind::Load | AtomicKind::Notify | AtomicKind::Wait => {
                Atomic::Load { dest: self.operand(old, Role::Def) }
            }
            AtomicKind::Fence => unreachable!("it has no address"),
        };
        self.push(Op::Atomic { atomic, bytes, pointer, may_trap });
        if only_looks {
            self.without_waiters(op, dest);
        }
    }

    /// The processor would fault too, but with another signal, and perhaps for the bounds first.
    fn check_alignment(&mut self, mut address: Value, offset: u64, bytes: u8) {
        let low_bits = u64::from(bytes - 1);
        if low_bits == 0 || self.values.bits(address).is_some_and(|bits| bits.wrapping_add(offset) & low_bits == 0) {
            return;
        }
        if offset & low_bits != 0 {
            let rest = self.constant(offset & low_bits);
            address = self.combined(I32Add, address, rest);
        }
        let mask = self.constant(low_bits);
        let test = self.common_bits(Width::W, address, mask);
        self.push(Op::TrapIf { test, code: TrapCode::UnalignedAtomic });
    }

    /// An atomic instruction has its whole address in one register.
    fn bare(&mut self, address: Value, access: Access, bytes: u8) -> Value {
        let start = self.temporary();
        if self.module.is_near(access.memory) {
            Op::bare_address(self, start, None, address);
        } else {
            let reach = self.constant(access.reach(bytes.into()));
            self.locate(start, access.memory, address, reach);
        }
        let offset = self.constant(access.offset);
        if access.offset == 0 { start } else { self.combined(I64Add, start, offset) }
    }

    /// On a memory that is not shared a wait traps, and a notify wakes nobody.
    fn without_waiters(&mut self, op: AtomicOp, dest: Value) {
        if op.kind() == AtomicKind::Wait {
            self.push(GenericOp::Trap(TrapCode::WaitOnUnshared));
        }
        let zero = self.constant(0);
        self.integer_binary(I32Or, Width::W, dest, zero, zero);
    }
}
