//! Decides where each operand is: in a slot, in an accumulator, or in the code.
//!
//! Selection follows which value each accumulator holds. An input that is found there is read from there, and if that was
//! the only use of the value, the instruction that made it is changed not to store it:
//!
//! ```text
//! v1 = i32.add v0, 4          acc = i32.add s0, 4
//! v2 = i32.mul v1, v0         s1 = i32.mul acc, s0
//! ```
//!
//! That is right because what is held is forgotten when the value is assigned again, where paths meet, and at whatever
//! leaves the handlers. The copy of a constant that some of these functions add changes no accumulator.

use super::Selector;
use crate::bytecode::opcode::Encode;
use crate::bytecode::operands::{Address, Argument, Input, Output, Pair, Pointer, ResultSlot, Test};
use crate::bytecode::selection::Operand;
use crate::bytecode::{UNTYPED, form};
use crate::ir::Value;
use crate::wasm::{BinaryOp, Field, Type};

/// For each accumulator, the value that it holds and the index of the instruction that made it.
pub(super) type Held = [Option<(Value, u32)>; 3];

impl Selector<'_, '_> {
    /// `value`, read as a `ty`.
    pub(super) fn input(&mut self, value: Value, ty: Type) -> Input {
        if self.values.is_constant(value) {
            return Input::Immediate(value, ty);
        }
        let Some(maker) = self.maker(value, ty) else { return Input::Slot(Operand::Read(value)) };
        let maker = &mut self.out.instructions[maker as usize];
        if let Some(output) = maker.opcode.output_mut().filter(|_| self.fusion.is_single_use(value)) {
            *output = form::Output::Accumulator;
            self.out.operands[maker.operands.end as usize - 1] = Operand::Omitted;
        }
        Input::Accumulator
    }

    /// The same for a read that the IR does not have, and so does not count as a use. `value` must not be a constant.
    pub(super) fn peek(&self, value: Value, ty: Type) -> Input {
        self.maker(value, ty).map_or(Input::Slot(Operand::Read(value)), |_| Input::Accumulator)
    }

    /// An input that is not an immediate.
    pub(super) fn variable_input(&mut self, value: Value, ty: Type) -> Input {
        let value = self.variable(value);
        self.input(value, ty)
    }

    /// `value`, or a copy of it if it is a constant.
    pub(super) fn variable(&mut self, value: Value) -> Value {
        if !self.values.is_constant(value) {
            return value;
        }
        let copy = self.values.temporary(self.values[value].ty);
        self.copy(copy, value);
        copy
    }

    pub(super) fn argument(&mut self, value: Value) -> Argument {
        Argument(match self.values.bits(value) {
            Some(bits) if bits < 1 << 31 => Operand::SmallConstant(bits as u32),
            _ => Operand::Read(self.variable(value)),
        })
    }

    /// Puts the operands of `op` in the order for which there are handlers: at most one constant, and if they can be
    /// exchanged, a constant on the right and the accumulator on the left.
    pub(super) fn arrange(&mut self, op: BinaryOp, [left, right]: [Value; 2]) -> (BinaryOp, [Value; 2]) {
        let left = if self.values.is_constant(right) { self.variable(left) } else { left };
        match op.swapped() {
            Some(swapped) if self.values.is_constant(left) || self.maker(right, op.operand()).is_some() => {
                (swapped, [right, left])
            }
            _ => (op, [left, right]),
        }
    }

    /// Operands that were [arranged](Self::arrange). No handler reads the accumulator twice.
    pub(super) fn pair(&mut self, [left, right]: [Value; 2], ty: Type) -> Pair {
        let right = if left == right { Input::Slot(Operand::Read(right)) } else { self.input(right, ty) };
        Pair(self.input(left, ty), right)
    }

    pub(super) fn address(&mut self, address: Value, offset: u32) -> Address {
        let Some((op, terms)) = self.fusion.folded(address) else {
            return Address::Plain(self.input(address, Type::I32), offset);
        };
        let (_, terms) = self.arrange(op, terms);
        Address::Sum(self.pair(terms, Type::I32), offset)
    }

    /// The place of a read or a write that has these arguments.
    pub(super) fn pointer(&mut self, field: Field, args: &[Value]) -> Pointer {
        let index = field.is_element().then(|| args[1]);
        let known = index.and_then(|index| field.offset_at(self.values.bits(index)?));
        let base = self.variable_input(args[0], UNTYPED);
        let index = index.filter(|_| known.is_none()).map(|index| self.variable_input(index, Type::I32));
        Pointer { base, index, offset: known.unwrap_or(field.offset) }
    }

    /// The test of `condition`. If it takes in a comparison, it makes the one that `choose` gives.
    pub(super) fn test(&mut self, condition: Value, choose: impl FnOnce(BinaryOp) -> BinaryOp) -> Test {
        let Some((op, operands)) = self.fusion.folded(condition) else {
            return Test::NotZero(self.variable_input(condition, Type::I32));
        };
        let (op, operands) = self.arrange(choose(op), operands);
        Test::Compare(op, self.pair(operands, op.operand()))
    }

    /// Adds an instruction whose result goes to `dest`, and to the accumulator for `ty`.
    #[inline]
    pub(super) fn produce<I: Encode>(&mut self, dest: Option<Value>, ty: Type, instruction: impl FnOnce(Output) -> I) {
        let output = Output(self.result(dest));
        self.held[accumulator(ty)] = dest.map(|dest| (dest, self.out.instructions.len() as u32));
        self.emit(instruction(output));
    }

    /// The slot of a result. It is asked for after the inputs, which may be the value's last assignment.
    pub(super) fn result(&mut self, dest: Option<Value>) -> ResultSlot {
        for held in &mut self.held {
            held.take_if(|(value, _)| Some(*value) == dest);
        }
        self.reserve(if dest.is_none() { Type::V128.words().len() as u32 } else { 0 });
        ResultSlot(dest)
    }

    /// The instruction that made `value`, if it is still in the accumulator for `ty`.
    fn maker(&self, value: Value, ty: Type) -> Option<u32> {
        self.held[accumulator(ty)].filter(|&(held, _)| held == value && self.uses_accumulators).map(|(_, maker)| maker)
    }
}

fn accumulator(ty: Type) -> usize {
    match ty {
        Type::F32 => 1,
        Type::F64 => 2,
        _ => 0,
    }
}
