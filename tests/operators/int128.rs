//! Wide arithmetic in seeded random chains, as bignum code has it, against Rust's `u128`.
//!
//! Operands repeat, are constant, or are halves of earlier results, and more values are live than there are registers.

use std::fmt::Write;

use patchpoint::{Instance, Module, Store, Val};
use patchpoint_tests::Mode;

const LOCALS: usize = 18;
const EDGES: [u64; 8] = [0, 0, 1, 8, 1 << 31, 1 << 63, u64::MAX - 1, u64::MAX];

/// A function of its locals that gives some of them, its arguments, and what it has to give for those.
fn chain(random: &mut fastrand::Rng) -> (String, Vec<u64>, Vec<u64>) {
    let number = |random: &mut fastrand::Rng| if random.bool() { random.u64(..) } else { EDGES[random.usize(..8)] };
    let count = random.usize(2..=LOCALS);
    let arguments: Vec<u64> = (0..count).map(|_| number(random)).collect();
    let (mut locals, mut body) = (arguments.clone(), String::new());
    for _ in 0..random.usize(1..30) {
        let name = ["add128", "sub128", "mul_wide_s", "mul_wide_u"][random.usize(..4)];
        let mut operand = || match (random.usize(..count), number(random)) {
            (_, bits) if random.u8(..4) == 0 => write!(body, "i64.const {bits} ").map(|()| bits).unwrap(),
            (local, _) => write!(body, "local.get {local} ").map(|()| locals[local]).unwrap(),
        };
        let mut pair = || u128::from(operand()) | u128::from(operand()) << 64;
        let result = match name {
            "add128" => pair().wrapping_add(pair()),
            "sub128" => pair().wrapping_sub(pair()),
            "mul_wide_s" => (i128::from(operand() as i64) * i128::from(operand() as i64)) as u128,
            _ => u128::from(operand()) * u128::from(operand()),
        };
        write!(body, "i64.{name} ").unwrap();
        for half in [(result >> 64) as u64, result as u64] {
            let local = random.usize(..count);
            locals[local] = half;
            write!(body, "local.set {local} ").unwrap();
        }
    }
    locals.truncate(random.usize(1..=count));
    (0..locals.len()).for_each(|local| write!(body, "local.get {local} ").unwrap());
    (format!("(param {}) (result {}) {body}", "i64 ".repeat(count), "i64 ".repeat(locals.len())), arguments, locals)
}

#[test]
fn chains_of_wide_operations_agree_with_u128() {
    let mut random = fastrand::Rng::with_seed(128);
    let chains: Vec<_> = (0..300).map(|_| chain(&mut random)).collect();
    let functions = chains.iter().enumerate().map(|(index, (text, ..))| format!(r#"(func (export "{index}") {text})"#));
    let text: String = functions.collect();
    for mode in Mode::main() {
        let mut store = Store::new(&mode.engine(), ());
        let module = Module::new(store.engine(), &text).unwrap();
        let instance = Instance::new(&mut store, &module, &[]).unwrap();
        for (index, (text, arguments, expected)) in chains.iter().enumerate() {
            let arguments: Vec<Val> = arguments.iter().map(|&bits| Val::I64(bits as i64)).collect();
            let mut results = vec![Val::I64(0); expected.len()];
            let function = instance.get_func(&mut store, &index.to_string()).unwrap();
            function.call(&mut store, &arguments, &mut results).unwrap();
            let results: Vec<u64> = results.iter().map(|result| result.i64().unwrap() as u64).collect();
            assert_eq!(&results, expected, "{mode}: {text}");
        }
    }
}
