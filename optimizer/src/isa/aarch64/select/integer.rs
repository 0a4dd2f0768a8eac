//! Integer arithmetic. Each function computes the low `width` bits of its result, and so reads no more of its operands.

use super::Selector;
use crate::ir::{self, Value};
use crate::isa::aarch64::assembler::neon::{Integers, Lane};
use crate::isa::aarch64::assembler::{
    Arithmetic, Condition, Conversion, IntegerOp, Logic, Opcode, Otherwise, Shift, Width,
};
use crate::isa::aarch64::instruction::{Op, Test};
use crate::wasm::BinaryOp::{self, *};
use crate::wasm::TrapCode;
use crate::wasm::UnaryOp::{self, *};

impl Selector<'_> {
    pub(super) fn integer_unary(&mut self, op: UnaryOp, dest: Value, source: Value) {
        let width = Width::of(op.result());
        let (count, narrow) = (Opcode::integer(IntegerOp::LeadingZeros, width), self.narrowed(source, width));
        let length = match op {
            I32Clz | I64Clz => return self.plain(count, dest, &[narrow]),
            I32Ctz | I64Ctz => {
                let reversed = self.integer(Opcode::integer(IntegerOp::ReverseBits, width), &[narrow]);
                return self.plain(count, dest, &[reversed]);
            }
            I32Popcnt | I64Popcnt => {
                let bytes = self.lanes(Opcode::convert(Conversion::FromBits, width, width), &[narrow]);
                let counts = self.lanes(Integers::Cnt.on(Lane::B), &[bytes]);
                let sum = self.lanes(Integers::Addv.on(Lane::B), &[counts]);
                return self.plain(Opcode::convert(Conversion::ToBits, Width::W, Width::W), dest, &[sum]);
            }
            I32Extend8S | I64Extend8S => 8,
            I32Extend16S | I64Extend16S => 16,
            I64Extend32S | I64ExtendI32S => 32,
            _ => return self.wrap(dest, source),
        };
        self.plain(Opcode::extract(width, true, 0, length), dest, &[self.narrowed(source, Width::W)]);
    }

    /// Where the low half of a result depends only on the low halves of the operands, computes just that.
    fn wrap(&mut self, dest: Value, source: Value) {
        match (self.inner(source, Width::X), self.shifted(source, Width::X)) {
            (Some((op @ (I64Add | I64Sub | I64Mul | I64And | I64Or | I64Xor), left, right)), _) => {
                self.integer_binary(op, Width::W, dest, left, right);
            }
            (_, Some((whole, Shift::Right, count))) => {
                self.plain(Opcode::extract(Width::X, false, count, 32.min(64 - count)), dest, &[whole]);
            }
            _ => {
                let zero = self.constant(0);
                self.plain(Opcode::plain_logic(Logic::Or, Width::W), dest, &[zero, source]);
            }
        }
    }

    pub(super) fn integer_binary(
        &mut self,
        op: BinaryOp,
        width: Width,
        dest: Value,
        mut left: Value,
        mut right: Value,
    ) {
        if op.commutes() && self.values.is_constant(left) {
            (left, right) = (right, left);
        }
        match op {
            I32Add | I64Add => self.add(width, dest, left, right),
            I32Sub | I64Sub => self.subtract(width, dest, left, right),
            I32Mul | I64Mul => self.multiply(width, dest, left, right),
            I32And | I64And => self.and(width, dest, left, right),
            I32Or | I64Or => self.logic(Logic::Or, width, dest, left, right),
            I32Xor | I64Xor if self.number(right, width) == Some(width.mask()) => {
                let (source, shift, count) = self.shifted(left, width).unwrap_or((left, Shift::Left, 0));
                let zero = self.constant(0);
                self.plain(Opcode::logic(Logic::Or, width, true, shift, count), dest, &[zero, source]);
            }
            I32Xor | I64Xor => self.logic(Logic::Xor, width, dest, left, right),
            I32Shl | I64Shl => self.shift(Shift::Left, width, dest, left, right),
            I32ShrU | I64ShrU => self.shift(Shift::Right, width, dest, left, right),
            I32ShrS | I64ShrS => self.shift(Shift::RightSigned, width, dest, left, right),
            I32Rotr | I64Rotr => self.shift(Shift::Rotate, width, dest, left, right),
            I32Rotl | I64Rotl => {
                let (bits, zero) = (self.values.bits(right), self.constant(0));
                let opposite = match bits {
                    Some(count) => self.constant(count.wrapping_neg()),
                    None => self.integer(Opcode::plain_arithmetic(Arithmetic::Sub, Width::W), &[zero, right]),
                };
                self.shift(Shift::Rotate, width, dest, left, opposite);
            }
            I64MulHighS => self.plain(Opcode::integer(IntegerOp::MultiplyHighSigned, width), dest, &[left, right]),
            I64MulHighU => self.plain(Opcode::integer(IntegerOp::MultiplyHighUnsigned, width), dest, &[left, right]),
            I64Carry | I64Borrow => {
                let (test, zero) = (self.carry(op, left, right), self.constant(0));
                self.conditional(
                    test,
                    Opcode::select(Otherwise::Incremented, width, test.condition.negated()),
                    dest,
                    [zero; 2],
                );
            }
            _ => unreachable!("{op:?} is a test, a division or not on integers"),
        }
    }

    fn add(&mut self, width: Width, dest: Value, left: Value, right: Value) {
        for (rest, term) in [(left, right), (right, left)] {
            match self.inner(term, width) {
                Some((I64Carry, first, second)) => return self.with_carry(I64Add, dest, [first, second], rest),
                Some((I32Mul | I64Mul, first, second)) if !self.is_cheap_factor(second, width) => {
                    return self.multiply_add(width, dest, [first, second], rest);
                }
                _ => {}
            }
        }
        let swaps = !self.suits_arithmetic(right, width) && self.suits_arithmetic(left, width);
        let (left, right) = if swaps { (right, left) } else { (left, right) };
        self.arithmetic(Arithmetic::Add, width, dest, left, right);
    }

    fn subtract(&mut self, width: Width, dest: Value, left: Value, right: Value) {
        match self.inner(right, width) {
            Some((I64Borrow, first, second)) => self.with_carry(I64Sub, dest, [first, second], left),
            Some((I32Mul | I64Mul, first, second)) if !self.is_cheap_factor(second, width) => {
                self.plain(Opcode::integer(IntegerOp::MultiplySubtract, width), dest, &[first, second, left]);
            }
            _ => self.arithmetic(Arithmetic::Sub, width, dest, left, right),
        }
    }

    fn arithmetic(&mut self, op: Arithmetic, width: Width, dest: Value, left: Value, right: Value) {
        let left = self.narrowed(left, width);
        let (opcode, operand) = self.with_operand(op, width, right);
        let Some(operand) = operand else { return self.plain(opcode, dest, &[left]) };
        // A number of 24 bits is added in two halves, which takes no register and no more instructions.
        let unused = 64 - width.bits();
        let number =
            self.values.bits(operand).map(|bits| (bits << unused).cast_signed() >> unused).filter(|_| operand == right);
        let part = |part: i64| Opcode::arithmetic_immediate(op, width, part as u64);
        match number.and_then(|number| part(number / 4096 * 4096).zip(part(number % 4096))) {
            Some((high, low)) => {
                let sum = self.integer(high, &[left]);
                self.plain(low, dest, &[sum]);
            }
            None => self.plain(opcode, dest, &[left, operand]),
        }
    }

    /// The high half of a sum or a difference of 128 bits, from the low halves and the `rest` of it.
    fn with_carry(&mut self, op: BinaryOp, dest: Value, [left, right]: [Value; 2], rest: Value) {
        let highs = match self.foldable_binary(rest) {
            Some((inner, first, second)) if inner == op => [first, second],
            _ => [rest, self.constant(0)],
        };
        let (carry, high) =
            if op == I64Add { (I64Carry, IntegerOp::AddWithCarry) } else { (I64Borrow, IntegerOp::SubtractWithCarry) };
        let test = self.carry(carry, left, right);
        self.conditional(test, Opcode::integer(high, Width::X), dest, highs);
    }

    /// The test for a carry or a borrow. The processor's flag is set for the first, and clear for the second.
    fn carry(&mut self, op: BinaryOp, left: Value, right: Value) -> Test {
        let (kind, condition) = if op == I64Carry {
            (Arithmetic::Adds, Condition::AboveOrEqual)
        } else {
            (Arithmetic::Subs, Condition::Below)
        };
        self.flags(Opcode::plain_arithmetic(kind, Width::X).discarding(), &[left, right], condition)
    }

    /// Whether one shift or one shifted addition multiplies by it.
    fn is_cheap_factor(&self, value: Value, width: Width) -> bool {
        self.number(value, width)
            .is_some_and(|factor| factor.is_power_of_two() || factor > 1 && (factor - 1).is_power_of_two())
    }

    fn multiply(&mut self, width: Width, dest: Value, left: Value, right: Value) {
        match self.number(right, width).filter(|_| self.is_cheap_factor(right, width)) {
            Some(factor) if factor.is_power_of_two() => self.shift_by(Shift::Left, width, dest, left, factor.ilog2()),
            Some(factor) => {
                let opcode = Opcode::arithmetic(Arithmetic::Add, width, Shift::Left, factor.ilog2());
                self.plain(opcode, dest, &[self.narrowed(left, width); 2]);
            }
            None => {
                let zero = self.constant(0);
                self.multiply_add(width, dest, [left, right], zero);
            }
        }
    }

    fn multiply_add(&mut self, width: Width, dest: Value, factors: [Value; 2], addend: Value) {
        let narrow = |factor: Value| {
            self.foldable(factor)
                .filter(|inst| width == Width::X && inst.op == ir::Op::Unary(I64ExtendI32S))
                .map(|inst| inst.args[0])
        };
        let (op, inputs) = match factors.map(narrow) {
            [Some(first), Some(second)] => (IntegerOp::MultiplyAddLong, [first, second, addend]),
            _ => (IntegerOp::MultiplyAdd, [factors[0], factors[1], addend].map(|input| self.narrowed(input, width))),
        };
        self.plain(Opcode::integer(op, width), dest, &inputs);
    }

    /// The processor gives 0 for a divisor of 0, and wraps on overflow, so both are checked first.
    pub(super) fn divide(&mut self, op: BinaryOp, dest: Value, dividend: Value, divisor: Value) {
        if self.divide_by_constant(op, dest, dividend, divisor) {
            return;
        }
        let width = Width::of(op.operand());
        let test = self.is_zero(width, divisor);
        self.push(Op::TrapIf { test, code: TrapCode::DivisionByZero });
        if matches!(op, I32DivS | I64DivS) {
            // Only the lowest integer overflows when 1 is taken from it.
            let by_minus_one = Opcode::arithmetic_immediate(Arithmetic::Adds, width, 1).expect("it fits");
            let lowest =
                Opcode::compare_immediate_if(width, 1, Condition::Equal, Condition::NoOverflow).expect("it fits");
            let test = self.flags(by_minus_one.discarding(), &[divisor], Condition::Overflow);
            let second = Some(self.flags(lowest, &[dividend], Condition::Overflow).first);
            self.push(Op::TrapIf { test: Test { second, ..test }, code: TrapCode::IntegerOverflow });
        }
        let signed = matches!(op, I32DivS | I32RemS | I64DivS | I64RemS);
        let opcode = Opcode::integer(if signed { IntegerOp::DivideSigned } else { IntegerOp::DivideUnsigned }, width);
        if matches!(op, I32DivS | I32DivU | I64DivS | I64DivU) {
            return self.plain(opcode, dest, &[dividend, divisor]);
        }
        let quotient = self.integer(opcode, &[dividend, divisor]);
        self.plain(Opcode::integer(IntegerOp::MultiplySubtract, width), dest, &[quotient, divisor, dividend]);
    }

    fn and(&mut self, width: Width, dest: Value, left: Value, right: Value) {
        let field =
            self.number(right, width).zip(self.shifted(left, width)).and_then(|(mask, (source, shift, count))| {
                let opcode = match shift {
                    Shift::Right => Opcode::extract(width, false, count, low_ones(mask)?.min(width.bits() - count)),
                    Shift::RightSigned => Opcode::extract(
                        width,
                        false,
                        count,
                        low_ones(mask).filter(|length| count + length <= width.bits())?,
                    ),
                    Shift::Left => Opcode::deposit(width, false, count, low_ones(mask >> count)?),
                    Shift::Rotate => return None,
                };
                Some((opcode, self.narrowed(source, width)))
            });
        match field {
            Some((opcode, source)) => self.plain(opcode, dest, &[source]),
            None => self.logic(Logic::And, width, dest, left, right),
        }
    }

    fn logic(&mut self, op: Logic, width: Width, dest: Value, left: Value, right: Value) {
        let suits = |value| self.with_mask(op, width, value).1 != Some(self.narrowed(value, width));
        let (left, right) = if !suits(right) && suits(left) { (right, left) } else { (left, right) };
        match (self.narrowed(left, width), self.with_mask(op, width, right)) {
            (left, (opcode, Some(right))) => self.plain(opcode, dest, &[left, right]),
            (left, (opcode, None)) => self.plain(opcode, dest, &[left]),
        }
    }

    fn shift(&mut self, shift: Shift, width: Width, dest: Value, source: Value, mut count: Value) {
        let significant = u64::from(width.bits() - 1);
        if let Some(count) = self.values.bits(count) {
            return self.shift_by(shift, width, dest, source, (count & significant) as u32);
        }
        // The machine masks the count as Wasm does.
        if let Some((I32And | I64And, unmasked, mask)) = self.foldable_binary(count)
            && self.values.bits(mask).is_some_and(|mask| mask & significant == significant)
        {
            count = unmasked;
        }
        self.plain(Opcode::shift(shift, width), dest, &[self.narrowed(source, width), self.narrowed(count, Width::W)]);
    }

    /// A shift by a constant moves a field of bits, and so can take in a mask, an extension or a shift the other way.
    fn shift_by(&mut self, shift: Shift, width: Width, dest: Value, source: Value, count: u32) {
        let (rest, signed) = (width.bits() - count, shift == Shift::RightSigned);
        let inner = self.inner_with_number(source, width);
        let field = match (shift, inner) {
            (Shift::Rotate, _) => {
                return self.plain(Opcode::funnel(width, count), dest, &[self.narrowed(source, width); 2]);
            }
            (Shift::Left, Some((I32And | I64And, whole, mask))) => {
                low_ones(mask).map(|length| (Opcode::deposit(width, false, count, length.min(rest)), whole))
            }
            (Shift::Left, _) => self.extended(source, width).map(|(whole, extension)| {
                (Opcode::deposit(width, extension.signed, count, rest.min(8 * u32::from(extension.bytes))), whole)
            }),
            (Shift::Right, Some((I32And | I64And, whole, mask))) => {
                low_ones(mask >> count).map(|length| (Opcode::extract(width, false, count, length), whole))
            }
            (_, Some((I32Shl | I64Shl, whole, first))) => Some(match first as u32 % width.bits() {
                first if first <= count => (Opcode::extract(width, signed, count - first, rest), whole),
                first => (Opcode::deposit(width, signed, first - count, width.bits() - first), whole),
            }),
            _ => None,
        };
        let alone = if shift == Shift::Left { Opcode::deposit } else { Opcode::extract };
        let (opcode, source) = field.unwrap_or((alone(width, signed, count, rest), source));
        self.plain(opcode, dest, &[self.narrowed(source, width)]);
    }
}

/// How many ones a mask has, if there are some and they are its lowest bits.
fn low_ones(mask: u64) -> Option<u32> {
    (mask != 0 && mask & mask.wrapping_add(1) == 0).then(|| mask.count_ones())
}
