//! Every rule that we wrote, tried on values at the edges of arithmetic. `superopt prove` proves all on integers.

use fastrand::Rng;
use patchpoint_optimizer::ir::Operation;
use patchpoint_optimizer::passes::rules::{self, Rule, Term};
use patchpoint_optimizer::wasm::{TrapCode, Type};

use crate::random::Choices;

#[test]
fn every_rule_keeps_values_and_traps() {
    for (number, line) in rules::lines(rules::WRITTEN.text) {
        for rule in rules::parse(line, &[]).unwrap_or_else(|fault| panic!("line {number}: {fault}")) {
            assert_eq!(try_out(&rule), Ok(()), "line {number}: {line}");
        }
    }
}

#[test]
fn every_shipped_rule_can_be_read() {
    #[cfg(feature = "native")]
    let selection = [patchpoint_optimizer::isa::x64::rules::SELECTION];
    #[cfg(not(feature = "native"))]
    let selection = [];
    for file in [rules::WRITTEN, rules::FOUND].into_iter().chain(selection) {
        for (number, line) in rules::lines(file.text) {
            assert_eq!(rules::parse(line, file.machine_ops).err(), None, "{}:{number}", file.path);
        }
    }
}

#[test]
fn a_wrong_rule_is_caught() {
    for line in ["(i32.div_s x 2) => (i32.shr_s x 1)", "(i32.div_s x -1) => (i32.sub 0 x)"] {
        assert!(try_out(&rules::parse(line, &[]).unwrap()[0]).is_err(), "{line}");
    }
}

#[test]
fn a_faulty_line_says_what_is_wrong() {
    for (line, fault) in [
        ("(i32.plus x 0) => x", "there is no operation `i32.plus`"),
        ("(i32.add x 0) => y", "`y` is not in the pattern"),
        ("(i32.add x) => x", "expected a term, found `)`"),
        ("(i32.add x 0) x", "expected `=>`, found `x`"),
        ("(i32.add x 0) => x x", "expected the end of the rule, found `x`"),
        ("(i64.eqz x) => x", "expected an i32, found an i64 before ``"),
    ] {
        assert_eq!(rules::parse(line, &[]).unwrap_err(), fault);
    }
}

fn try_out(rule: &Rule) -> Result<(), String> {
    let (mut random, mut applied) = (Rng::with_seed(1), 0);
    for _ in 0..20_000 {
        let names: Vec<u64> = rule.names.iter().map(|&ty| sample(&mut random, ty)).collect();
        if rule.condition.as_ref().is_some_and(|condition| evaluate(condition, &names).unwrap_or(0) == 0) {
            continue;
        }
        applied += 1;
        let [before, after] = [apply(rule.operation, &rule.operands, &names), evaluate(&rule.result, &names)]
            .map(|result| result.map(|bits| (!is_nan(rule.operation.result(), bits)).then_some(bits)));
        if before != after {
            return Err(format!("{names:x?} give {before:x?} and then {after:x?}"));
        }
    }
    if applied < 10 { Err("its condition hardly ever holds".into()) } else { Ok(()) }
}

fn sample(random: &mut Rng, ty: Type) -> u64 {
    match ty {
        Type::F32 if random.usize(..2) == 0 => random.u64(..) >> 55 << 23,
        Type::F64 if random.usize(..2) == 0 => random.u64(..) >> 52 << 52,
        Type::I32 | Type::F32 => random.integer() & 0xffff_ffff,
        _ => random.integer(),
    }
}

fn is_nan(ty: Type, bits: u64) -> bool {
    ty == Type::F32 && f32::from_bits(bits as u32).is_nan() || ty == Type::F64 && f64::from_bits(bits).is_nan()
}

fn evaluate(term: &Term, names: &[u64]) -> Result<u64, TrapCode> {
    match term {
        Term::Literal(_, bits) => Ok(*bits),
        Term::Name { index, .. } => Ok(names[*index]),
        Term::Apply(operation, operands) => apply(*operation, operands, names),
        Term::Machine(..) => panic!("only selection has machine instructions"),
    }
}

fn apply(operation: Operation, operands: &[Term], names: &[u64]) -> Result<u64, TrapCode> {
    operation.evaluate(evaluate(&operands[0], names)?, evaluate(&operands[operands.len() - 1], names)?)
}
