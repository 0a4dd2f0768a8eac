//! What each instruction does. A flag that Intel or AMD leave undefined is undefined here.

use super::Mnemonic::*;
use super::forms::CONDITIONS;
use super::{CF, Form, OF, PF, RAX, RCX, RDX, SF, Shape, ZF};
use crate::domain::{Domain, Int, mask};
use crate::machine::{Machine, Trap, UNDEFINED};

#[inline]
pub(super) fn execute<D: Domain>(form: &Form, machine: &mut Machine<D>) {
    Cpu { int: machine.int(form.bits), logic: machine.domain.logic(), form, machine }.execute();
}

struct Cpu<'c, 'm, D: Domain> {
    form: &'c Form,
    machine: &'c mut Machine<'m, D>,
    /// Of the instruction's size.
    int: Int<'m, D>,
    logic: Int<'m, D>,
}

impl<D: Domain> Cpu<'_, '_, D> {
    #[inline(always)]
    fn execute(&mut self) {
        let (int, logic, mnemonic) = (self.int, self.logic, self.form.mnemonic);
        let (zero, one) = (int.number(0), int.number(1));
        let result = match mnemonic {
            Mov | Movzx | Lea => self.get(1),
            Movsx | Movsxd => {
                let (Shape::Register(from) | Shape::Memory(from)) = self.form.shapes[1].0 else { unreachable!() };
                int.sign_extend(self.machine.scale.bits(from), self.get(1))
            }
            Xchg => {
                let (first, second) = (self.get(0), self.get(1));
                self.set(1, first);
                second
            }
            Add | Adc | Sub | Sbb | Cmp => {
                let carry = matches!(mnemonic, Adc | Sbb).then(|| self.flag(CF));
                let (left, right) = (self.get(0), self.get(1));
                self.sum(matches!(mnemonic, Add | Adc), left, right, carry)
            }
            Neg => {
                let word = self.get(0);
                self.sum(false, zero, word, None)
            }
            Inc | Dec => {
                let (word, carry) = (self.get(0), self.machine.state.cells[CF]);
                let result = self.sum(mnemonic == Inc, word, one, None);
                self.machine.state.cells[CF] = carry;
                result
            }
            Not => int.not(self.get(0)),
            And | Test | Or | Xor => {
                let (left, right) = (self.get(0), self.get(1));
                let result = match mnemonic {
                    Or => int.or(left, right),
                    Xor => int.xor(left, right),
                    _ => int.and(left, right),
                };
                self.set_flags(result, zero, zero)
            }
            Shl | Shr | Sar | Rol | Ror => self.shift(),
            Shlx => int.shl(self.get(1), int.count(self.get(2))),
            Shrx => int.shr(self.get(1), int.count(self.get(2))),
            Sarx => int.sar(self.get(1), int.count(self.get(2))),
            Rorx => int.rotate_right(self.get(1), self.get(2)),
            Andn | Blsr | Blsi | Blsmsk | Bzhi => self.manipulate(),
            Popcnt => {
                let word = self.get(1);
                self.machine.state.cells[CF..=PF].fill(zero);
                self.machine.state.cells[ZF] = int.is_zero(word);
                int.ones(word)
            }
            Lzcnt | Tzcnt => {
                let word = self.get(1);
                let result = if mnemonic == Lzcnt { int.leading_zeros(word) } else { int.trailing_zeros(word) };
                self.set_only(&[(CF, int.is_zero(word)), (ZF, int.is_zero(result))]);
                result
            }
            Bt | Bts | Btr | Btc => {
                let (word, place) = (self.get(0), int.count(self.get(1)));
                self.set_only(&[(CF, logic.low(int.shr(word, place)))]);
                match (mnemonic, int.shl(one, place)) {
                    (Btr, bit) => int.and(word, int.not(bit)),
                    (Btc, bit) => int.xor(word, bit),
                    (_, bit) => int.or(word, bit),
                }
            }
            Imul if self.form.shapes.len() > 1 => {
                let last = self.form.shapes.len() - 1;
                let (left, right) = (self.get(last - 1), self.get(last));
                self.multiply(left, right).0
            }
            Mul | Imul => {
                let right = self.get(0);
                let (low, high) = self.multiply(self.machine.state.cells[RAX], right);
                return (self.machine.state.cells[RAX], self.machine.state.cells[RDX]) = (low, high);
            }
            Div | Idiv => return self.divide(),
            Cdq | Cqo => return self.machine.state.cells[RDX] = self.signs(self.machine.state.cells[RAX]),
            Set => self.condition(1),
            Cmov => {
                let (otherwise, then) = (self.get(0), self.get(1));
                int.domain.choose(self.condition(2), then, otherwise)
            }
        };
        if !matches!(mnemonic, Cmp | Test | Bt) {
            self.set(0, result);
        }
    }

