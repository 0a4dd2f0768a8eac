//! Linear memory.
//!
//! An access adds a 32-bit address to its offset in 64 bits, whereas the arithmetic that made the address wraps. So
//! that arithmetic moves into the access only where the values are known to be small enough.

use super::Selector;
use super::integer::alu_op;
use crate::ir::{self, Value};
use crate::isa::x64::assembler::{AluOp, Extension, Size};
use crate::isa::x64::instruction::{Address, Base, Op, SourceOperand};

use crate::machine::Role;
use crate::wasm::BinaryOp::*;
use crate::wasm::{Builtin, BuiltinKind, LoadOp, StoreOp, Type};

/// The longest `memory.copy` or `memory.fill` that is not a call.
const LONGEST_INLINE: u64 = 128;

/// The most float registers that such a copy takes.
const MOST_PIECES: u32 = 8;

/// The largest displacement.
const FARTHEST: u64 = i32::MAX as u64;

impl Selector<'_> {
    pub(super) fn load(&mut self, op: LoadOp, dest: Value, address: Value, offset: u32) {
        let size = Size::within(op.width());
        let extension = if op.is_signed() { Extension::Sign(size, Size::of(op.ty())) } else { Extension::Zero(size) };
        self.load_extended(extension, dest, address, offset);
    }

    pub(super) fn load_extended(&mut self, extension: Extension, dest: Value, address: Value, offset: u32) {
        let (address, offset) = self.within_reach(address, offset);
        let source = SourceOperand::Memory(self.address(address, offset, Role::Use));
        let dest = self.operand(dest, Role::Def);
        self.push(Op::Move { extension, dest, source });
    }

    pub(super) fn store(&mut self, op: StoreOp, address: Value, offset: u32, value: Value) {
        let size = Size::within(op.width());
        if !self.update(size, address, offset, value) {
            self.store_low(size, address, offset, value);
        }
    }

    /// Stores the low `size` bytes of a value.
    pub(super) fn store_low(&mut self, size: Size, address: Value, offset: u32, value: Value) {
        let (address, offset) = self.within_reach(address, offset);
        let address = self.address(address, offset, Role::Use);
        let value = self.stored(value, size);
        self.push(Op::Store { size, address, value });
    }

    /// Selects a store of what was just loaded from the same place and operated on, if this is one.
    fn update(&mut self, size: Size, address: Value, offset: u32, value: Value) -> bool {
        let is_old = |value| self.absorbable(value, size) == Some((address, offset));
        let Some((op, old, change)) = self.as_update(value, size, is_old) else { return false };
        let address = self.absorb(old, Role::Use);
        let value = self.stored(change, size);
        self.push(Op::Update { op, size, address, value });
        true
    }

    /// The operation, the old value and the other operand of a value that can be computed in its place in memory.
    pub(super) fn as_update(
        &self,
        value: Value,
        size: Size,
        is_old: impl Fn(Value) -> bool,
    ) -> Option<(AluOp, Value, Value)> {
        let (binary, left, right) = self.foldable_binary(value)?;
        let op = alu_op(binary).filter(|_| Size::of(binary.operand()) >= size)?;
        match () {
            _ if is_old(left) => Some((op, left, right)),
            _ => (is_old(right) && op != AluOp::Sub).then_some((op, right, left)),
        }
    }

    /// The low `size` bytes of a value, as an immediate or in a register of either kind.
    pub(super) fn stored(&mut self, value: Value, size: Size) -> SourceOperand {
        let value = self.narrowed(value, size);
        self.immediate(value, size)
            .map_or_else(|| SourceOperand::Operand(self.operand(value, Role::Use)), SourceOperand::Immediate)
    }

    /// The operation, the address and the offset of a load that the instruction being selected may take over.
    pub(super) fn movable_load(&self, value: Value) -> Option<(LoadOp, Value, u32)> {
        let inst = self.foldable(self.movable.filter(|&load| load == value)?)?;
        match inst.op {
            ir::Op::Load(op, offset) if u64::from(offset) <= FARTHEST => Some((op, inst.args[0], offset)),
            _ => None,
        }
    }

    /// The address and the offset of such a load, if it reads just `size` bytes.
    pub(super) fn absorbable(&self, value: Value, size: Size) -> Option<(Value, u32)> {
        let (op, address, offset) = self.movable_load(value)?;
        (op.width() == size.bytes()).then_some((address, offset))
    }

    fn absorb(&mut self, load: Value, role: Role) -> Address {
        let (_, address, offset) = self.movable_load(load).expect("only a movable load is absorbed");
        self.position = self.definition(load).map_or(self.position, |inst| inst.position);
        self.facts[load].is_absorbed = true;
        self.movable = None;
        self.address(address, offset, role)
    }

    /// The low `size` bytes of a value, from memory if its load or its read can be absorbed, or else in the given role.
    pub(super) fn memory_or_operand(&mut self, value: Value, size: Size, role: Role) -> SourceOperand {
        let in_address = if role.is_late() { Role::LateUse } else { Role::Use };
        match self.movable_read(value, size).filter(|_| size < Size::Vector) {
            Some(read @ &ir::Inst { op: ir::Op::Read(field), .. }) => {
                SourceOperand::Memory(self.field_address(field, read.args, in_address))
            }
            _ if self.absorbable(value, size).is_some() => SourceOperand::Memory(self.absorb(value, in_address)),
            _ => SourceOperand::Operand(self.operand(self.narrowed(value, size), role)),
        }
    }

    /// The same address with an offset that fits a displacement.
    pub(super) fn within_reach(&mut self, address: Value, offset: u32) -> (Value, u32) {
        if u64::from(offset) <= FARTHEST {
            return (address, offset);
        }
        let (sum, offset) = (self.temporary(), self.constant(offset.into()));
        self.movable = None;
        self.alu(AluOp::Add, Size::Qword, sum, address, offset);
        (sum, 0)
    }

    pub(super) fn address(&mut self, mut address: Value, offset: u32, role: Role) -> Address {
        let mut displacement = u64::from(offset);
        if let Some(bits) = self.values.bits(address).filter(|bits| bits + displacement <= FARTHEST) {
            return Address::at(Base::Memory, (bits + displacement) as u32);
        }
        if let (Some(sum @ &ir::Inst { op: ir::Op::Nearby(displacement), .. }), 0) = (self.definition(address), offset)
        {
            return Address {
                base: Base::Nearby,
                index: Some(self.operand(sum.args[0], role)),
                scale: 0,
                displacement,
            };
        }
        if let Some((I32Add, rest, constant)) = self.foldable_binary(address)
            && let Some(bits) = self.values.bits(constant)
            && self.largest(rest, 0) + bits <= u32::MAX.into()
            && displacement + bits <= FARTHEST
        {
            (address, displacement) = (rest, displacement + bits);
        }
        let mut scale = 0;
        if let Some((I32Shl, index, count)) = self.foldable_binary(address)
            && let Some(count @ 1..=3) = self.values.bits(count)
            && self.largest(index, 0) << count <= u32::MAX.into()
        {
            (address, scale) = (index, count as u8);
        }
        Address {
            base: Base::Memory,
            index: Some(self.operand(address, role)),
            scale,
            displacement: displacement as i32,
        }
    }

    /// Selects a `memory.copy`, a `memory.init` or a `memory.fill` of a few bytes, if this is one.
    pub(super) fn bulk(&mut self, builtin: Builtin, args: &[Value]) -> bool {
        let &[to, source, length] = args else { return false };
        let Some(length @ 1..=LONGEST_INLINE) = self.values.bits(length) else { return false };
        let length = length as u8;
        match (builtin.kind, self.values.bits(source)) {
            // Pieces that overlap would read some bytes twice, and another thread may write in between.
            (BuiltinKind::MemoryCopy, _) if self.module.is_shared(0) => {
                let size = Size::within(1 << length.trailing_zeros());
                if u32::from(length) / size.bytes() > if size < Size::Dword { 3 } else { MOST_PIECES } {
                    return false;
                }
                self.copy_bytes(to, source, length, size);
            }
            (BuiltinKind::MemoryCopy, _) => self.copy_bytes(to, source, length, Size::within(length.into())),
            (BuiltinKind::MemoryInit, _) if self.module.is_near(builtin.second) => {
                let from = self.checked_data(builtin.first, source, length);
                self.copy_bytes(to, from, length, Size::within(length.into()));
            }
            (BuiltinKind::MemoryFill, Some(byte)) => {
                let to = self.operand(to, Role::Use);
                self.push(Op::FillBytes { to, byte: byte as u8, length });
            }
            _ => return false,
        }
        true
    }

    fn copy_bytes(&mut self, to: Value, from: Value, length: u8, size: Size) {
        let [to, from] = [to, from].map(|address| self.operand(address, Role::Use));
        let ty = if size < Size::Dword { Type::I64 } else { Type::F64 };
        let scratch = self.scratch(ty);
        for _ in 1..u32::from(length).div_ceil(size.bytes()) {
            self.scratch(ty);
        }
        self.push(Op::CopyBytes { to, from, length, size, scratch });
    }
}
