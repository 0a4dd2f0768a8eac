//! Random functions, dense in what back ends fuse and in register pressure, do in every tier what they do in tier 0.

use fastrand::Rng;
use patchpoint::{Instance, Module, Store, Tier, Trap, Val};
use patchpoint_tests::Mode;

use crate::catalog::{Operator, operators, samples};

/// Set this to try more programs.
const ROUNDS: &str = "PATCHPOINT_ROUNDS";

const TYPES: [&str; 4] = ["i32", "i64", "f32", "f64"];

/// Locals of each type, which are numbered by turns.
const LOCALS: usize = 8;

#[test]
fn every_tier_agrees_with_tier_0() {
    let modes = [Mode::baseline(), Mode::only(Tier::Bytecode), Mode::only(Mode::top_tier()), Mode::tier_up_after(3)];
    for seed in 0..std::env::var(ROUNDS).map_or(150, |rounds| rounds.parse().unwrap()) {
        let text = Generator { random: Rng::with_seed(seed), operators: operators(), counters: 0, labels: 0 }.module();
        let expected = run(&Mode::only(Tier::Stack), &text);
        for mode in &modes {
            assert_eq!(run(mode, &text), expected, "seed {seed} with {:?}:\n{text}", mode.flags());
        }
    }
}

/// For each of a few calls, its trap, and a hash of the memory that it leaves.
fn run(mode: &Mode, text: &str) -> Vec<(Option<Trap>, Option<i64>)> {
    let engine = mode.engine();
    let mut store = Store::new(&engine, ());
    let instance = Instance::new(&mut store, &Module::new(&engine, text).unwrap(), &[]).unwrap();
    let [main, hash] = ["main", "hash"].map(|name| instance.get_func(&mut store, name).unwrap());
    let call = |_| {
        let outcome = main.call(&mut store, &[], &mut []);
        let mut result = [Val::I64(0)];
        hash.call(&mut store, &[], &mut result).unwrap();
        (outcome.err().map(|error| *error.downcast_ref::<Trap>().unwrap()), result[0].i64())
    };
    (0..6).map(call).collect()
}

struct Generator {
    random: Rng,
    operators: Vec<Operator>,
    counters: usize,
    /// How many blocks are open that a branch may leave.
    labels: usize,
}

