//! Indices that move by a step which is known only when the loop is entered, as `k * n + j` does down a column of a matrix.
//!
//! If the first and the last of such indices are below a bound, and no sum between them can wrap, all are. So an unrolled loop
//! checks those two beforehand, and its copies add the step where the original multiplies.

use super::body::Condition;
use super::builder::Builder;
use super::terms::{Linear, Node, Operator, Term, Terms};
use crate::ir::{Op, Value};
use crate::wasm::BinaryOp::*;
use crate::wasm::{Type, UnaryOp};

/// Only so many operations deep is an index looked at.
const DEEPEST: u32 = 4;

/// With a step and a count of turns within this, and a first index below twice this, no sum wraps in 64 bits.
const LARGEST: i64 = 1 << 31;

impl Terms {
    /// What a term grows by in each turn, if that is invariant.
    pub fn stride(&self, term: Term) -> Option<Linear> {
        self.stride_within(term, DEEPEST)
    }

    fn stride_within(&self, term: Term, depth: u32) -> Option<Linear> {
        if let Some(linear) = self.linear(term) {
            return Some(Linear::constant(linear.ty, linear.step));
        }
        let Node::Apply(Operator::Plain(Op::Binary(op)), ref args) = self[term].node else { return None };
        let [left, right] = [args[0], args[1]].map(|arg| self.stride_within(arg, depth.checked_sub(1)?));
        let scaled = |step: &Linear, factor: Term| {
            let factor = self.linear(factor).filter(|factor| factor.step == 0)?;
            Some(factor.times(step.known()?))
        };
        match (op, left?, right?) {
            (I32Add | I64Add, left, right) => Some(left.plus(1, &right)),
            (I32Sub | I64Sub, left, right) => Some(left.plus(-1, &right)),
            (I32Mul | I64Mul, left, right) => scaled(&left, args[1]).or_else(|| scaled(&right, args[0])),
            _ => None,
        }
    }
}

impl Builder<'_, '_> {
    /// Checks that this many turns, of which there is at least one, pass each [`Condition::Strided`].
    pub fn check_strides(&mut self, turns: Value) {
        for exit in &self.body.exits {
            let Condition::Strided(index, bound) = exit.stay else { continue };
            let stride = self.terms.stride(index).expect("the index has a stride");
            let (first, bound, mut step) = (self.in_first_turn(index), self.invariant(bound), self.start(&stride));
            if stride.ty == Type::I32 {
                step = self.unary(UnaryOp::I64ExtendI32S, step);
            }
            let [first, bound] = [first, bound].map(|value| self.resize(value, Type::I64));
            let shifted = self.with_constant(I32Add, step, LARGEST);
            for (value, most) in [(shifted, 2 * LARGEST), (turns, LARGEST), (bound, 2 * LARGEST)] {
                let is_small = self.with_constant(I32LeU, value, most);
                self.require(is_small);
            }
            let steps = self.with_constant(I32Add, turns, -1);
            let moved = self.binary(I64Mul, steps, step);
            for index in [first, self.binary(I64Add, first, moved)] {
                let is_within = self.binary(I64LtU, index, bound);
                self.require(is_within);
            }
        }
    }

    fn in_first_turn(&mut self, term: Term) -> Value {
        let terms = self.terms;
        match (terms.linear(term), &terms[term].node) {
            (Some(linear), _) => self.start(&linear),
            (None, Node::Apply(operator, args)) => {
                let args: Vec<Value> = args.iter().map(|&arg| self.in_first_turn(arg)).collect();
                self.apply(*operator, terms[term].ty, &args)
            }
            _ => unreachable!("it has a stride"),
        }
    }
}
