//! The operations of vectorized loops. Most AVX2 instructions work on each half of a register by itself, so those
//! share their selection with the 128-bit ones.

use super::Selector;
use super::vector::single_instruction;
use crate::ir::{self, Value, Wide};
use crate::isa::x64::assembler::packed::*;
use crate::isa::x64::assembler::{Extension, Size};
use crate::isa::x64::instruction::{Address, Base, Op, PackedOperands, SourceOperand};
use crate::machine::Role;

use crate::wasm::Type;

impl Selector<'_> {
    pub(super) fn wide(&mut self, wide: Wide, inst: &ir::Inst) {
        let args = &*inst.args;
        let Some(dest) = inst.dest else {
            let (Wide::Store(bytes, offset), [place @ .., value]) = (wide, args) else {
                return self.push(Op::ClearUpperHalves);
            };
            let address = self.wide_address(place, offset);
            let value = SourceOperand::Operand(self.operand(*value, Role::Use));
            return self.push(Op::Store { size: size_of_access(bytes), address, value });
        };
        match wide {
            Wide::Halves(op) => {
                self.vectors = Type::V256;
                self.vector(op, 0, dest, args);
                self.vectors = Type::V128;
            }
            Wide::Convert(op) => {
                let convert = single_instruction(op).expect("the machine has each of these conversions");
                self.across(convert.long(), dest, None, args[0], None);
            }
            Wide::Extend { from, to, signed } => {
                let extend = extension(from, to, signed);
                let extend = if self.values[dest].ty == Type::V256 { extend.long() } else { extend };
                let read = Size::of(self.values[dest].ty).bytes() / u32::from(to / from);
                match self.wide_load(args[0], read) {
                    Some(address) => {
                        let operands =
                            PackedOperands::Load { dest: self.operand(dest, Role::Def), left: None, address };
                        self.push(Op::Packed { packed: extend, operands, immediate: None });
                    }
                    None => self.across(extend, dest, None, args[0], None),
                }
            }
            Wide::Load(bytes, offset) => {
                let source = SourceOperand::Memory(self.wide_address(args, offset));
                let dest = self.operand(dest, Role::Def);
                self.push(Op::Move { extension: Extension::Zero(size_of_access(bytes)), dest, source });
            }
            Wide::Join => self.across(INSERTI128.long(), dest, Some(args[0]), args[1], Some(1)),
            Wide::Swap => self.across(PERM2I128.long(), dest, Some(args[0]), args[0], Some(1)),
            Wide::Low => self.across(MOVUPS, dest, None, args[0], None),
            Wide::High => {
                let (source, dest) = (self.operand(args[0], Role::Use), self.operand(dest, Role::Def));
                let operands = PackedOperands::Extract { dest, source };
                self.push(Op::Packed { packed: EXTRACTI128.long(), operands, immediate: Some(1) });
            }
            Wide::MemoryLength => {
                let length = self.length_word(0, None);
                self.read_word(dest, length);
            }
            Wide::Fuel => {
                let dest = self.operand(dest, Role::Def);
                self.push(Op::ReadFuel(dest));
            }
            Wide::Store(..) | Wide::End => unreachable!("{wide:?} has no result"),
        }
    }

    /// The address of a value that is a load of just this many bytes, if its user may as well read it from there.
    pub(super) fn wide_load(&mut self, value: Value, bytes: u32) -> Option<Address> {
        let inst = self.foldable(value)?;
        match inst.op {
            ir::Op::Wide(Wide::Load(own, offset)) if u32::from(own) == bytes => {
                Some(self.wide_address(inst.args, offset))
            }
            _ => None,
        }
    }

    fn wide_address(&mut self, place: &[Value], displacement: i32) -> Address {
        let (&index, object) = place.split_last().expect("an access has an address");
        let base = object.first().map_or(Base::Memory, |&object| Base::Operand(self.operand(object, Role::Use)));
        Address { base, index: Some(self.operand(index, Role::Use)), scale: 0, displacement }
    }

    /// One instruction that moves lanes between the halves.
    fn across(&mut self, packed: Packed, dest: Value, left: Option<Value>, right: Value, immediate: Option<u8>) {
        let (left, right) = (left.map(|left| self.operand(left, Role::Use)), self.operand(right, Role::Use));
        let operands = PackedOperands::Plain { dest: self.operand(dest, Role::Def), left, right };
        self.push(Op::Packed { packed, operands, immediate });
    }
}

fn size_of_access(bytes: u8) -> Size {
    if bytes == 32 { Size::Long } else { Size::within(bytes.into()) }
}

fn extension(from: u8, to: u8, signed: bool) -> Packed {
    let choices = match (from, to) {
        (1, 2) => [PMOVZXBW, PMOVSXBW],
        (1, 4) => [PMOVZXBD, PMOVSXBD],
        (1, _) => [PMOVZXBQ, PMOVSXBQ],
        (2, 4) => [PMOVZXWD, PMOVSXWD],
        (2, _) => [PMOVZXWQ, PMOVSXWQ],
        _ => [PMOVZXDQ, PMOVSXDQ],
    };
    choices[usize::from(signed)]
}
