//! What is known of an integer, and how operations pass that on.

use crate::ir::Operation;
use crate::wasm::{BinaryOp, LoadOp, Type, UnaryOp};

/// A set that holds every value that an integer can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Range {
    /// The bounds, as unsigned numbers.
    pub min: u64,
    pub max: u64,
    /// The bits that may be one.
    pub ones: u64,
    /// It is the sign extension of this many low bits.
    pub signed_width: u8,
}

impl Range {
    /// A reference that is not null.
    pub const OBJECT: Self = Self { min: 1, max: u64::MAX, ones: u64::MAX, signed_width: 64 };

    #[inline]
    pub fn any(ty: Type) -> Self {
        let (all, signed_width) = if ty.is_wide() { (u64::MAX, 64) } else { (u32::MAX.into(), 32) };
        Self { min: 0, max: all, ones: all, signed_width }
    }

    #[inline]
    pub fn exactly(bits: u64) -> Self {
        Self::new(bits, bits, bits)
    }

    /// Lets the bounds and the bits sharpen each other. They contradict each other only in code that never runs.
    #[inline]
    fn new(min: u64, max: u64, ones: u64) -> Self {
        let max = max.min(ones);
        let width = 64 - max.leading_zeros();
        let ones = ones & u64::MAX.unbounded_shr(64 - width);
        Self { min: min.min(max), max, ones, signed_width: width as u8 + 1 }
    }

    fn up_to(max: u64) -> Self {
        Self::new(0, max, u64::MAX)
    }

    pub fn loaded_by(op: LoadOp) -> Self {
        match op.is_signed() {
            true => Self { signed_width: 8 * op.width() as u8, ..Self::any(op.ty()) },
            false => Self::up_to(u64::MAX >> (64 - 8 * op.width())),
        }
    }

    /// Its one member, if it has just one.
    pub fn constant(self) -> Option<u64> {
        (self.min == self.max).then_some(self.min)
    }

    pub fn is_nonnegative(self, ty: Type) -> bool {
        self.max <= Self::any(ty).max >> 1
    }

    /// Its bounds as signed numbers.
    pub fn signed_bounds(self, ty: Type) -> [i128; 2] {
        let half = Self::any(ty).max / 2 + 1;
        match [self.min, self.max].map(|bits| i128::from(bits ^ half) - i128::from(half)) {
            [min, max] if (self.min < half) == (self.max < half) => [min, max],
            _ => [-i128::from(half), i128::from(half - 1)],
        }
    }

    /// Those of its members that have none of these bits.
    pub fn without(self, bits: u64) -> Self {
        Self { ones: self.ones & !bits, ..self }
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            ones: self.ones | other.ones,
            signed_width: self.signed_width.max(other.signed_width),
        }
    }

    /// Those of its members that lie between two bounds.
    pub fn within(self, min: u64, max: u64) -> Self {
        let narrowed = Self::new(self.min.max(min), self.max.min(max), self.ones);
        Self { signed_width: narrowed.signed_width.min(self.signed_width), ..narrowed }
    }

    /// Those of its members `x` for which `x test bits` is true.
    pub fn passing(self, test: BinaryOp, bits: u64) -> Self {
        use BinaryOp::*;
        let (ty, top) = (test.operand(), Self::any(test.operand()).max);
        let is_small = bits <= top >> 1;
        let is_like_unsigned = is_small && self.is_nonnegative(ty);
        match test {
            I32Eq | I64Eq => self.within(bits, bits),
            I32Ne | I64Ne | RefNe if bits == self.min => self.within(bits.saturating_add(1), top),
            I32Ne | I64Ne if bits == self.max => self.within(0, bits.saturating_sub(1)),
            I32LtU | I64LtU => self.within(0, bits.saturating_sub(1)),
            I32LeU | I64LeU => self.within(0, bits),
            I32GtU | I64GtU => self.within(bits.saturating_add(1), top),
            I32GeU | I64GeU => self.within(bits, top),
            I32GtS | I64GtS if is_small || bits == top => self.within(bits.wrapping_add(1) & top, top >> 1),
            I32GeS | I64GeS if is_small => self.within(bits, top >> 1),
            I32LtS | I64LtS if is_like_unsigned => self.within(0, bits.saturating_sub(1)),
            I32LeS | I64LeS if is_like_unsigned => self.within(0, bits),
            _ => self,
        }
    }

    /// The results of an operation on members of two ranges.
    #[inline]
    pub fn after(operation: Operation, [left, right]: [Self; 2]) -> Self {
        let known = match operation {
            Operation::Binary(op) if op.is_test() => {
                Some(decide(op, left, right).map_or(Self::up_to(1), |holds| Self::exactly(holds.into())))
            }
            Operation::Binary(op) => after_binary(op, left, right),
            Operation::Unary(op) => after_unary(op, left),
        };
        known.unwrap_or(Self::any(operation.result()))
    }
}

