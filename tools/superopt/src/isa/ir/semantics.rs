//! What each operation means. A test compares it with the definition that the interpreters use.

use patchpoint_optimizer::ir::{Op, Operation};
use patchpoint_optimizer::wasm::{BinaryOp, Type, UnaryOp};

use super::Form;
use crate::domain::{Domain, Int};
use crate::machine::{Machine, Scale, Trap};

/// The bits of an integer type.
pub fn width(ty: Type) -> u32 {
    if ty.is_wide() { 64 } else { 32 }
}

/// An operation on integers.
#[derive(Clone, Copy, Debug)]
pub struct Meaning {
    work: Work,
    operand: u32,
    result: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
enum Work {
    Eqz, Clz, Ctz, Popcnt, Extend(u32), Convert,
    Add, Sub, Mul, DivS, DivU, RemS, RemU, And, Or, Xor, Shl, ShrS, ShrU, Rotl, Rotr,
    Eq, Ne, LtS, LtU, GtS, GtU, LeS, LeU, GeS, GeU,
}

impl Meaning {
    /// `None` if a float or a reference is involved.
    pub fn of(operation: Operation) -> Option<Self> {
        use {BinaryOp::*, UnaryOp::*, Work::*};
        let work = match operation {
            Operation::Unary(op) => match op {
                I32Eqz | I64Eqz => Eqz,
                I32Clz | I64Clz => Clz,
                I32Ctz | I64Ctz => Ctz,
                I32Popcnt | I64Popcnt => Popcnt,
                I32Extend8S | I64Extend8S => Extend(8),
                I32Extend16S | I64Extend16S => Extend(16),
                I64Extend32S | I64ExtendI32S => Extend(32),
                I32WrapI64 | I64ExtendI32U => Convert,
                _ => return None,
            },
            Operation::Binary(op) => match op {
                I32Add | I64Add => Add,
                I32Sub | I64Sub => Sub,
                I32Mul | I64Mul => Mul,
                I32DivS | I64DivS => DivS,
                I32DivU | I64DivU => DivU,
                I32RemS | I64RemS => RemS,
                I32RemU | I64RemU => RemU,
                I32And | I64And => And,
                I32Or | I64Or => Or,
                I32Xor | I64Xor => Xor,
                I32Shl | I64Shl => Shl,
                I32ShrS | I64ShrS => ShrS,
                I32ShrU | I64ShrU => ShrU,
                I32Rotl | I64Rotl => Rotl,
                I32Rotr | I64Rotr => Rotr,
                I32Eq | I64Eq => Eq,
                I32Ne | I64Ne => Ne,
                I32LtS | I64LtS => LtS,
                I32LtU | I64LtU => LtU,
                I32GtS | I64GtS => GtS,
                I32GtU | I64GtU => GtU,
                I32LeS | I64LeS => LeS,
                I32LeU | I64LeU => LeU,
                I32GeS | I64GeS => GeS,
                I32GeU | I64GeU => GeU,
                _ => return None,
            },
        };
        Some(Self { work, operand: width(operation.operand()), result: width(operation.result()) })
    }

    /// Whether its second operand is a count.
    pub fn is_shift(self) -> bool {
        matches!(self.work, Work::Shl | Work::ShrS | Work::ShrU | Work::Rotl | Work::Rotr)
    }

    /// Its result, and its [`Trap`] or zero. A unary operation ignores `b`.
    #[inline]
    pub fn apply<D: Domain>(self, domain: &D, scale: Scale, a: D::Word, b: D::Word) -> (D::Word, D::Word) {
        let (int, result, logic) =
            (domain.int(scale.bits(self.operand)), domain.int(scale.bits(self.result)), domain.logic());
        let value = match self.work {
            Work::Eqz => int.is_zero(a),
            Work::Clz => int.leading_zeros(a),
            Work::Ctz => int.trailing_zeros(a),
            Work::Popcnt => int.ones(a),
            Work::Extend(from) => result.sign_extend(scale.bits(from), a),
            Work::Convert => result.low(int.low(a)),
            Work::Add => int.add(a, b),
            Work::Sub => int.sub(a, b),
            Work::Mul => int.mul(a, b),
            Work::DivS | Work::DivU | Work::RemS | Work::RemU => return self.divide(int, a, b),
            Work::And => int.and(a, b),
            Work::Or => int.or(a, b),
            Work::Xor => int.xor(a, b),
            Work::Shl => int.shl(a, int.count(b)),
            Work::ShrS => int.sar(a, int.count(b)),
            Work::ShrU => int.shr(a, int.count(b)),
            Work::Rotl => int.rotate_left(a, b),
            Work::Rotr => int.rotate_right(a, b),
            Work::Eq => int.equal(a, b),
            Work::Ne => int.differ(a, b),
            Work::LtS => int.less(a, b),
            Work::LtU => int.below(a, b),
            Work::GtS => int.less(b, a),
            Work::GtU => int.below(b, a),
            Work::LeS => logic.not(int.less(b, a)),
            Work::LeU => logic.not(int.below(b, a)),
            Work::GeS => logic.not(int.less(a, b)),
            Work::GeU => logic.not(int.below(a, b)),
        };
        (value, domain.constant(0))
    }

    fn divide<D: Domain>(self, int: Int<D>, a: D::Word, b: D::Word) -> (D::Word, D::Word) {
        let domain = int.domain;
        let quotient =
            if matches!(self.work, Work::DivS | Work::RemS) { int.divide_signed(a, b) } else { int.divide(a, b) };
        let is_least = int.equal(a, int.number(1 << (int.bits - 1)));
        let overflows = domain.logic().and(is_least, int.is_zero(int.not(b)));
        let overflow = domain.constant(if self.work == Work::DivS { Trap::Overflow as u64 } else { 0 });
        let trap = domain.choose(overflows, overflow, domain.constant(0));
        let trap = domain.choose(int.is_zero(b), domain.constant(Trap::Division as u64), trap);
        (if matches!(self.work, Work::DivS | Work::DivU) { quotient } else { int.sub(a, int.mul(quotient, b)) }, trap)
    }
}

#[inline]
pub(super) fn execute<D: Domain>(form: &Form, machine: &mut Machine<D>) {
    let (domain, first) = (machine.domain, usize::from(form.result.is_some()));
    let arg = |place: usize| match form.args[place] {
        (_, true) => machine.operands[first + place],
        (bits, false) => machine.int(bits).low(machine.read(first + place)),
    };
    // The sum of an address and an offset does not wrap.
    let address = || domain.int(64).add(arg(0), machine.operands[first + form.args.len()]);
    let result = match (form.op, form.meaning) {
        (_, Some(meaning)) => {
            let (value, trap) = meaning.apply(domain, machine.scale, arg(0), arg(form.args.len() - 1));
            machine.state.trap = domain.choose(machine.state.trap, machine.state.trap, trap);
            value
        }
        (Op::Select, _) => domain.choose(arg(2), arg(0), arg(1)),
        (Op::Load(op, _), _) => {
            let word = machine.load(address(), op.width());
            if op.is_signed() { domain.int(width(op.ty())).sign_extend(8 * op.width(), word) } else { word }
        }
        (Op::Store(op, _), _) => return machine.store(address(), op.width(), arg(1)),
        _ => arg(0),
    };
    machine.write(0, result);
}
