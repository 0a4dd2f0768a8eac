//! Random modules that are dense in what the passes look for. Few locals, addresses and constants, so that they meet.

use fastrand::Rng;

use crate::random::Choices;

/// Each function takes two `i32`s and an `i64`, gives an `i32`, and calls only earlier ones. Every cycle passes
/// `$turn`, which traps when the turns are used up.
pub fn module(seed: u64) -> String {
    let mut generator = Generator { random: Rng::with_seed(seed), functions: 0, labels: 0, earlier: Vec::new() };
    let mut text = "(memory 1) (tag $tag (param i32)) (global $turns (mut i32) (i32.const 0))
        (global $g0 (mut i32) (i32.const 0)) (global $g1 (mut i32) (i32.const 0))
        (func $pair (param i32) (result i32 i32) (i32.load8_u (i32.const 9)) (local.get 0))"
        .to_string();
    for depth in [0, 1, 2, 4] {
        let body = generator.statements(depth) + &generator.statements(depth) + &generator.value("i32", 2);
        let locals = "(param $i32_0 i32) (param $i32_1 i32) (param $i64_0 i64) (result i32)
            (local $i32_2 i32) (local $i32_3 i32) (local $i64_1 i64) (local $i64_2 i64) (local $i64_3 i64)";
        text += &format!("\n(func $f{} {locals}\n{body})", generator.functions);
        generator.functions += 1;
    }
    text
}

const TURN: &str = "(global.set $turns (i32.add (global.get $turns) (i32.const 1)))
    (if (i32.gt_u (global.get $turns) (i32.const 60)) (then unreachable))";

struct Generator {
    random: Rng,
    functions: usize,
    /// How many labels are open.
    labels: usize,
    /// Expressions that may be repeated, with their types.
    earlier: Vec<(&'static str, String)>,
}

impl Generator {
    fn statements(&mut self, depth: u32) -> String {
        (0..1 + self.random.usize(..4)).map(|_| self.statement(depth) + "\n").collect()
    }

    fn nested(&mut self, labels: usize, depth: u32) -> String {
        self.labels += labels;
        let body = self.statements(depth - 1);
        self.labels -= labels;
        body
    }

    fn statement(&mut self, depth: u32) -> String {
        let ty = self.random.pick(&["i32", "i32", "i64"]);
        let (local, label) = (self.local(ty), self.random.usize(..self.labels.max(1)));
        match self.random.usize(..if depth == 0 { 13 } else { 22 }) {
            0..3 => format!("(local.set {local} {})", self.value(ty, 3)),
            3..6 => format!("(local.set {local} {})", self.value(ty, 0)),
            6 | 7 => {
                let store = self.random.pick(&["store", "store", "store8", "store16"]);
                format!("({ty}.{store} {} {})", self.address(), self.value(ty, 2))
            }
            8 => format!("(global.set $g{} {})", self.random.usize(..2), self.value("i32", 1)),
            9 | 10 if self.labels > 0 => format!("(br_if {label} {})", self.condition()),
            11 if self.labels > 0 => {
                format!("(if {} (then (local.set {local} {}) (br {})))", self.condition(), self.value(ty, 0), label + 1)
            }
            9..=12 => match self.random.usize(..6) {
                0 => format!("(if {} (then (throw $tag {})))", self.condition(), self.value("i32", 1)),
                1 => format!("(if {} (then (return {})))", self.condition(), self.value("i32", 1)),
                2 => format!("(call $pair {}) (local.set $i32_2) (local.set $i32_0)", self.value("i32", 1)),
                _ => format!("(local.set {} {})", self.local("i32"), self.call()),
            },
            13 | 14 => format!("(block {})", self.nested(1, depth)),
            15 | 16 => {
                format!("(if {} (then {}) (else {}))", self.condition(), self.nested(1, depth), self.nested(1, depth))
            }
            17 => format!("(loop {TURN} {} (br_if 0 {}))", self.nested(1, depth), self.condition()),
            18 => {
                let (step, body) = ("(local.tee $i32_3 (i32.add (local.get $i32_3) (i32.const 1)))", self.statement(0));
                // With the turn last, the loop can start with a load. Nothing in `body` branches to it.
                format!(
                    "(loop (local.set {local} {}) {TURN} (br_if 0 (i32.and {step} (i32.const 3)))) {body}",
                    self.value(ty, 3)
                )
            }
            19 => format!("(block (try_table (catch_all 0) {} (drop {})))", self.nested(2, depth), self.call()),
            20 => {
                let body =
                    format!("(drop {}) (local.set {local} {}) (drop {})", self.call(), self.value(ty, 1), self.call());
                format!("(local.set $i32_1 (block (result i32) (try_table (catch $tag 0) {body}) (i32.const 5)))")
            }
            _ => self.state_machine(depth),
        }
    }

