//! Which values are below which others. That proves an index to be inside an array whose length is not a constant.
//!
//! A value stands here for its unsigned number, whatever its width, so an index and its extension are one.

use super::Ranges;
use super::range::Range;
use crate::analysis::Scoped;
use crate::ir::{Expression, Function, IdVec, Operation, Value, id};
use crate::passes::walk::Walk;
use crate::wasm::{BinaryOp, UnaryOp};

/// A proof uses only the latest bounds of each value, and chains only a few.
const MOST_BOUNDS: usize = 6;
const MOST_STEPS: u32 = 3;

id! {
    /// A [`Bound`].
    BoundId, "bound"
}

/// What some value is below.
#[derive(Clone, Copy)]
struct Bound {
    limit: Value,
    is_strict: bool,
    /// It holds only if the value is at most this: a signed test says nothing of the bits of a negative number.
    up_to: u64,
    earlier: Option<BoundId>,
}

pub(super) struct Order {
    latest: Scoped<Value, Option<BoundId>>,
    bounds: IdVec<BoundId, Bound>,
}

impl Order {
    pub fn new(function: &Function) -> Self {
        Self { latest: Scoped::new(function.values.table(None)), bounds: IdVec::default() }
    }

    pub fn enter(&mut self, depth: u32) {
        self.latest.enter(depth);
    }
}

/// A comparison as `low < high` or `low <= high`: whether its operands change places, whether it is strict, and whether
/// it is signed.
fn as_below(test: BinaryOp) -> Option<(bool, bool, bool)> {
    use BinaryOp::*;
    Some(match test {
        I32LtU | I64LtU => (false, true, false),
        I32LeU | I64LeU => (false, false, false),
        I32GtU | I64GtU => (true, true, false),
        I32GeU | I64GeU => (true, false, false),
        I32LtS | I64LtS => (false, true, true),
        I32LeS | I64LeS => (false, false, true),
        I32GtS | I64GtS => (true, true, true),
        I32GeS | I64GeS => (true, false, true),
        _ => return None,
    })
}

impl Ranges<'_> {
    /// Notes that `left test right` is true from here on.
    pub(super) fn relate(&mut self, walk: &Walk, test: BinaryOp, mut args: [Value; 2]) {
        let Some((is_swapped, is_strict, is_signed)) = as_below(test).filter(|_| self.order.is_some()) else { return };
        if args.iter().any(|&arg| walk.function.values.is_variable(arg)) {
            return;
        }
        if is_swapped {
            args.reverse();
        }
        let up_to = Range::any(test.operand()).max >> u32::from(is_signed);
        if self.range(walk, args[0]).max <= up_to {
            let highest = self.range(walk, args[1]).max.min(up_to).saturating_sub(is_strict.into());
            self.narrow(walk, args[0], |range| range.within(0, highest));
        }
        let [low, limit] = args.map(|arg| self.number(walk, arg));
        if let Some(order) = &mut self.order
            && let Some(earlier) = order.latest.get(low).filter(|_| !walk.function.values.is_constant(low))
        {
            order.latest.set(low, Some(order.bounds.add(Bound { limit, is_strict, up_to, earlier })));
        }
    }

    /// The result of an unsigned comparison, if what was noted settles it. That is then noted too, as it narrows ranges.
    pub(super) fn compare(&mut self, walk: &Walk, expression: Expression) -> Option<bool> {
        let (Operation::Binary(test), Some(_)) = (expression.operation, &self.order) else { return None };
        let (is_swapped, is_strict, false) = as_below(test)? else { return None };
        if expression.args.iter().any(|&arg| walk.function.values.is_variable(arg)) {
            return None;
        }
        let [low, high] = [is_swapped, !is_swapped].map(|side| self.number(walk, expression.args[usize::from(side)]));
        let holds = self.is_below(walk, [low, high], is_strict, u64::MAX, MOST_STEPS);
        if !holds && !self.is_below(walk, [high, low], !is_strict, u64::MAX, MOST_STEPS) {
            return None;
        }
        self.relate(walk, if holds { test } else { test.negated()? }, expression.args);
        Some(holds)
    }

    /// `low` is known to be at `most` that.
    fn is_below(&self, walk: &Walk, [low, high]: [Value; 2], is_strict: bool, most: u64, steps: u32) -> bool {
        let (range, least) = (self.range(walk, low).within(0, most), self.range(walk, high).min);
        if range.max < least || !is_strict && (range.max == least || low == high) {
            return true;
        }
        let (Some(order), Some(steps)) = (&self.order, steps.checked_sub(1)) else { return false };
        let ids = std::iter::successors(order.latest.get(low).flatten(), |&id| order.bounds[id].earlier);
        let bounds = ids.take(MOST_BOUNDS).map(|id| order.bounds[id]).filter(|bound| range.max <= bound.up_to);
        let made = self.made_below(walk, low, range).map(|(limit, is_less)| (limit, is_less, u64::MAX));
        let mut limits = bounds.map(|bound| (bound.limit, bound.is_strict, bound.up_to)).chain(made);
        limits.any(|(limit, is_less, most)| self.is_below(walk, [limit, high], is_strict && !is_less, most, steps))
    }

    /// A value that another is below by the way that it was computed, and whether strictly.
    fn made_below(&self, walk: &Walk, value: Value, range: Range) -> Option<(Value, bool)> {
        use BinaryOp::*;
        let (Expression { operation: Operation::Binary(op), args }, _) = walk.expression(value)? else { return None };
        let [left, right] = args.map(|arg| self.range(walk, arg));
        let (limit, is_strict) = match op {
            // A sum that is below one operand has wrapped, and so is below the other.
            I32Add | I64Add if range.max < right.min => (args[0], true),
            I32Sub | I64Sub if left.min >= right.max || range.max <= Range::any(op.result()).max - right.max => {
                (args[0], right.min > 0)
            }
            I32RemU | I64RemU => (args[1], true),
            _ => return None,
        };
        (!args.iter().any(|&arg| walk.function.values.is_variable(arg))).then(|| (self.number(walk, limit), is_strict))
    }

    /// The earliest value that is known to be the same number.
    fn number(&self, walk: &Walk, mut value: Value) -> Value {
        for _ in 0..MOST_STEPS {
            let Some((Expression { operation: Operation::Unary(op), args: [source, _] }, _)) = walk.expression(value)
            else {
                break;
            };
            let fits = op == UnaryOp::I32WrapI64 && self.range(walk, source).max <= u32::MAX.into();
            if walk.function.values.is_variable(source) || !(fits || op == UnaryOp::I64ExtendI32U) {
                break;
            }
            value = source;
        }
        value
    }
}
