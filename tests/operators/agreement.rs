//! However an operator is folded, rewritten or fused, it gives what tier 0 gives for two variables. That form in turn
//! is held to the specification by its scripts.

use patchpoint::{Engine, Instance, Module, Store, Tier, Trap, Val};
use patchpoint_tests::Mode;

use crate::catalog::{Operator, operators, samples};

#[test]
fn in_tier_0() {
    check_all(&Mode::only(Tier::Stack));
}

#[test]
fn in_baseline_code() {
    check_all(&Mode::baseline());
}

#[test]
fn in_tier_1() {
    check_all(&Mode::only(Tier::Bytecode));
}

#[test]
fn in_tier_2() {
    check_all(&Mode::only(Tier::Native));
}

fn check_all(mode: &Mode) {
    let (reference, engine) = (Mode::only(Tier::Stack).engine(), mode.engine());
    for operator in operators() {
        for usage in USAGES.iter().take(if operator.result == "i32" { USAGES.len() } else { 1 }) {
            check(&reference, &engine, &operator, usage);
        }
    }
}

/// What is done with the result, which stands at the `@`. Only an `i32` can be a condition.
const USAGES: [&str; 4] = [
    "@",
    "(if (result i32) @ (then (i32.const 11)) (else (i32.const 22)))",
    "(block (br_if 0 (i32.eqz @)) (return (i32.const 11))) (i32.const 22)",
    "(select (i32.const 11) (i32.const 22) @)",
];

fn check(reference: &Engine, engine: &Engine, operator: &Operator, usage: &str) {
    let samples = samples(operator.operand);
    let rights = if operator.is_binary { &samples[..] } else { &samples[..1] };
    let body = |left: &str, right: &str| {
        usage.replace('@', &format!("({} {left} {})", operator.name, if operator.is_binary { right } else { "" }))
    };
    let (first, second) = ("(local.get 0)", "(local.get 1)");

    // Each case is a function's body, and the pairs of arguments on which its constants are right.
    let every_pair = samples.iter().flat_map(|left| rights.iter().map(move |right| [&left.0, &right.0]));
    let mut cases = vec![(body(first, second), every_pair.collect::<Vec<_>>())];
    if operator.is_binary {
        cases.push((body(first, first), samples.iter().map(|(value, _)| [value, value]).collect()));
    }
    for (value, constant) in &samples {
        cases.push((body(constant, second), rights.iter().map(|(right, _)| [value, right]).collect()));
        if !operator.is_binary {
            continue;
        }
        cases.push((body(first, constant), samples.iter().map(|(left, _)| [left, value]).collect()));
        if usage == USAGES[0] {
            cases.extend(samples.iter().map(|(right, text)| (body(constant, text), vec![[value, right]])));
        }
    }

    let mut expected = Functions::new(reference, operator, cases[..1].iter().map(|(body, _)| body));
    let mut actual = Functions::new(engine, operator, cases.iter().map(|(body, _)| body));
    for (index, (body, pairs)) in cases.iter().enumerate() {
        for &pair in pairs {
            assert_eq!(actual.call(index, pair), expected.call(0, pair), "{body} on {pair:?}");
        }
    }
}

struct Functions {
    store: Store<()>,
    instance: Instance,
}

impl Functions {
    fn new<'a>(engine: &Engine, operator: &Operator, bodies: impl Iterator<Item = &'a String>) -> Self {
        let Operator { operand, result, .. } = operator;
        let function = |(index, body)| {
            format!(r#"(func (export "{index}") (param {operand} {operand}) (result {result}) {body})"#)
        };
        let module = Module::new(engine, format!("(module {})", bodies.enumerate().map(function).collect::<String>()));
        let mut store = Store::new(engine, ());
        let instance = Instance::new(&mut store, &module.unwrap(), &[]).unwrap();
        Self { store, instance }
    }

    /// The result's bits, or none for a NaN, in whose payload tiers may differ.
    fn call(&mut self, index: usize, arguments: [&Val; 2]) -> Result<Option<u64>, Trap> {
        let function = self.instance.get_func(&mut self.store, &index.to_string()).unwrap();
        let mut results = [Val::I32(0)];
        let outcome = function.call(&mut self.store, &arguments.map(Val::clone), &mut results);
        outcome.map_err(|error| *error.downcast_ref::<Trap>().unwrap())?;
        Ok(match results[0] {
            Val::I32(value) => Some(value as u64),
            Val::I64(value) => Some(value as u64),
            Val::F32(bits) => (!f32::from_bits(bits).is_nan()).then_some(bits.into()),
            Val::F64(bits) => (!f64::from_bits(bits).is_nan()).then_some(bits),
            _ => unreachable!("every operator gives a number"),
        })
    }
}
