//! The steps of which the [shared selection](crate::machine::select) builds its sequences.

use super::Selector;
use crate::ir::{self, Value};
use crate::isa::x64::assembler::{AluOp, Condition, Extension, ShiftOp, Size};
use crate::isa::x64::instruction::{Address, Base, Op, SourceOperand, Test, TestKind};
use crate::isa::x64::register::CONVENTION;
use crate::layout::WORD;
use crate::machine::operation::Convention;
use crate::machine::select::{Compared, Select, Word};
use crate::machine::{Kind, Role};
use crate::wasm::BinaryOp::{self, *};
use crate::wasm::{Builtin, TrapCode, Type, UnaryOp};

impl Select for Op {
    const CONVENTION: &'static Convention = &CONVENTION;

    #[inline]
    fn kind(&self) -> Kind {
        Self::kind(self)
    }

    #[inline]
    fn select<'f>(selector: &mut Selector<'f>, inst: &'f ir::Inst<'f>) {
        selector.select_own(inst);
    }

    fn bulk(selector: &mut Selector, builtin: Builtin, args: &[Value]) -> bool {
        selector.bulk(builtin, args)
    }

    fn read(selector: &mut Selector, dest: Value, word: Word, bytes: u32) {
        let source = SourceOperand::Memory(selector.word_address(word));
        let dest = selector.operand(dest, Role::Def);
        selector.push(Self::Move { extension: Extension::Zero(Size::within(bytes)), dest, source });
    }

    fn write(selector: &mut Selector, word: Word, bytes: u32, value: Value) {
        let (size, address) = (Size::within(bytes), selector.word_address(word));
        let value = selector.stored(value, size);
        selector.push(Self::Store { size, address, value });
    }

    fn unary(selector: &mut Selector, op: UnaryOp, dest: Value, source: Value) {
        let extension = match op {
            UnaryOp::I64ExtendI32S => Extension::Sign(Size::Dword, Size::Qword),
            _ => Extension::Zero(Size::Dword),
        };
        selector.extend(extension, dest, source);
    }

    fn binary(selector: &mut Selector, op: BinaryOp, dest: Value, left: Value, right: Value) {
        let size = Size::of(op.operand());
        let count = selector.values[right].bits as u32;
        match op {
            I32Add | I64Add => selector.alu(AluOp::Add, size, dest, left, right),
            I32Sub | I64Sub if selector.values.bits(left) == Some(0) => selector.negate(size, dest, right),
            I32Sub | I64Sub => selector.alu(AluOp::Sub, size, dest, left, right),
            I32And | I64And => selector.and(size, dest, left, right),
            I32Mul | I64Mul => selector.multiply(size, dest, left, right),
            I64MulHighS | I64MulHighU => selector.multiply_high(op == I64MulHighS, dest, left, right),
            I32ShrU | I64ShrU => selector.shift_by(ShiftOp::Shr, size, dest, left, count),
            I32ShrS | I64ShrS => selector.shift_by(ShiftOp::Sar, size, dest, left, count),
            _ => unreachable!("no shared sequence has {op:?}"),
        }
    }

    fn subtract_product(selector: &mut Selector, ty: Type, dest: Value, from: Value, [first, second]: [Value; 2]) {
        let product = selector.temporary();
        selector.multiply(Size::of(ty), product, first, second);
        selector.alu(AluOp::Sub, Size::of(ty), dest, from, product);
    }

    fn trap_if(selector: &mut Selector, left: Value, test: BinaryOp, right: Compared, code: TrapCode) {
        let left = SourceOperand::Operand(selector.operand(left, Role::Use));
        let right = match right {
            Compared::Zero => SourceOperand::Immediate(0),
            Compared::Value(value) => SourceOperand::Operand(selector.operand(value, Role::Use)),
            Compared::Word(word) => SourceOperand::Memory(selector.word_address(word)),
        };
        let condition = match test {
            I64LtS => Condition::Less,
            I64GtU => Condition::Above,
            I64GeU => Condition::AboveOrEqual,
            _ => unreachable!("no shared check has {test:?}"),
        };
        selector
            .push(Self::TrapIf { test: Test { kind: TestKind::Compare(Size::Qword), left, right, condition }, code });
    }

    fn bare_address(selector: &mut Selector, dest: Value, start: Option<Value>, address: Value) {
        let base = start.map_or(Base::Memory, |start| Base::Operand(selector.operand(start, Role::Use)));
        let (index, dest) = (Some(selector.operand(address, Role::Use)), selector.operand(dest, Role::Def));
        selector.push(Self::Lea {
            size: Size::Qword,
            dest,
            address: Address { base, index, scale: 0, displacement: 0 },
        });
    }
}

impl Selector<'_> {
    fn word_address(&mut self, word: Word) -> Address {
        match word {
            Word::InContext(offset) => Address::at(Base::Context, offset),
            Word::At(pointer, offset) => Address::at(Base::Operand(self.operand(pointer, Role::Use)), offset),
            // Every load is in order here.
            Word::Shared(pointer) => self.word_address(Word::At(pointer, 0)),
            Word::Entry(list, index) => {
                let (base, index) =
                    (Base::Operand(self.operand(list, Role::Use)), Some(self.operand(index, Role::Use)));
                Address { base, index, scale: WORD.ilog2() as u8, displacement: 0 }
            }
            Word::Variable(number) => Address::at(Base::Variables, number),
        }
    }
}
