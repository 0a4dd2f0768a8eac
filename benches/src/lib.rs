//! The modules that the benchmarks load, compile and run. Each exports `run`, from an `i32` to an `i32`.

use patchpoint::{Engine, Instance, Module, Store};

/// A small program that does one kind of work.
pub struct Kernel {
    /// What the benchmark is called.
    pub name: &'static str,
    /// The module, as text.
    pub text: &'static str,
    /// The argument, chosen so that tier 0 takes some milliseconds.
    pub size: i32,
    /// The result for that argument.
    pub answer: i32,
}

/// Calls, memory, floats, dispatch and exceptions.
pub const KERNELS: [Kernel; 5] = [
    Kernel { name: "fibonacci", text: include_str!("../modules/fibonacci.wat"), size: 25, answer: 75_025 },
    Kernel { name: "sort", text: include_str!("../modules/sort.wat"), size: 10_000, answer: -1_577_076 },
    Kernel { name: "mandelbrot", text: include_str!("../modules/mandelbrot.wat"), size: 100, answer: 204_056 },
    Kernel { name: "machine", text: include_str!("../modules/machine.wat"), size: 50_000, answer: -1_728_429_617 },
    Kernel { name: "exceptions", text: include_str!("../modules/exceptions.wat"), size: 10_000, answer: 12_542_500 },
];

/// Instantiates `module` in a new store and calls its `run`.
pub fn run(engine: &Engine, module: &Module, argument: i32) -> i32 {
    let mut store = Store::new(engine, ());
    let instance = Instance::new(&mut store, module, &[]).unwrap();
    instance.get_typed_func::<i32, i32>(&mut store, "run").unwrap().call(&mut store, argument).unwrap()
}

/// A binary module of `functions` functions, each a loop of `steps` steps with branches, loads, stores and reused
/// locals. `run` calls each function once if its argument is not zero, and otherwise none.
pub fn generated_module(functions: usize, steps: usize) -> Vec<u8> {
    let bodies: String = (0..functions).map(|function| generated_function(function, steps)).collect();
    let calls: String = (0..functions).map(|function| format!("(call {function})")).collect();
    let text = format!(
        r#"(module (memory 1) {bodies}
            (func (export "run") (param i32) (result i32)
              (br_if 0 (local.get 0) (i32.eqz (local.get 0)))
              {calls}))"#
    );
    binary(&text)
}

/// A module in the text format, encoded.
pub fn binary(text: &str) -> Vec<u8> {
    let buffer = wast::parser::ParseBuffer::new(text).unwrap();
    wast::parser::parse::<wast::Wat>(&buffer).unwrap().encode().unwrap()
}

fn generated_function(function: usize, steps: usize) -> String {
    const LOCALS: usize = 12;
    let step = |step: usize| {
        let [target, left, right] = [5, 7, 11].map(|stride| (function + step * stride + stride) % LOCALS);
        let address = format!("(i32.and (local.get {left}) (i32.const 0xff0))");
        match (function + step) % 4 {
            0 => format!(
                "(local.set {target} (i32.add (i32.mul (local.get {left}) (i32.const {step})) (local.get {right})))"
            ),
            1 => format!("(local.set {target} (i32.xor (i32.load offset=4 {address}) (local.get {right})))"),
            2 => format!("(i32.store offset=8 {address} (i32.sub (local.get {right}) (local.get {target})))"),
            _ => format!(
                "(if (i32.lt_u (local.get {left}) (local.get {right}))
                   (then (local.set {target} (local.get {left})))
                   (else (local.set {right} (i32.rotl (local.get {target}) (i32.const 3)))))"
            ),
        }
    };
    let (locals, steps) = ("i32 ".repeat(LOCALS - 1), (0..steps).map(step).collect::<String>());
    format!(
        "(func (param i32) (result i32) (local {locals}) (local $turn i32)
           (loop {steps} (br_if 0 (i32.lt_u (local.tee $turn (i32.add (local.get $turn) (i32.const 1))) (i32.const 2))))
           (local.get 0))"
    )
}
