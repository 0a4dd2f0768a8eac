//! Linear memory, and the fields of objects.
//!
//! An access adds a 32-bit address to its offset in 64 bits, whereas the arithmetic that made the address wraps. So
//! that arithmetic moves into the access only where the values are known to be small enough.

use super::Selector;
use crate::ir::Value;
use crate::isa::aarch64::assembler::{Arithmetic, Opcode, Shift, Transfer, Width};
use crate::isa::aarch64::instruction::{self, Address, Base, Op, pieces};
use crate::layout::CARD;
use crate::machine::Role;
use crate::machine::select::Word;
use crate::wasm::BinaryOp::*;
use crate::wasm::{Builtin, BuiltinKind, Field, Type};

/// The longest `memory.copy` or `memory.fill` that is not a call.
const LONGEST_INLINE: u64 = 128;

impl Selector<'_> {
    /// Ends the instruction that an address has begun.
    pub(super) fn load(&mut self, transfer: Transfer, dest: Value, address: Address) {
        let dest = self.operand(dest, Role::Def);
        self.push(Op::Load { transfer, dest, address });
    }

    /// The same, to store the low bytes of a value. A constant is made in a general register.
    pub(super) fn store(&mut self, bytes: u8, address: Address, value: Value) {
        let value = match self.values.bits(value) {
            Some(bits) if self.values[value].ty.is_float() => self.constant(bits),
            _ if bytes <= 4 => self.low_bytes(value, bytes),
            _ => value,
        };
        let value = self.input(value, Role::Use);
        self.push(Op::Store { bytes, value, address });
    }

    /// A value with the same low bytes, which may need less work.
    fn low_bytes(&self, value: Value, bytes: u8) -> Value {
        let value = self.narrowed(value, Width::W);
        self.extended(value, Width::W)
            .filter(|(_, extension)| extension.bytes >= bytes)
            .map_or(value, |(whole, _)| whole)
    }

    /// Begins an instruction that accesses so many bytes of linear memory.
    pub(super) fn address(&mut self, mut address: Value, offset: u32, bytes: u8) -> Address {
        let mut displacement = u64::from(offset);
        if let Some(bits) = self.values.bits(address) {
            let least = self.module.memories.first().map_or(0, |memory| memory.least_bytes);
            let may_trap = bits + displacement + u64::from(bytes) > least && !self.is_in_bounds;
            return Address { may_trap, ..Address::at(Base::Memory, (bits + displacement) as i64) };
        }
        if let Some((I32Add, rest, bits)) = self.inner_with_number(address, Width::W)
            && self.largest(rest, 0) + bits <= u32::MAX.into()
        {
            (address, displacement) = (rest, displacement + bits);
        }
        let mut scale = 0;
        if let Some((index, Shift::Left, count @ 1..=4)) = self.shifted(address, Width::W)
            && self.largest(index, 0) << count <= u32::MAX.into()
        {
            (address, scale) = (index, count as u8);
        }
        let index = Some(self.operand(address, Role::Use));
        Address { base: Base::Memory, index, scale, displacement: displacement as i64, may_trap: !self.is_in_bounds }
    }

    /// The same for a place that a vectorized loop has checked: an address, perhaps after an array.
    pub(super) fn checked_address(&mut self, place: &[Value], displacement: i32) -> Address {
        let (&index, object) = place.split_last().expect("an access has an address");
        let base = object.first().map_or(Base::Memory, |&object| Base::Operand(self.operand(object, Role::Use)));
        Address { index: Some(self.operand(index, Role::Use)), ..Address::at(base, displacement) }
    }

    pub(super) fn field_address(&mut self, field: Field, place: &[Value]) -> Address {
        let base = Base::Operand(self.operand(place[0], Role::Use));
        let Some(&index) = place.get(1) else { return Address::at(base, field.offset) };
        if let Some(offset) = self.values.bits(index).and_then(|index| field.offset_at(index)) {
            return Address::at(base, offset);
        }
        let (index, scale) = (Some(self.operand(index, Role::Use)), field.storage.width().ilog2() as u8);
        Address { index, scale, ..Address::at(base, field.offset) }
    }

    /// Sets the card of a field. Nothing in between can start a collection.
    pub(super) fn barrier(&mut self, field: Field, place: &[Value]) {
        let mut start = place[0];
        if let Some(&index) = place.get(1) {
            let add = Opcode::arithmetic(Arithmetic::Add, Width::W, Shift::Left, field.storage.width().ilog2());
            start = self.integer(add, &[start, index]);
        }
        let (address, offset) = (self.temporary(), self.constant(field.offset.into()));
        self.integer_binary(I32Add, Width::W, address, start, offset);
        let card = self.integer(Opcode::extract(Width::W, false, CARD.ilog2(), 32 - CARD.ilog2()), &[address]);
        let (cards, set) = (self.pointer(Word::InContext(self.layout.cards)), self.constant(1));
        let address = self.checked_address(&[cards, card], 0);
        self.store(1, address, set);
    }

    /// Selects a `memory.copy`, a `memory.init` or a `memory.fill` of a few bytes, if this is one. It reads each byte once, so it is
    /// right for a shared memory too.
    pub(super) fn bulk(&mut self, builtin: Builtin, args: &[Value]) -> bool {
        let &[to, source, length] = args else { return false };
        let Some(length @ 1..=LONGEST_INLINE) = self.values.bits(length) else { return false };
        let length = length as u8;
        let from = match (builtin.kind, self.values.bits(source)) {
            (BuiltinKind::MemoryCopy, _) => self.address(source, 0, length),
            (BuiltinKind::MemoryInit, _) if self.module.is_near(builtin.second) => {
                let from = self.checked_data(builtin.first, source, length);
                self.checked_address(&[from], 0)
            }
            (BuiltinKind::MemoryFill, Some(byte)) => {
                let to = self.address(to, 0, length);
                self.push(Op::FillBytes { to, byte: byte as u8, length });
                return true;
            }
            _ => return false,
        };
        let to = self.address(to, 0, length);
        let scratches: Vec<instruction::Arg> = pieces(length).map(|_| self.scratch(Type::V128)).collect();
        self.push(Op::CopyBytes { to, from, length, scratch: scratches[0] });
        true
    }
}
