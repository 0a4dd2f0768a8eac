//! Division by a constant `d`, done as `x * M >> S`, which is beyond the solver. Arithmetic decides it instead.
//!
//! Let `M * d = 2^S + e`. Then `x * M / 2^S = (x + x * e / 2^S) / d`, so for `0 <= x <= N`:
//!
//! - if `e >= 0` and `e * N < 2^S`, the numerator is in `[x, x + 1)`, and the floor is that of `x / d`;
//! - if `e < 0` and `-e * (N + 1) <= 2^S`, the same holds with `x + 1` multiplied in place of `x`.
//!
//! For `-N <= x < 0`, if `e > 0` and `e * N <= 2^S`, the numerator is in `[x - 1, x)`, and the floor is one less than the
//! quotient rounded toward zero.

use std::collections::BTreeSet;

use fastrand::Rng;
use patchpoint_optimizer::passes::rules::{MOST_NAMES, Rule, Term};

use super::expression::{self, Lowered, bind, pattern};
use super::native;
use super::prove::{Outcome, Standing, differ, fails, holds};
use crate::Result;
use crate::domain::{self, Concrete, Domain, Terms, mask};
use crate::solver::{Answer, Limit, Solver};

/// Whether `M` and `S` are exact for a divisor, and no product overflows.
type SideCondition = fn(i128, i128, i128) -> bool;

/// The forms that a rule's result may have: each with its pattern, and its side condition on `d`, `M` and `2^S`.
const FORMS: [(&str, &str, SideCondition); 3] = [
    ("(i32.div_u x C)", "(i32.wrap_i64 (i64.shr_u (i64.mul (i64.extend_i32_u x) M) S))", |d, m, power| {
        m < 1 << 32 && m * d >= power && (m * d - power) * ((1 << 32) - 1) < power
    }),
    ("(i32.div_u x C)", "(i32.wrap_i64 (i64.shr_u (i64.mul (i64.add (i64.extend_i32_u x) 1) M) S))", |d, m, power| {
        m < 1 << 32 && m * d < power && (power - m * d) << 32 <= power
    }),
    (
        "(i32.div_s x C)",
        "(i32.sub (i32.wrap_i64 (i64.shr_s (i64.mul (i64.extend_i32_s x) M) S)) (i32.shr_s x 31))",
        |d, m, power| d < 1 << 31 && m < 1 << 32 && m * d > power && (m * d - power) << 31 <= power,
    ),
];

/// The divisors that are checked: all up to `dense`, those near a power of two, as many at random, and their opposites.
fn divisors(bits: u32, dense: u64) -> BTreeSet<u64> {
    let mut random = Rng::with_seed(0);
    let near = (2..bits).flat_map(|place| [(1 << place) - 1, (1 << place) + 1]);
    let all = (0..=dense).chain(near).chain((0..dense).map(|_| random.u64(..) >> (64 - bits) >> random.u32(..bits)));
    all.flat_map(|divisor| [divisor, divisor.wrapping_neg() & mask(bits)]).collect()
}

/// `None` unless the rule has one of the [`FORMS`].
pub(super) fn check_rule(rule: &Rule) -> Option<Outcome> {
    let read = |text| pattern(&expression::parse(text).expect("a form is an expression"));
    let (bindings, is_exact) = FORMS.iter().find_map(|&(division, result, is_exact)| {
        let mut bindings = [None; MOST_NAMES];
        let is_alike = pattern(rule) == read(division) && bind(&read(result), &rule.result, &mut bindings);
        (is_alike && bindings[0] == Some(&rule.operands[0])).then_some((bindings, is_exact))
    })?;
    let mut count = 0;
    for divisor in divisors(32, 1 << 16).into_iter().filter(|&divisor| holds(&Concrete::PURE, rule, &[0, divisor]) != 0)
    {
        let value = |term: Option<&Term>| term?.evaluate(&|_| Some(divisor));
        let (factor, shift) = (value(bindings[1]), value(bindings[2]));
        if divisor == 0 || !factor.zip(shift).is_some_and(|(m, s)| is_exact(divisor.into(), m.into(), 1 << (s % 64))) {
            // The error is largest next to the last multiple.
            let multiples = [1u64 << 31, 1 << 32].map(|end| (end - 1) - (end - 1) % divisor.max(1));
            let near = multiples.into_iter().flat_map(|it| [it, it.wrapping_sub(1), it.wrapping_neg(), it + divisor]);
            let wrong =
                near.map(|x| vec![x & mask(32), divisor]).find(|names| fails(&Concrete::PURE, rule, names) != 0);
            return Some(
                wrong.map_or(Outcome::Open(format!("its side condition fails for {divisor}")), Outcome::Refuted),
            );
        }
        count += 1;
    }
    // A rule for a few constants of its own must not pass for want of any.
    Some(if count < 1000 {
        Outcome::Open("too few of the constants meet its condition".into())
    } else {
        Outcome::SideCondition(count)
    })
}