impl Generator {
    fn module(&mut self) -> String {
        let locals = (0..4 * LOCALS).map(|local| (local, TYPES[local % 4]));
        let loads: String = locals
            .clone()
            .map(|(local, ty)| format!("(local.set {local} ({ty}.load (i32.const {})))", 7 * local))
            .collect();
        let body = self.statements(3);
        let stores: String = locals
            .map(|(local, ty)| {
                format!("({ty}.store (i32.const {}) {})", 8 * local, tamed(ty, &format!("(local.get {local})")))
            })
            .collect();
        let data: String =
            (0..600).map(|_| format!("\\{:02x}", [0, 255, self.below(256), self.below(256)][self.below(4)])).collect();
        let (types, counters) = ("i32 i64 f32 f64 ".repeat(LOCALS), "i32 ".repeat(self.counters));
        format!(
            r#"(module (memory 1) (data (i32.const 0) "{data}") (tag $odd) (table funcref (elem $mix))
            (global $i32 (mut i32) (i32.const 1)) (global $i64 (mut i64) (i64.const 2))
            (global $f32 (mut f32) (f32.const 3)) (global $f64 (mut f64) (f64.const 4))
            (func $mix (param i32 i64 f32 f64 i32 i32 i32 i32 i32) (result i32)
              (global.set $f64 (local.get 3)) (global.set $f32 (local.get 2))
              (global.set $i64 (i64.add (local.get 1) (i64.extend_i32_u (local.get 8))))
              (i32.sub (i32.xor (local.get 0) (local.get 5)) (i32.mul (local.get 6) (i32.sub (local.get 4) (local.get 7)))))
            (func $throw_if_odd (param i32) (if (i32.and (local.get 0) (i32.const 1)) (then (throw $odd))))
            (func (export "hash") (result i64) (local $at i32) (local $hash i64)
              (loop (local.set $hash (i64.add (i64.mul (local.get $hash) (i64.const 31)) (i64.load (local.get $at))))
                (br_if 0 (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 8))) (i32.const 1024))))
              (i64.add (local.get $hash) (i64.load (i32.const 65528))))
            (func (export "main") (local {types} {counters}) {loads} {body} {stores}))"#
        )
    }

    fn below(&mut self, bound: usize) -> usize {
        self.random.usize(..bound)
    }

    fn pick<'a>(&mut self, words: &'a str) -> &'a str {
        let words: Vec<&str> = words.split(' ').collect();
        words[self.below(words.len())]
    }

    fn statements(&mut self, depth: usize) -> String {
        (0..2 + self.below(5)).map(|_| self.statement(depth) + "\n").collect()
    }

    fn statement(&mut self, depth: usize) -> String {
        let ty = self.pick("i32 i32 i32 i64 i64 f32 f64");
        match self.below(if depth == 0 { 10 } else { 17 }) {
            0..4 => format!("(local.set {} {})", self.local(ty), self.value(ty, 3)),
            4 => format!("(global.set ${ty} {})", self.value(ty, 2)),
            5 | 6 => format!("({ty}.store{} {} {})", self.width(ty), self.address(), tamed(ty, &self.value(ty, 2))),
            7 => {
                let ty = self.pick("i32 i64");
                let (width, op, address) = (self.width(ty), self.pick("add sub and or xor"), self.local("i32"));
                let sign = if width.is_empty() { "" } else { self.pick("_s _u") };
                let mut sides = [format!("({ty}.load{width}{sign} (local.get {address}))"), self.value(ty, 1)];
                sides.rotate_left(self.below(2));
                let store = format!("({ty}.store{width} (local.get {address}) ({ty}.{op} {}))", sides.concat());
                format!("(local.set {address} {}) {store}", self.address())
            }
            8 => {
                let length = [self.below(20), self.below(140)][self.below(2)];
                match self.below(2) {
                    0 => format!("(memory.copy {} {} (i32.const {length}))", self.address(), self.address()),
                    _ => format!(
                        "(memory.fill {} (i32.const {}) (i32.const {length}))",
                        self.address(),
                        self.below(3) * 130
                    ),
                }
            }
            9 if self.labels == 0 => String::new(),
            9 => format!("(br_if $label{} {})", self.below(self.labels), self.value("i32", 2)),
            10 | 11 => format!(
                "(if {} (then {}) (else {}))",
                self.value("i32", 3),
                self.statements(depth - 1),
                self.statements(depth - 1)
            ),
            12 => self.block(|this| this.statements(depth - 1)),
            13 => self.block(|this| {
                let (label, before) = (this.labels - 1, this.statements(depth - 1));
                let (thrown, after) = (this.value("i32", 1), this.statement(0));
                format!("(try_table (catch_all $label{label}) {before} (call $throw_if_odd {thrown}) {after})")
            }),
            14 => self.block(|this| {
                let inner = this.block(|this| {
                    let labels = this.labels;
                    let arms: String =
                        (0..1 + this.below(20)).map(|_| format!("$label{} ", this.below(labels))).collect();
                    format!("(br_table {arms} (i32.and {} (i32.const 15)))", this.value("i32", 1))
                });
                inner + &this.statements(depth - 1)
            }),
            _ => {
                let counter = 4 * LOCALS + self.counters;
                self.counters += 1;
                let (body, kept) = (self.statements(depth - 1), self.local("i32"));
                let again = format!(
                    "(i32.lt_u (local.tee {counter} (i32.add (local.get {counter}) (i32.const 2))) (i32.const 9))"
                );
                format!(
                    "(local.set {counter} (i32.const 0)) (loop (local.set {kept} (local.get {counter})) {body} (br_if 0 {again}))"
                )
            }
        }
    }

    fn block(&mut self, body: impl FnOnce(&mut Self) -> String) -> String {
        self.labels += 1;
        let body = body(self);
        self.labels -= 1;
        format!("(block $label{} {body})", self.labels)
    }

    fn local(&mut self, ty: &str) -> usize {
        4 * self.below(LOCALS) + TYPES.iter().position(|&other| other == ty).unwrap()
    }

    fn width(&mut self, ty: &str) -> &'static str {
        match ty {
            "i32" => self.pick("8 16  "),
            "i64" => self.pick("8 16 32  "),
            _ => "",
        }
    }

    /// Nearly always in bounds.
    fn address(&mut self) -> String {
        let small = format!("(i32.and {} (i32.const 63))", self.value("i32", 1));
        match self.below(150) {
            0 => format!("(i32.add {small} (i32.const 65480))"),
            1 => format!("(i32.add {small} (i32.const -4))"),
            2..30 => format!("(i32.const {})", self.below(500)),
            30..70 => format!("(i32.add (i32.shl {small} (i32.const {})) (i32.const 9))", self.below(4)),
            _ => small,
        }
    }

    fn constant(&mut self, ty: &str) -> String {
        let mut samples = samples(ty);
        samples.swap_remove(self.below(samples.len())).1
    }

    fn value(&mut self, ty: &str, depth: usize) -> String {
        match self.below(if depth == 0 { 6 } else { 30 }) {
            0..4 => format!("(local.get {})", self.local(ty)),
            4 | 5 => self.constant(ty),
            6 => format!("(global.get ${ty})"),
            7..11 => {
                let width = self.width(ty);
                let sign = if width.is_empty() { "" } else { self.pick("_s _u") };
                format!("({ty}.load{width}{sign} offset={} {})", self.below(3), self.address())
            }
            11 | 12 => {
                format!("(select {} {} {})", self.value(ty, depth - 1), self.value(ty, 0), self.value("i32", depth - 1))
            }
            13 => format!("(local.tee {} {})", self.local(ty), self.value(ty, depth - 1)),
            14 if ty == "i32" => {
                let params = "i32 i64 f32 f64 i32 i32 i32 i32 i32";
                let args: String = params.split(' ').map(|ty| self.value(ty, 0)).collect();
                match self.below(2) {
                    0 => format!("(call $mix {args})"),
                    _ => format!("(call_indirect (param {params}) (result i32) {args} (i32.const 0))"),
                }
            }
            15 if ty == "i32" => format!("(i32.wrap_i64 {})", self.value("i64", depth)),
            15 if ty == "i64" => format!("(i64.extend_i32_u {})", self.value("i32", depth)),
            16..22 if ty.starts_with('i') => {
                let op = self.pick("add add add and and shl xor sub");
                format!("({ty}.{op} {} {})", self.value(ty, depth - 1), self.value(ty, depth - 1))
            }
            _ => self.operation(ty, depth - 1),
        }
    }

    fn operation(&mut self, ty: &str, depth: usize) -> String {
        loop {
            let index = self.below(self.operators.len());
            let Operator { ref name, operand, is_binary, result } = self.operators[index];
            let name = name.clone();
            // A trap ends the call, and so hides the rest.
            if result != ty || name.contains("trunc_f") && self.below(30) > 0 {
                continue;
            }
            let mut operands =
                [self.value(operand, depth), if is_binary { self.value(operand, depth) } else { String::new() }];
            if name.contains("reinterpret") || name.contains("copysign") {
                operands = operands.map(|value| if value.is_empty() { value } else { tamed(operand, &value) });
            }
            if (name.contains("div_") || name.contains("rem_")) && self.below(30) > 0 {
                operands[1] = format!("({ty}.or {} ({ty}.const 2))", operands[1]);
            }
            return format!("({name} {})", operands.concat());
        }
    }
}

/// The same value, but 0 for a NaN, whose bits may differ between tiers.
fn tamed(ty: &str, value: &str) -> String {
    let Some(local) = ["f32", "f64"].iter().position(|&float| float == ty).map(|index| index + 2) else {
        return value.into();
    };
    format!("(select (local.tee {local} {value}) ({ty}.const 0) ({ty}.eq (local.get {local}) (local.get {local})))")
}