    #[inline(always)]
    fn get(&mut self, operand: usize) -> D::Word {
        match self.form.shapes[operand] {
            (Shape::Register(bits), at) => self.machine.int(bits).low(self.machine.read(at)),
            (Shape::Memory(bits), at) => self.machine.load(self.address(self.machine.int(64), at), bits / 8),
            (Shape::Address, at) => self.address(self.int, at),
            (Shape::Immediate(_) | Shape::Count | Shape::Condition, at) => self.machine.operands[at],
            (Shape::Cl, _) => self.machine.state.cells[RCX],
        }
    }

    /// A write of 32 bits clears the rest of a register, and a narrower one keeps it.
    #[inline(always)]
    fn set(&mut self, operand: usize, word: D::Word) {
        let (whole, word) = (self.machine.int(64), self.int.low(word));
        match self.form.shapes[operand] {
            (Shape::Register(32 | 64), at) => self.machine.write(at, word),
            (Shape::Memory(bits), at) => self.machine.store(self.address(whole, at), bits / 8, word),
            (_, at) => {
                let kept = whole.and(self.machine.read(at), whole.number(!mask(self.int.bits)));
                self.machine.write(at, whole.or(kept, word));
            }
        }
    }

    fn address(&self, int: Int<D>, at: usize) -> D::Word {
        let machine = &self.machine;
        let scaled = int.shl(machine.read(at + 1), machine.operands[at + 2]);
        int.add(int.add(machine.read(at), scaled), machine.operands[at + 3])
    }

    /// Sets all flags, three of them from the result, which it gives back.
    #[inline(always)]
    fn set_flags(&mut self, result: D::Word, carry: D::Word, overflow: D::Word) -> D::Word {
        let parity = self.logic.not(self.int.domain.int(8).ones(result));
        let flags = [carry, self.int.is_zero(result), self.int.sign(result), overflow, parity];
        self.machine.state.cells[CF..=PF].copy_from_slice(&flags);
        result
    }

    /// Sets some flags, and leaves the others undefined.
    #[inline(always)]
    fn set_only(&mut self, flags: &[(usize, D::Word)]) {
        self.machine.state.cells[CF..=PF].fill(self.int.domain.constant(UNDEFINED));
        flags.iter().for_each(|&(flag, word)| self.machine.state.cells[flag] = word);
    }

    fn flag(&mut self, flag: usize) -> D::Word {
        let (word, two) = (self.machine.state.cells[flag], self.int.domain.int(2));
        self.machine.trap_if(two.and(word, two.number(UNDEFINED)), Trap::Undefined);
        self.logic.low(word)
    }

    fn condition(&mut self, operand: usize) -> D::Word {
        let (logic, two, code) = (self.logic, self.int.domain.int(2), self.get(operand));
        let flag = |flag: usize| self.machine.state.cells[flag];
        // Computed on both bits of the flags, so that it is undefined if one of them is.
        let undefined = |flag: D::Word| two.and(flag, two.number(UNDEFINED));
        let less = || two.or(two.xor(flag(SF), flag(OF)), undefined(flag(SF)));
        let outcome = self.machine.switch(code, CONDITIONS.iter().copied(), |code| {
            let holds = match code >> 1 {
                0 => flag(OF),
                1 => flag(CF),
                2 => flag(ZF),
                3 => two.or(flag(CF), flag(ZF)),
                4 => flag(SF),
                5 => flag(PF),
                6 => less(),
                _ => two.or(less(), flag(ZF)),
            };
            two.xor(holds, two.number(code & 1))
        });
        self.machine.trap_if(undefined(outcome), Trap::Undefined);
        logic.low(outcome)
    }

    /// A word full of another's sign.
    fn signs(&self, word: D::Word) -> D::Word {
        self.int.sar(word, self.int.number((self.int.bits - 1).into()))
    }

    #[inline(always)]
    fn sum(&mut self, adds: bool, left: D::Word, right: D::Word, carry: Option<D::Word>) -> D::Word {
        let (int, logic) = (self.int, self.logic);
        let step = |left, right| {
            let result = if adds { int.add(left, right) } else { int.sub(left, right) };
            (result, if adds { int.below(result, left) } else { int.below(left, right) })
        };
        let (mut result, mut carries) = step(left, right);
        if let Some(carry) = carry {
            let (total, carries_too) = step(result, carry);
            (result, carries) = (total, logic.or(carries, carries_too));
        }
        let may_overflow = if adds { int.xor(right, result) } else { int.xor(left, right) };
        self.set_flags(result, carries, int.sign(int.and(may_overflow, int.xor(left, result))))
    }