fn after_unary(op: UnaryOp, operand: Range) -> Option<Range> {
    use UnaryOp::*;
    let extended = |width: u8| match operand.max >> (width - 1) {
        0 => operand,
        _ => Range { signed_width: width.min(operand.signed_width), ..Range::any(op.result()) },
    };
    Some(match op {
        I32Eqz | I64Eqz => Range::new((operand.max == 0).into(), (operand.min == 0).into(), 1),
        RefIsNull => Range::up_to(1),
        I32Clz | I32Ctz | I32Popcnt => Range::up_to(32),
        I64Clz | I64Ctz | I64Popcnt => Range::up_to(64),
        I32Extend8S | I64Extend8S => extended(8),
        I32Extend16S | I64Extend16S => extended(16),
        I64Extend32S | I64ExtendI32S => extended(32),
        I64ExtendI32U => Range::new(operand.min, operand.max, operand.ones),
        I32WrapI64 if operand.max <= u32::MAX.into() => operand,
        I32WrapI64 => Range::new(0, u32::MAX.into(), operand.ones & u64::from(u32::MAX)),
        _ => return None,
    })
}

fn after_binary(op: BinaryOp, left: Range, right: Range) -> Option<Range> {
    use BinaryOp::*;
    let Range { max: top, signed_width: width, .. } = Range::any(op.result());
    let count = || right.constant().map(|count| count as u32 & (u32::from(width) - 1));
    let fitting = |max: Option<u64>| max.filter(|&max| max <= top);
    Some(match op {
        I32And | I64And => Range::new(0, left.max.min(right.max), left.ones & right.ones),
        I32Or | I64Or => Range::new(left.min.max(right.min), top, left.ones | right.ones),
        I32Xor | I64Xor => Range::new(0, top, left.ones | right.ones),
        I32Add | I64Add => {
            let ones = top.unbounded_shl((left.ones | right.ones).trailing_zeros()) & top;
            let (low, high) =
                (u128::from(left.min) + u128::from(right.min), u128::from(left.max) + u128::from(right.max));
            // The bounds hold if every sum wraps, as when a constant is taken away, or if none does.
            if low >> width == high >> width {
                Range::new(low as u64 & top, high as u64 & top, ones)
            } else {
                Range::new(0, top, ones)
            }
        }
        I32Sub | I64Sub => Range::new(left.min.checked_sub(right.max)?, left.max - right.min, top),
        I32Mul | I64Mul => Range::up_to(fitting(left.max.checked_mul(right.max))?),
        I32DivU | I64DivU => Range::up_to(left.max / right.min.max(1)),
        I32RemU | I64RemU => Range::up_to(left.max.min(right.max.saturating_sub(1))),
        I32Shl | I64Shl => {
            let count = count()?;
            Range::new(0, fitting(left.max.checked_mul(1 << count)).unwrap_or(top), (left.ones << count) & top)
        }
        I32ShrU | I64ShrU => match count() {
            Some(count) => Range::new(left.min >> count, left.max >> count, left.ones >> count),
            None => Range::up_to(left.max),
        },
        I32ShrS | I64ShrS => {
            let signed_width = left.signed_width.min(width).saturating_sub(count()? as u8).max(1);
            Range { signed_width, ..Range::any(op.result()) }
        }
        _ => return None,
    })
}

