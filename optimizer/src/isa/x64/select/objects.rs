//! The fields of objects, and the places in memories whose bounds are checked.

use super::Selector;
use crate::ir::{self, Value};
use crate::isa::x64::assembler::{Extension, Size};
use crate::isa::x64::instruction::{Address, Base, Op, SourceOperand};
use crate::layout::WORD;
use crate::machine::Role;
use crate::wasm::{Field, Part, Type};

impl<'f> Selector<'f> {
    pub(super) fn read_field(&mut self, dest: Value, field: Field, place: &[Value]) {
        let source = SourceOperand::Memory(self.field_address(field, place, Role::Use));
        let dest = self.operand(dest, Role::Def);
        self.push(Op::Move { extension: Extension::Zero(size_of_field(field)), dest, source });
    }

    pub(super) fn write_field(&mut self, field: Field, args: &[Value]) {
        let (&value, place) = args.split_last().expect("a write has a value");
        let (size, address) = (size_of_field(field), self.field_address(field, place, Role::Use));
        let is_old = |read: &ir::Inst| read.op == ir::Op::Read(field) && read.args == place;
        if let Some((op, _, change)) =
            self.as_update(value, size, |old| self.movable_read(old, size).is_some_and(is_old))
        {
            let value = self.stored(change, size);
            return self.push(Op::Update { op, size, address, value });
        }
        let value = self.stored(value, size);
        self.push(Op::Store { size, address, value });
    }

    pub(super) fn barrier(&mut self, field: Field, place: &[Value]) {
        let (address, scratch) = (self.field_address(field, place, Role::Use), self.scratch(Type::I64));
        self.push(Op::Barrier { address, scratch });
    }

    /// The read of `size` bytes that gave a value, if the instruction being selected may do it instead.
    pub(super) fn movable_read(&self, value: Value, size: Size) -> Option<&'f ir::Inst<'f>> {
        let read = self.foldable(value)?;
        let ir::Op::Read(field) = read.op else { return None };
        let is_unwritten = self.unwritten.as_ptr_range().contains(&std::ptr::from_ref(read));
        // Its user may be selected more than once, and each time would read anew.
        let may_change = field.part == Part::Memory && self.module.has_shared_memory();
        (size_of_field(field) == size && is_unwritten && !may_change).then_some(read)
    }

    pub(super) fn field_address(&mut self, field: Field, place: &[Value], role: Role) -> Address {
        let base = Base::Operand(self.operand(place[0], role));
        let Some(&index) = place.get(1) else { return Address::at(base, field.offset) };
        if let Some(offset) = self.values.bits(index).and_then(|index| field.offset_at(index)) {
            return Address::at(base, offset);
        }
        let (index, scale) = (Some(self.operand(index, role)), field.storage.width().ilog2() as u8);
        Address { base, index, scale, displacement: field.offset as i32 }
    }

    /// A place whose index, if it has one, can be scaled by an address. No address scales by 16.
    pub(super) fn scalable(&mut self, field: Field, args: &[Value]) -> Vec<Value> {
        let mut args = args.to_vec();
        if !field.is_element() || field.storage.width() <= WORD {
            return args;
        }
        let (index, half) = (args.remove(1), self.temporary());
        for dest in [half, self.temporary()] {
            let (base, index) = (Base::Operand(self.operand(args[0], Role::Use)), Some(self.operand(index, Role::Use)));
            let sum = self.operand(dest, Role::Def);
            self.push(Op::Lea {
                size: Size::Qword,
                dest: sum,
                address: Address { base, index, scale: 3, displacement: 0 },
            });
            args[0] = dest;
        }
        args
    }
}

fn size_of_field(field: Field) -> Size {
    Size::within(field.storage.width())
}
