//! Assignments, stores and control flow.

use patchpoint_optimizer::wasm::{BinaryOp, StoreOp, Type, spelling};

use super::expressions::binary;
use super::{Writer, bits, canonical, is_float};

/// Spends some fuel, and tells whether any is left.
fn spend(fuel: usize) -> String {
    format!(
        "(block (result i32) (global.set $fuel (i32.sub (global.get $fuel) (i32.const {fuel}))) \
         (i32.gt_s (global.get $fuel) (i32.const 0)))"
    )
}

impl Writer<'_> {
    pub(super) fn statements(&mut self, depth: usize, most: usize) -> String {
        (0..=self.below(most)).map(|_| self.statement(depth) + "\n").collect()
    }

    pub(super) fn statement(&mut self, depth: usize) -> String {
        match self.below(if depth == 0 { 1 } else { 24 }) {
            0..8 => self.simple_statement(),
            8 | 9 => self.backup(depth),
            10..13 => self.any_loop(depth),
            13..16 if self.features.handlers => self.handler(depth),
            20 => format!("(if {} (then {}))", spend(15), self.search()),
            21..24 => self.neighbours(),
            16 => {
                let label = self.label();
                format!("(block $l{label} {})", self.within(label, depth))
            }
            _ => {
                let (label, condition) = (self.label(), self.condition());
                let [then, otherwise] = [(); 2].map(|()| self.within(label, depth));
                format!("(if $l{label} {condition} (then {then}) (else {otherwise}))")
            }
        }
    }

    fn simple_statement(&mut self) -> String {
        let ty = self.ty();
        if self.features.shadow_frames && self.one_in(3) {
            return self.frame_statement(ty, 2);
        }
        match (self.below(19), self.local(ty), self.pick(self.labels.clone())) {
            (0..=4, Some(local), _) => format!("(local.set {local} {})", self.expression(ty, 3)),
            (5, Some(local), _) => format!("(local.set {local} {})", self.expression(ty, 0)),
            (6, Some(_), _) => self.rotation(ty),
            (7, _, Some(outer)) => format!("(br_if $l{outer} {})", self.condition()),
            (8, ..) if !is_float(ty) => format!("(global.set ${ty} {})", self.expression(ty, 2)),
            (9, ..) if self.features.handlers && (!self.labels.is_empty() || self.one_in(3)) => self.throw(),
            (10, ..) => match self.below(8) {
                0 => "(drop (memory.grow (i32.const 1)))".into(),
                1 | 2 => self.recursion(),
                3 if self.one_in(20) => "(data.drop $passive)".into(),
                // The segment has 40 bytes, so some of these just run over its end.
                3 => {
                    let (to, from, length) = (self.address(), self.masked(7), self.below(36));
                    let is_far = self.features.far_memories && self.one_in(3);
                    let (memory, to) =
                        if is_far { ("$far", format!("(i64.extend_i32_u {to})")) } else { ("$near", to) };
                    format!("(memory.init {memory} $passive {to} {from} (i32.const {length}))")
                }
                choice => {
                    let length =
                        if self.one_in(3) { self.masked(63) } else { format!("(i32.const {})", self.below(70)) };
                    let (to, from) = (self.address(), self.address());
                    let wide = |operand: &str| format!("(i64.extend_i32_u {operand})");
                    let far_length =
                        if length.starts_with("(i32.const") { length.replace("i32", "i64") } else { wide(&length) };
                    match (choice % 2, if self.features.far_memories { self.below(4) } else { 0 }) {
                        (0, 0) => format!("(memory.copy {to} {from} {length})"),
                        (0, 1) => format!("(memory.copy $far $far {} {} {far_length})", wide(&to), wide(&from)),
                        (0, 2) => format!("(memory.copy $far $near {} {from} {length})", wide(&to)),
                        (0, _) => format!("(memory.copy $near $far {to} {} {length})", wide(&from)),
                        (_, 0 | 1) => format!("(memory.fill {to} {from} {length})"),
                        _ => format!("(memory.fill $far {} {from} {far_length})", wide(&to)),
                    }
                }
            },
            (11..=13, ..) if self.features.objects => self.object_statement(ty),
            (14, ..) if self.features.atomics => self.atomic(None, 2),
            (17 | 18, Some(local), _) if ty != Type::V128 => self.twins(ty, local),
            _ if ty == Type::V128 => {
                let store = ["v128.store", "v128.store16_lane 5", "v128.store64_lane 1"][self.below(3)];
                format!("({store} {} {})", self.address(), self.expression(ty, 2))
            }
            _ => {
                let op = self.pick(StoreOp::ALL.iter().filter(|op| op.ty() == ty)).unwrap();
                format!("({} {} {})", spelling(op.name()), self.place(), canonical(ty, &self.expression(ty, 2)))
            }
        }
    }

    /// One expression twice, with a statement between the two that may change what it reads.
    fn twins(&mut self, ty: Type, local: usize) -> String {
        let twin = if self.one_in(2) { self.load(ty, 0) } else { self.expression(ty, 1) };
        let fits =
            |op: &&BinaryOp| op.is_numeric_instruction() && op.operand() == ty && op.result() == ty && !op.can_trap();
        let op = *self.pick(BinaryOp::ALL.iter().filter(fits)).unwrap();
        let later = format!("(block (result {ty}) {} {twin})", self.simple_statement());
        format!("(local.set {local} {})", binary(op, &twin, &later))
    }

    /// Locals take each other's values all at once, through the stack: the swaps that phis have to keep apart.
    fn rotation(&mut self, ty: Type) -> String {
        let locals: Vec<_> = (0..2 + self.below(4)).filter_map(|_| self.local(ty)).collect();
        let gets = locals.iter().map(|local| format!("(local.get {local})"));
        let sets = locals.iter().map(|local| format!("(local.set {local})"));
        format!("(block {})", gets.chain(sets).collect::<String>())
    }

    /// A local's old value is kept in another, and read after the local may have changed but before it dies.
    fn backup(&mut self, depth: usize) -> String {
        let ty = self.ty();
        let [Some(original), Some(copy)] = [(); 2].map(|()| self.local(ty)) else { return self.simple_statement() };
        let (label, outer) = (self.label(), self.favourite.replace(original));
        let (condition, value) = (self.condition(), self.expression(ty, 1));
        let (body, leaves) = (self.statements(depth - 1, 2), self.condition());
        self.favourite = outer;
        let kept = bits(ty, &format!("(local.get {copy})"));
        format!(
            "(block $l{label} (local.set {copy} (local.get {original})) \
             (if {condition} (then (local.set {original} {value}) {body} (br_if $l{label} {leaves}))) \
             (global.set $i64 (i64.add (global.get $i64) {kept})) (local.set {original} {}))",
            self.expression(ty, 0)
        )
    }

    fn recursion(&mut self) -> String {
        let arguments: String = self.parameters.clone().into_iter().map(|ty| self.expression(ty, 0)).collect();
        format!("(if {} (then (drop (call $f{} {arguments}))))", spend(30), self.signatures.len())
    }

    fn object_statement(&mut self, ty: Type) -> String {
        match self.below(17) {
            0 | 1 => "(local.set $box (struct.new_default $box))".into(),
            2 => format!("(if {} (then (global.set $box (ref.as_non_null (local.get $box)))))", self.condition()),
            3 => format!("(if {} (then (local.set $box (global.get $box))))", self.condition()),
            4 => "(struct.set $box $next (global.get $box) (local.get $box))".into(),
            5 => "(block (local.set $box (br_on_null 0 (struct.get $box $next (global.get $box)))))".into(),
            6 => {
                let (value, length) = (self.expression(Type::I32, 0), self.masked(63));
                format!("(local.set $list (array.new $list {value} (i32.add {length} (i32.const 30))))")
            }
            7 | 8 => format!("(array.set $list (local.get $list) {} {})", self.index(), self.expression(Type::I32, 1)),
            9..12 => {
                let count = if self.one_in(3) { self.masked(15) } else { format!("(i32.const {})", self.below(11)) };
                let (to, from) = (self.index(), self.index());
                match self.pick(["local", "local", "global", "fill"]).unwrap() {
                    "fill" => format!("(array.fill $list (local.get $list) {to} {from} {count})"),
                    kind => {
                        format!("(array.copy $list $list (local.get $list) {to} ({kind}.get $list) {from} {count})")
                    }
                }
            }
            _ => format!("(struct.set $box ${ty} {} {})", self.some_box(), self.expression(ty, 2)),
        }
    }

    pub(super) fn label(&mut self) -> usize {
        self.named += 1;
        self.named
    }

    fn within(&mut self, label: usize, depth: usize) -> String {
        self.labels.push(label);
        let body = self.statements(depth - 1, 3);
        self.labels.pop();
        body
    }

    fn throw(&mut self) -> String {
        let throw =
            if self.one_in(2) { "(throw $b)".into() } else { format!("(throw $a {})", self.expression(Type::I32, 1)) };
        let condition = match self.one_in(2) {
            true => self.condition(),
            false => format!("(i32.eqz (i32.rem_u (global.get $fuel) (i32.const {})))", 2 + self.below(9)),
        };
        format!("(if {condition} (then {throw}))")
    }

    /// The locals that its body sets before and after a throw are read in the handler, or later.
    fn handler(&mut self, depth: usize) -> String {
        let label = self.label();
        let ty = self.ty();
        let thrower = match self.callee(ty) {
            Some(callee) => format!("(drop {})", self.call(callee, "call", 0)),
            None => self.throw(),
        };
        let body = [self.within(label, depth), thrower, self.simple_statement()].concat();
        let (caught, again) = (self.simple_statement(), self.condition());
        match self.below(if self.features.beyond_wasmtime { 7 } else { 3 }) {
            0 => format!("(block $l{label} (try_table (catch_all $l{label}) {body}))"),
            1 => format!(
                "(block $l{label} (global.set $i32 (block $c (result i32) (try_table (catch $a $c) {body}) (br $l{label}))) {caught})"
            ),
            2 => format!(
                "(block $l{label} (block $c (result exnref) (try_table (catch_all_ref $c) {body}) (br $l{label})) \
                 {caught} (if (param exnref) {again} (then (throw_ref)) (else (drop))))"
            ),
            3 => format!("(block $l{label} try try {body} delegate 0 catch $b {caught} end)"),
            _ => {
                let all = self.simple_statement();
                format!(
                    "(block $l{label} try {body} catch $a global.set $i32 {caught} catch_all {all} (if {again} (then (rethrow 1))) end)"
                )
            }
        }
    }

    pub(super) fn any_loop(&mut self, depth: usize) -> String {
        let label = self.label();
        match self.below(11) {
            _ if self.features.shadow_frames && !self.one_in(4) => self.frame_loop(depth),
            10 if !self.counters.contains(&depth) => self.loop_over_one_place(depth),
            0..3 => format!("(loop $l{label} {} (br_if $l{label} {}))", self.statements(depth - 1, 4), self.again()),
            3 | 4 => self.dispatcher(label, depth),
            5 | 6 if !self.counters.contains(&depth) => {
                format!("(if {} (then {}))", spend(15), self.counted_loop(label, depth))
            }
            _ => format!("(if {} (then {}))", spend(20), self.kernel()),
        }
    }

    /// A loop that only reads, from a global or from one address, and that comes directly after what may write there.
    fn loop_over_one_place(&mut self, depth: usize) -> String {
        // Its counter is set first, so no loop in what follows may take the same one.
        self.counters.push(depth);
        let (value, place) = (self.expression(Type::I32, 1), format!("(i32.const {})", 8 + self.below(32)));
        let (read, write) = match self.one_in(2) {
            true => ("(global.get $i32)".into(), format!("(global.set $i32 {value})")),
            false => (format!("(i32.load {place})"), format!("(i32.store {place} {value})")),
        };
        let (condition, turns, other) = (self.condition(), 2 + self.below(9), self.statement(0));
        self.counters.pop();
        let arms = if self.one_in(2) { format!("(then {write})") } else { format!("(then {other}) (else {write})") };
        format!(
            "(local.set $i{depth} (i32.const {turns})) (if {condition} {arms}) \
             (loop (local.set $high (i64.add (local.get $high) (i64.extend_i32_u {read}))) \
             (br_if 0 (local.tee $i{depth} (i32.sub (local.get $i{depth}) (i32.const 1))))) \
             (global.set $i64 (i64.add (global.get $i64) (local.get $high)))"
        )
    }

    /// Whether a loop goes on, which none does once the fuel is spent.
    pub(super) fn again(&mut self) -> String {
        format!(
            "(i32.and {} (i32.ne (i32.rem_u (global.get $fuel) (i32.const {})) (i32.const 0)))",
            spend(1),
            2 + self.below(30)
        )
    }

    /// Its counter can be read, so ranges have something to prove. It may pass zero, or the ends of the signed numbers.
    fn counted_loop(&mut self, label: usize, depth: usize) -> String {
        let first = [0, 0, 0, 1, -7, 250, i32::MAX - 9][self.below(7)];
        let (step, turns) = ([1, 1, 2, 4, -1, -3][self.below(6)], 1 + self.below(16) as i32);
        let end = first.wrapping_add(step * turns);
        let test = match (first.checked_add(step * turns).is_some() && !self.one_in(3), step > 0) {
            (true, true) => "lt_s",
            (true, false) => "gt_s",
            (false, _) => "ne",
        };
        self.counters.push(depth);
        let body = self.statements(depth - 1, 4);
        self.counters.pop();
        let next = format!("(local.tee $i{depth} (i32.add (local.get $i{depth}) (i32.const {step})))");
        format!(
            "(local.set $i{depth} (i32.const {first})) (loop $l{label} {body} (br_if $l{label} (i32.{test} {next} (i32.const {end}))))"
        )
    }

    /// A loop around a `br_table`, whose arms jump to each other by setting its selector. Once those jumps go straight to
    /// their arms, the flow is irreducible.
    fn dispatcher(&mut self, label: usize, depth: usize) -> String {
        let arms = 2 + self.below(4);
        let targets: String = (0..arms + self.below(3)).map(|arm| format!(" {}", arm % arms)).collect();
        let mut body = format!("(br_table{targets} (local.get $selector))");
        for _ in 0..arms {
            let (work, again) = (self.statements(depth - 1, 2), self.again());
            let next = if self.one_in(4) { self.masked(7) } else { format!("(i32.const {})", self.below(arms)) };
            body = format!("(block {body}) {work} (if {again} (then (local.set $selector {next}) (br $l{label})))");
        }
        format!("(local.set $selector {}) (loop $l{label} {body})", self.masked(3))
    }
}