/// Compiles a division of 64 bits by each of many constants. The solver proves that the code is the formula for its
/// multiplier, and the side condition that the formula is the division.
pub(super) fn check_code(operation: &str, solver: &mut Solver, limit: Limit) -> Result<Standing> {
    let (is_signed, mut count) = (operation.ends_with('s'), 0);
    for divisor in divisors(64, 100) {
        let is_negative = is_signed && (divisor as i64) < 0;
        let magnitude = if is_negative { divisor.wrapping_neg() } else { divisor };
        if magnitude.count_ones() < 2 {
            continue;
        }
        let rule = expression::parse(&format!("(i64.{operation} x {divisor:#x})")).expect("it is an expression");
        let terms = Terms::default();
        let (int, x) = (terms.int(64), terms.variable(64));
        let code = native::evaluate(&terms, &native::compile(&Lowered::new(&rule))?, &[x]);
        let quotient =
            terms.high_factors().into_iter().find_map(|factor| quotient(&terms, x, magnitude, factor, is_signed));
        let Some(quotient) = quotient else {
            return Ok(Standing::Unproved(format!("the side condition fails for {divisor:#x}")));
        };
        let formula = match operation {
            "rem_s" | "rem_u" => int.sub(x, int.mul(quotient, int.number(magnitude))),
            _ => int.neg_if(int.number(is_negative.into()), quotient),
        };
        if !matches!(solver.refute(&terms, differ(&terms, code, (formula, int.number(0))), limit)?, Answer::Never) {
            return Ok(Standing::Unproved(format!("the code for {divisor:#x} is not the formula for its multiplier")));
        }
        count += 1;
    }
    Ok(Standing::SideCondition(count))
}

/// A formula for `x / divisor` with this multiplier, if there is one whose side condition holds.
fn quotient(terms: &Terms, x: domain::Term, divisor: u64, factor: u64, is_signed: bool) -> Option<domain::Term> {
    let (int, log) = (terms.int(64), divisor.ilog2());
    let (number, product) = (|bits: u32| int.number(bits.into()), u128::from(factor) * u128::from(divisor));
    let error = product.checked_sub(1 << (64 + log));
    if is_signed {
        // Read as signed, the multiplier is too small by 2^64.
        let floor = int.sar(int.add(int.mul_high_signed(x, int.number(factor)), x), number(log));
        let is_exact = factor >> 63 == 1 && error.is_some_and(|error| 0 < error && error <= 2 << log);
        return is_exact.then(|| int.sub(floor, int.sar(x, number(63))));
    }
    let high = int.mul_high(x, int.number(factor));
    if error.is_some_and(|error| error <= 1 << log) {
        return Some(int.shr(high, number(log)));
    }
    // `M` is the multiplier plus 2^64, and `S` is one more. This is `(high + x) >> 1` without an overflow, as `high <= x`.
    let error = product.checked_sub(((2 << log) - u128::from(divisor)) << 64)?;
    (error <= 2 << log).then(|| int.shr(int.add(int.shr(int.sub(x, high), number(1)), high), number(log)))
}