    /// A loop around a `br_table`, as Go emits it.
    fn state_machine(&mut self, depth: u32) -> String {
        let selector = self.local("i32");
        let mut text = format!("(block (br_table 0 1 2 1 (local.get {selector})))");
        for arm in (0..3).rev() {
            let (condition, next) = (self.condition(), self.random.usize(..5));
            let jump =
                format!("(if {condition} (then {TURN} (local.set {selector} (i32.const {next})) (br {})))", arm + 1);
            // The statements must not reach the loop without a turn.
            let open = std::mem::take(&mut self.labels);
            text = format!(
                "({} {text} (block {}) {jump})",
                if arm == 0 { "loop" } else { "block" },
                self.nested(1, depth)
            );
            self.labels = open;
        }
        text
    }

    fn local(&mut self, ty: &str) -> String {
        format!("${ty}_{}", self.random.usize(..4))
    }

    fn call(&mut self) -> String {
        if self.functions == 0 {
            return self.value("i32", 1);
        }
        let callee = self.random.usize(..self.functions);
        format!("(call $f{callee} {} {} {})", self.value("i32", 0), self.value("i32", 1), self.value("i64", 0))
    }

    fn address(&mut self) -> String {
        let base = match self.random.usize(..16) {
            0 => self.value("i32", 1),
            1..6 => format!("(i32.const {})", self.random.pick(&[0, 4, 8])),
            6..9 => format!(
                "(i32.add (i32.and (local.get $i32_0) (i32.const 7)) (i32.const {}))",
                self.random.pick(&[2, 4, 4, 8, 8, -1])
            ),
            _ => format!("(i32.and (local.get $i32_{}) (i32.const 12))", self.random.usize(..2)),
        };
        format!("offset={} {base}", self.random.pick(&[0, 0, 1, 4, 8]))
    }

    fn condition(&mut self) -> String {
        if self.random.usize(..3) == 0 { self.value("i32", 1) } else { self.test(1) }
    }

    fn test(&mut self, depth: u32) -> String {
        let ty = self.random.pick(&["i32", "i32", "i64"]);
        match self
            .random
            .pick(&["eqz", "eqz", "eq", "ne", "lt_s", "lt_u", "gt_s", "gt_u", "le_s", "le_u", "ge_s", "ge_u"])
        {
            "eqz" => format!("({ty}.eqz {})", self.value(ty, depth)),
            test => format!("({ty}.{test} {} {})", self.value(ty, depth), self.value(ty, 0)),
        }
    }

    fn value(&mut self, ty: &'static str, depth: u32) -> String {
        let is_narrow = ty == "i32";
        let text = match self.random.usize(..if depth == 0 { 5 } else { 20 }) {
            0..3 => return format!("(local.get {})", self.local(ty)),
            3 | 4 if is_narrow => return format!("(i32.const {})", self.random.integer() as i32),
            3 | 4 => return format!("(i64.const {})", self.random.integer() as i64),
            5..7 => match self.earlier.iter().rev().skip(self.random.usize(..4)).find(|(known, _)| *known == ty) {
                Some((_, text)) => return text.clone(),
                None => self.value(ty, depth),
            },
            7..12 => {
                let op =
                    self.random.pick(&["add", "add", "sub", "mul", "and", "and", "or", "xor", "shl", "shr_u", "shr_s"]);
                let right_depth = self.random.pick(&[0, depth - 1]);
                format!("({ty}.{op} {} {})", self.value(ty, depth - 1), self.value(ty, right_depth))
            }
            12 => {
                let op = self.random.pick(&["div_s", "div_u", "rem_s", "rem_u"]);
                let divisor = format!("({ty}.const {})", self.random.pick(&[1, -1, 2, 3, 7, 8, 10, -6, 641]));
                let divisor = if self.random.usize(..8) == 0 { self.value(ty, 0) } else { divisor };
                format!("({ty}.{op} {} {divisor})", self.value(ty, depth - 1))
            }
            13 | 14 => format!(
                "({ty}.{} {})",
                self.random.pick(&["load", "load", "load8_u", "load8_s", "load16_u"]),
                self.address()
            ),
            15 => format!(
                "({ty}.{} {})",
                self.random.pick(&["extend8_s", "extend16_s", "clz"]),
                self.value(ty, depth - 1)
            ),
            16 => format!("(select {} {} {})", self.value(ty, depth - 1), self.value(ty, 0), self.test(depth - 1)),
            17 => format!("(local.tee {} {})", self.local(ty), self.value(ty, depth - 1)),
            _ if !is_narrow => {
                format!("(i64.extend_i32_{} {})", self.random.pick(&["s", "u"]), self.value("i32", depth - 1))
            }
            _ => match self.random.usize(..3) {
                0 => format!("(i32.wrap_i64 {})", self.value("i64", depth - 1)),
                1 => format!("(global.get $g{})", self.random.usize(..2)),
                _ => self.test(depth - 1),
            },
        };
        if text.len() < 200 {
            self.earlier.push((ty, text.clone()));
        }
        text
    }
}
