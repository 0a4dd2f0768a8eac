//! Value numbering: an expression that was computed before is not computed again, and a test that a branch or a check has
//! decided becomes a constant. Some instructions cost nothing where they stand, and are left there: see [`is_free`].
//!
//! Part of the walk. Changes edges.

use hashbrown::HashMap;

use super::Context;
use super::walk::{Time, Visitor, Walk};
use crate::ir::{Block, Expression, Function, Inst, Op, Operation, Value, Values};
use crate::job::Target;
use crate::wasm::{BinaryOp, Type};

/// The walk never returns to a block that it no longer sees, so a stale entry is simply overwritten.
pub(super) struct Numbering {
    table: HashMap<Expression, Computed>,
    is_native: bool,
}

#[derive(Clone, Copy)]
struct Computed {
    result: Value,
    block: Block,
    /// When the operands were read, and when the result was there.
    read: Time,
    written: Time,
}

impl Numbering {
    pub fn new(function: &Function, context: &Context) -> Self {
        Self {
            table: HashMap::with_capacity(function.values.count() / 4),
            is_native: context.job.target == Target::Native,
        }
    }

    fn assume(&mut self, walk: &mut Walk, condition: Value, is_true: bool) {
        let Some((test, read)) = walk.expression(condition).filter(|(test, _)| test.operation.is_test()) else {
            return;
        };
        let (test, is_negated) = canonical(test);
        let result = walk.function.values.constant(Type::I32, u64::from(is_true != is_negated));
        self.table.insert(test, Computed { result, block: walk.block(), read, written: read });
    }
}

impl Visitor for Numbering {
    fn enter(&mut self, walk: &mut Walk, _: Block) {
        if let Some((condition, is_true)) = walk.branch_taken() {
            self.assume(walk, condition, is_true);
        }
    }

    #[inline]
    fn visit<'a>(&mut self, walk: &mut Walk<'_, 'a>, inst: &mut Inst<'a>) {
        if let Op::TrapIf(_) = inst.op {
            return self.assume(walk, inst.args[0], false);
        }
        let (Some(expression), Some(dest)) = (inst.expression(), inst.dest) else { return };
        let (is_test, is_free) =
            (expression.operation.is_test(), is_free(expression, &walk.function.values, self.is_native));
        if is_free && !is_test {
            return;
        }
        let (key, is_negated) = canonical(expression);
        let is_valid = |entry: &&Computed| {
            walk.sees(entry.block)
                && key.args.iter().all(|&arg| walk.is_unchanged(arg, entry.read))
                && walk.holds(entry.result, entry.written)
        };
        if let Some(&Computed { mut result, .. }) = self.table.get(&key).filter(is_valid) {
            if is_negated {
                result = walk.function.values.constant(Type::I32, walk.function.values[result].bits ^ 1);
            }
            inst.rewrite(Op::Copy, &[result], walk.function.arena);
        } else if !is_test {
            self.table
                .insert(key, Computed { result: dest, block: walk.block(), read: walk.now(), written: walk.next() });
        }
    }
}

/// Whether an expression is likely to become part of the instruction that reads it: a test of a branch, or a sum with a
/// constant of an address. Sharing or moving it would undo that, and hold a register. In bytecode a sum may be shared,
/// since sinking gives it back to the addresses.
pub(super) fn is_free(expression: Expression, values: &Values, is_native: bool) -> bool {
    let is_offset =
        || expression.operation == Operation::Binary(BinaryOp::I32Add) && values.is_constant(expression.args[1]);
    expression.operation.is_test() || is_native && is_offset()
}

/// One form for all the ways to write an expression, and whether that is its negation.
fn canonical(mut expression: Expression) -> (Expression, bool) {
    let Operation::Binary(mut op) = expression.operation else { return (expression, false) };
    if expression.args[0] > expression.args[1]
        && (op.commutes() || op.is_test())
        && let Some(swapped) = op.swapped()
    {
        op = swapped;
        expression.args.reverse();
    }
    let negated = if op.is_test() { op.negated().filter(|&negated| (negated as u8) < op as u8) } else { None };
    (Expression { operation: Operation::Binary(negated.unwrap_or(op)), ..expression }, negated.is_some())
}
