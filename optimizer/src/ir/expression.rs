//! Numeric operations apart from any instruction, for passes that compare or rewrite them.

use std::hash::{Hash, Hasher};

use super::{Id, Inst, Op, Value};
use crate::wasm::{BinaryOp, TrapCode, Type, UnaryOp};

/// A numeric operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Operation {
    Unary(UnaryOp),
    Binary(BinaryOp),
}

/// A numeric operation with its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Expression {
    /// What is computed.
    pub operation: Operation,
    /// From what. A unary operation has its one operand twice.
    pub args: [Value; 2],
}

impl Operation {
    /// How many operations there are.
    pub const COUNT: usize = UnaryOp::ALL.len() + BinaryOp::ALL.len();

    /// Its number, below [`Operation::COUNT`].
    #[inline]
    pub const fn index(self) -> usize {
        match self {
            Self::Unary(op) => op as usize,
            Self::Binary(op) => UnaryOp::ALL.len() + op as usize,
        }
    }

    /// How many operands it has.
    #[inline]
    pub const fn arity(self) -> usize {
        if matches!(self, Self::Unary(_)) { 1 } else { 2 }
    }

    /// The type of its operands.
    pub const fn operand(self) -> Type {
        match self {
            Self::Unary(op) => op.operand(),
            Self::Binary(op) => op.operand(),
        }
    }

    /// The type of its result.
    pub const fn result(self) -> Type {
        match self {
            Self::Unary(op) => op.result(),
            Self::Binary(op) => op.result(),
        }
    }

    /// Whether its result is always 0 or 1.
    #[inline]
    pub const fn is_test(self) -> bool {
        match self {
            Self::Unary(op) => op.is_test(),
            Self::Binary(op) => op.is_test(),
        }
    }

    /// Its meaning, on the bits of its operands. A unary operation ignores the second.
    pub fn evaluate(self, first: u64, second: u64) -> Result<u64, TrapCode> {
        match self {
            Self::Unary(op) => op.evaluate(first),
            Self::Binary(op) => op.evaluate(first, second),
        }
    }
}

impl From<Operation> for Op {
    fn from(operation: Operation) -> Self {
        match operation {
            Operation::Unary(op) => Self::Unary(op),
            Operation::Binary(op) => Self::Binary(op),
        }
    }
}

impl Expression {
    /// Its one or two operands.
    pub fn operands(&self) -> &[Value] {
        &self.args[..self.operation.arity()]
    }
}

/// Few enough bits for the hasher to mix them in one step.
impl Hash for Expression {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.args[0].index() as u32, self.args[1].index() as u32, self.operation.index() as u32).hash(hasher);
    }
}

impl Inst<'_> {
    /// What it computes, if it is numeric.
    #[inline]
    pub fn expression(&self) -> Option<Expression> {
        match (self.op, &*self.args) {
            (Op::Unary(op), &[only]) => Some(Expression { operation: Operation::Unary(op), args: [only; 2] }),
            (Op::Binary(op), &[left, right]) => {
                Some(Expression { operation: Operation::Binary(op), args: [left, right] })
            }
            _ => None,
        }
    }
}
