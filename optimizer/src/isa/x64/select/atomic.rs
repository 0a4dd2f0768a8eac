//! The atomic instructions.
//!
//! On a shared memory every write is a locked instruction, which no load or store passes. So an atomic load can be a plain one,
//! and all atomics still have one order (Intel's manual, volume 3, "Memory Ordering"). The runtime waits and notifies.
//!
//! No other thread can reach any other memory. There a plain load and a plain store are exact, and save the twenty cycles or so
//! that a lock costs.

use super::Selector;
use crate::ir::{self, Value};
use crate::isa::x64::assembler::{AluOp, Condition, Exchange, Extension, Size};
use crate::isa::x64::instruction::{Address, Base, Op, SourceOperand, Test, TestKind};
use crate::isa::x64::register::RAX;
use crate::machine::Role;
use crate::wasm::{Access, AtomicKind, AtomicOp, BuiltinKind, TrapCode, Type};

/// The bytes that an atomic instruction touches.
#[derive(Clone, Copy)]
enum Target {
    /// An address and an offset in the near memory, where an access out of bounds faults.
    Near(Value, u32),
    /// A bare address, whose bounds were checked.
    Checked(Value),
}

impl Selector<'_> {
    pub(super) fn atomic(&mut self, op: AtomicOp, memory: u32, inst: &ir::Inst) {
        let &[address, offset, ref operands @ ..] = &*inst.args else { return self.push(Op::Fence) };
        let is_shared = self.module.is_shared(memory);
        if is_shared && matches!(op.kind(), AtomicKind::Notify | AtomicKind::Wait) {
            return self.call_builtin(BuiltinKind::SharedAtomic.with(memory, op as u32), inst.args, inst.dest);
        }
        // The checks come between an operand's load and its use here.
        self.movable = None;
        let (access, size) = (Access { memory, offset: self.values[offset].bits }, Size::within(op.width()));
        self.check_alignment(address, access.offset, size);
        let target = self.target_of(address, access, size);
        if is_shared && op.kind() != AtomicKind::Load {
            return self.locked(op.kind(), target, size, operands, inst);
        }
        if op.kind() == AtomicKind::Store {
            return self.store_to(target, size, operands[0]);
        }
        let dest = self.dest(inst, Type::I64);
        let old = if matches!(op.kind(), AtomicKind::Notify | AtomicKind::Wait) { self.temporary() } else { dest };
        self.load_from(target, size, old);
        let mut combined = |op: AluOp| {
            let new = self.temporary();
            self.alu(op, size.max(Size::Dword), new, old, operands[0]);
            new
        };
        let new = match op.kind() {
            AtomicKind::Fence | AtomicKind::Load | AtomicKind::Store => return,
            AtomicKind::Notify | AtomicKind::Wait => return self.without_waiters(op, dest),
            AtomicKind::Add => combined(AluOp::Add),
            AtomicKind::Sub => combined(AluOp::Sub),
            AtomicKind::And => combined(AluOp::And),
            AtomicKind::Or => combined(AluOp::Or),
            AtomicKind::Xor => combined(AluOp::Xor),
            AtomicKind::Exchange => operands[0],
            AtomicKind::CompareExchange => self.replaced_if_equal(size, old, operands[0], operands[1]),
        };
        self.store_to(target, size, new);
    }

    /// An instruction that writes to a shared memory.
    fn locked(&mut self, kind: AtomicKind, target: Target, size: Size, operands: &[Value], inst: &ir::Inst) {
        let wanted = inst.dest.filter(|&dest| self.facts[dest].is_needed);
        // The bytes above `size` are whatever was in the register.
        let (old, mut value) = (self.temporary(), operands[0]);
        let alu = match kind {
            AtomicKind::Add => Some(AluOp::Add),
            AtomicKind::Sub => Some(AluOp::Sub),
            AtomicKind::And => Some(AluOp::And),
            AtomicKind::Or => Some(AluOp::Or),
            AtomicKind::Xor => Some(AluOp::Xor),
            _ => None,
        };
        match (kind, alu) {
            (_, Some(op)) if wanted.is_none() => {
                let (address, value) = (self.address_of(target, Role::Use), self.operand(value, Role::Use));
                self.push(Op::LockedUpdate { op, size, address, value });
            }
            (_, Some(op @ (AluOp::And | AluOp::Or | AluOp::Xor))) => {
                let (address, value) = (self.address_of(target, Role::LateUse), self.operand(value, Role::LateUse));
                let scratch = self.scratch(Type::I64);
                self.operand(old, Role::FixedDef(RAX));
                self.push(Op::FetchAndUpdate { op, size, address, value, scratch });
            }
            (AtomicKind::CompareExchange, _) => {
                let (address, value) = (self.address_of(target, Role::Use), self.operand(operands[1], Role::Use));
                self.operand(operands[0], Role::FixedUse(RAX));
                self.operand(old, Role::FixedDef(RAX));
                self.push(Op::CompareExchange { size, address, value });
            }
            _ => {
                if kind == AtomicKind::Sub {
                    value = self.temporary();
                    self.negate(size.max(Size::Dword), value, operands[0]);
                }
                let (address, value) = (self.address_of(target, Role::LateUse), self.operand(value, Role::Use));
                let kind = if alu.is_some() { Exchange::Adding } else { Exchange::Plain };
                let dest = self.operand(old, Role::DefInPlace);
                self.push(Op::Exchange { kind, size, address, value, dest });
            }
        }
        if let Some(dest) = wanted {
            let (source, dest) = (SourceOperand::Operand(self.operand(old, Role::Use)), self.operand(dest, Role::Def));
            self.push(Op::Move { extension: Extension::Zero(size), dest, source });
        }
    }

    /// Starts the instruction that accesses a target.
    fn address_of(&mut self, target: Target, role: Role) -> Address {
        match target {
            Target::Near(address, offset) => {
                let (address, offset) = self.within_reach(address, offset);
                self.address(address, offset, role)
            }
            Target::Checked(pointer) => Address::at(Base::Operand(self.operand(pointer, role)), 0),
        }
    }

    fn check_alignment(&mut self, mut address: Value, offset: u64, size: Size) {
        let low_bits = u64::from(size.bytes() - 1);
        if low_bits == 0 || self.values.bits(address).is_some_and(|bits| bits.wrapping_add(offset) & low_bits == 0) {
            return;
        }
        if offset & low_bits != 0 {
            let (sum, rest) = (self.temporary(), self.constant(offset & low_bits));
            self.alu(AluOp::Add, Size::Dword, sum, address, rest);
            address = sum;
        }
        self.trap_on_bits(address, low_bits as i32, TrapCode::UnalignedAtomic);
    }

    fn trap_on_bits(&mut self, value: Value, mask: i32, code: TrapCode) {
        let (left, right) = (SourceOperand::Operand(self.operand(value, Role::Use)), SourceOperand::Immediate(mask));
        let test = Test { kind: TestKind::Bits(Size::Dword), left, right, condition: Condition::NotEqual };
        self.push(Op::TrapIf { test, code });
    }

    fn target_of(&mut self, address: Value, access: Access, size: Size) -> Target {
        if self.module.is_near(access.memory) {
            return Target::Near(address, access.offset as u32);
        }
        let (start, reach) = (self.temporary(), self.constant(access.reach(size.bytes())));
        self.locate(start, access.memory, address, reach);
        if access.offset == 0 {
            return Target::Checked(start);
        }
        let (pointer, offset) = (self.temporary(), self.constant(access.offset));
        self.alu(AluOp::Add, Size::Qword, pointer, start, offset);
        Target::Checked(pointer)
    }

    fn load_from(&mut self, target: Target, size: Size, dest: Value) {
        let source = SourceOperand::Memory(self.address_of(target, Role::Use));
        let dest = self.operand(dest, Role::Def);
        self.push(Op::Move { extension: Extension::Zero(size), dest, source });
    }

    fn store_to(&mut self, target: Target, size: Size, value: Value) {
        let (address, value) = (self.address_of(target, Role::Use), self.stored(value, size));
        self.push(Op::Store { size, address, value });
    }

    /// `replacement` if the low `size` bytes of `old` are those of `expected`, and otherwise `old`.
    fn replaced_if_equal(&mut self, size: Size, old: Value, expected: Value, replacement: Value) -> Value {
        let [then, otherwise] = [replacement, old].map(|value| self.operand(value, Role::UseOrSlot));
        let [left, right] = [old, expected].map(|value| SourceOperand::Operand(self.operand(value, Role::Use)));
        let test = Test { kind: TestKind::Compare(size), left, right, condition: Condition::Equal };
        let new = self.temporary();
        let dest = self.operand(new, Role::DefInPlace);
        self.push(Op::Select { test, size: size.max(Size::Dword), dest, then, otherwise });
        new
    }

    /// A wait traps, and a notify wakes nobody.
    fn without_waiters(&mut self, op: AtomicOp, dest: Value) {
        if op.kind() == AtomicKind::Wait {
            let always = self.constant(1);
            self.trap_on_bits(always, 1, TrapCode::WaitOnUnshared);
        }
        let zero = self.constant(0);
        self.extend(Extension::Zero(Size::Dword), dest, zero);
    }
}