/// The result of a test, if it is the same for all members.
fn decide(op: BinaryOp, left: Range, right: Range) -> Option<bool> {
    use BinaryOp::*;
    let is_below = |low: Range, high: Range| (low.max < high.min || low.min >= high.max).then_some(low.max < high.min);
    let is_equal = || match (left.constant(), right.constant()) {
        (Some(first), Some(second)) => Some(first == second),
        (_, Some(bits)) if bits & !left.ones != 0 => Some(false),
        _ => (left.max < right.min || right.max < left.min).then_some(false),
    };
    let is_like_unsigned = left.union(right).is_nonnegative(op.operand());
    match op {
        I32Eq | I64Eq | RefEq => is_equal(),
        I32Ne | I64Ne | RefNe => is_equal().map(|holds| !holds),
        I32LtS | I64LtS | I32GtS | I64GtS | I32LeS | I64LeS | I32GeS | I64GeS if !is_like_unsigned => None,
        I32LtU | I64LtU | I32LtS | I64LtS => is_below(left, right),
        I32GtU | I64GtU | I32GtS | I64GtS => is_below(right, left),
        I32GeU | I64GeU | I32GeS | I64GeS => is_below(left, right).map(|holds| !holds),
        I32LeU | I64LeU | I32LeS | I64LeS => is_below(right, left).map(|holds| !holds),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(range: Range, ty: Type, bits: u64) -> bool {
        let signed = if ty.is_wide() { bits as i64 } else { (bits as i32).into() };
        let fits = matches!(signed >> (range.signed_width.min(64) - 1), 0 | -1);
        (range.min..=range.max).contains(&bits) && bits & !range.ones == 0 && fits
    }

    /// Values at the edges, each with several ranges that hold it.
    fn samples(ty: Type) -> Vec<(u64, Range)> {
        let top = Range::any(ty).max;
        let edges = [0, 1, 2, 7, 24, 33, 0x7f, 0x80, 0xff, 0x8000, 0x7fff_ffff, 0x8000_0000, top >> 1, top / 2 + 1];
        let values = edges.into_iter().flat_map(|bits| [bits, bits.wrapping_neg() & top]);
        let ranges = |bits: u64| {
            let narrow = Range { signed_width: 8, ..Range::any(ty) };
            let near = Range::any(ty).within(bits.saturating_sub(3), bits.saturating_add(2));
            [Range::exactly(bits), Range::up_to(bits), Range::new(0, top, bits | 4), near, narrow, Range::any(ty)]
        };
        let pairs = values.flat_map(|bits| ranges(bits).map(|range| (bits, range)));
        pairs.filter(|&(bits, range)| holds(range, ty, bits)).collect()
    }

    #[test]
    fn a_result_is_in_the_range_of_its_operation() {
        let unary = UnaryOp::ALL.iter().copied().map(Operation::Unary);
        for operation in unary.chain(BinaryOp::ALL.iter().copied().map(Operation::Binary)) {
            let samples = samples(operation.operand());
            for (&(left, lefts), &(right, rights)) in samples.iter().flat_map(|a| samples.iter().map(move |b| (a, b))) {
                let Ok(result) = operation.evaluate(left, right) else { continue };
                let range = Range::after(operation, [lefts, rights]);
                assert!(holds(range, operation.result(), result), "{operation:?} {left} {lefts:?} {right} {rights:?}");
                if let (Operation::Binary(test), true, 1) = (operation, operation.is_test(), result) {
                    assert!(
                        holds(lefts.passing(test, right), test.operand(), left),
                        "{test:?} {left} {lefts:?} {right}"
                    );
                }
            }
        }
    }
}
