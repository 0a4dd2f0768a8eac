//! The steps of which the [shared selection](crate::machine::select) builds its sequences.

use super::Selector;
use crate::ir::{self, Value};
use crate::isa::aarch64::assembler::{Arithmetic, IntegerOp, Opcode, Transfer, Width};
use crate::isa::aarch64::instruction::{Address, Atomic, Base, Field, Op};
use crate::isa::aarch64::register::CONVENTION;
use crate::layout::WORD;
use crate::machine::operation::Convention;
use crate::machine::select::{Compared, Select, Word};
use crate::machine::{Kind, Role};
use crate::wasm::{BinaryOp, Builtin, TrapCode, Type, UnaryOp};

impl Select for Op {
    const CONVENTION: &'static Convention = &CONVENTION;

    #[inline]
    fn kind(&self) -> Kind {
        Self::kind(self)
    }

    fn select<'f>(selector: &mut Selector<'f>, inst: &'f ir::Inst<'f>) {
        selector.select_own(inst);
    }

    fn bulk(selector: &mut Selector, builtin: Builtin, args: &[Value]) -> bool {
        selector.bulk(builtin, args)
    }

    fn read(selector: &mut Selector, dest: Value, word: Word, bytes: u32) {
        if let Word::Shared(pointer) = word {
            let (pointer, dest) = (selector.operand(pointer, Role::Use), selector.operand(dest, Role::Def));
            return selector.push(Self::Atomic {
                atomic: Atomic::Load { dest },
                bytes: bytes as u8,
                pointer,
                may_trap: false,
            });
        }
        let address = selector.word_address(word);
        selector.load(Transfer::Load(bytes as u8), dest, address);
    }

    fn write(selector: &mut Selector, word: Word, bytes: u32, value: Value) {
        let address = selector.word_address(word);
        selector.store(bytes as u8, address, value);
    }

    fn unary(selector: &mut Selector, op: UnaryOp, dest: Value, source: Value) {
        if op.operand().is_float() {
            selector.float_unary(op, dest, source)
        } else {
            selector.integer_unary(op, dest, source)
        }
    }

    fn binary(selector: &mut Selector, op: BinaryOp, dest: Value, left: Value, right: Value) {
        selector.integer_binary(op, Width::of(op.operand()), dest, left, right);
    }

    fn subtract_product(selector: &mut Selector, ty: Type, dest: Value, from: Value, [first, second]: [Value; 2]) {
        selector.plain(Opcode::integer(IntegerOp::MultiplySubtract, Width::of(ty)), dest, &[first, second, from]);
    }

    fn trap_if(selector: &mut Selector, left: Value, test: BinaryOp, right: Compared, code: TrapCode) {
        let right = match right {
            Compared::Zero => selector.constant(0),
            Compared::Value(value) => value,
            Compared::Word(word) => selector.pointer(word),
        };
        let test = selector.compare(test, left, right);
        selector.push(Self::TrapIf { test, code });
    }

    fn bare_address(selector: &mut Selector, dest: Value, start: Option<Value>, address: Value) {
        let base = start.map_or(Field::Memory, |start| selector.input(start, Role::Use));
        let inputs = [base, selector.input(address, Role::Use), Field::Unused];
        let dest = selector.operand(dest, Role::Def);
        selector.push(Self::Plain { opcode: Opcode::plain_arithmetic(Arithmetic::Add, Width::X), dest, inputs });
    }
}

impl Selector<'_> {
    fn word_address(&mut self, word: Word) -> Address {
        match word {
            Word::InContext(offset) => Address::at(Base::Context, offset),
            Word::At(pointer, offset) => Address::at(Base::Operand(self.operand(pointer, Role::Use)), offset),
            Word::Entry(list, index) => {
                Address { scale: WORD.ilog2() as u8, ..self.checked_address(&[list, index], 0) }
            }
            Word::Shared(_) => unreachable!("code only reads such a word, by an instruction of its own"),
            Word::Variable(number) => Address::at(Base::Variables, number),
        }
    }
}