    fn shift(&mut self) -> D::Word {
        let (int, logic, domain, mnemonic) = (self.int, self.logic, self.int.domain, self.form.mnemonic);
        let (word, count, one) = (self.get(0), int.count(self.get(1)), int.number(1));
        let result = match mnemonic {
            Shl => int.shl(word, count),
            Shr => int.shr(word, count),
            Sar => int.sar(word, count),
            Rol => int.rotate_left(word, count),
            _ => int.rotate_right(word, count),
        };
        let carry = match mnemonic {
            Shl | Rol => int.sign(int.shl(word, int.sub(count, one))),
            _ => logic.low(int.shr(word, int.sub(count, one))),
        };
        let overflow =
            domain.choose(int.equal(count, one), int.sign(int.xor(word, result)), domain.constant(UNDEFINED));
        let before = [CF, ZF, SF, OF, PF].map(|flag| (flag, self.machine.state.cells[flag]));
        match mnemonic {
            Rol | Ror => (self.machine.state.cells[CF], self.machine.state.cells[OF]) = (carry, overflow),
            _ => _ = self.set_flags(result, carry, overflow),
        }
        for (flag, before) in before {
            self.machine.state.cells[flag] = domain.choose(count, self.machine.state.cells[flag], before);
        }
        result
    }

    /// The instructions of BMI that set flags.
    fn manipulate(&mut self) -> D::Word {
        let (int, logic, word) = (self.int, self.logic, self.get(1));
        let less = || int.sub(word, int.number(1));
        let (result, carry) = match self.form.mnemonic {
            Andn => (int.and(int.not(word), self.get(2)), int.number(0)),
            Blsr => (int.and(word, less()), int.is_zero(word)),
            Blsmsk => (int.xor(word, less()), int.is_zero(word)),
            Blsi => (int.and(word, int.neg(word)), logic.not(int.is_zero(word))),
            _ => {
                let kept = int.domain.int(8).low(self.get(2));
                let cleared = int.shl(int.number(u64::MAX), kept);
                (int.and(word, int.not(cleared)), int.is_zero(cleared))
            }
        };
        self.set_only(&[(CF, carry), (ZF, int.is_zero(result)), (SF, int.sign(result)), (OF, int.number(0))]);
        result
    }

    /// Gives both halves of the product.
    fn multiply(&mut self, left: D::Word, right: D::Word) -> (D::Word, D::Word) {
        let (int, low) = (self.int, self.int.mul(left, right));
        let (high, if_it_fits) = match self.form.mnemonic {
            Imul => (int.mul_high_signed(left, right), self.signs(low)),
            _ => (int.mul_high(left, right), int.number(0)),
        };
        let overflow = int.differ(high, if_it_fits);
        self.set_only(&[(CF, overflow), (OF, overflow)]);
        (low, high)
    }

    fn divide(&mut self) {
        let (int, logic, domain, divisor) = (self.int, self.logic, self.int.domain, self.get(0));
        let (high, low) = (int.low(self.machine.state.cells[RDX]), int.low(self.machine.state.cells[RAX]));
        let (quotient, fits) = match self.form.mnemonic {
            Div => (domain.divide(int.bits, high, low, divisor), int.below(high, divisor)),
            _ => {
                let (is_negative, by) = (int.sign(high), int.neg_if(int.sign(divisor), divisor));
                let opposite = int.add(int.not(high), int.is_zero(low));
                // After `cdq` the magnitude has no upper half, and the solver is spared a division of double width.
                let upper =
                    if high == self.signs(low) { int.number(0) } else { domain.choose(is_negative, opposite, high) };
                let magnitude = domain.divide(int.bits, upper, int.neg_if(is_negative, low), by);
                let negates = logic.xor(is_negative, int.sign(divisor));
                let limit = int.add(int.number(1 << (int.bits - 1)), negates);
                (int.neg_if(negates, magnitude), logic.and(int.below(upper, by), int.below(magnitude, limit)))
            }
        };
        self.machine.trap_if(logic.not(fits), Trap::Division);
        self.set_only(&[]);
        self.machine.state.cells[RAX] = quotient;
        self.machine.state.cells[RDX] = int.sub(low, int.mul(quotient, divisor));
    }
}
