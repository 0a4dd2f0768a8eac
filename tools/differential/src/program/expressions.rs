//! Values, addresses and calls.

use patchpoint_optimizer::wasm::{AtomicKind, AtomicOp, BinaryOp, Int128Op, LoadOp, Type, UnaryOp, VectorOp, spelling};

use super::{Writer, canonical, is_float};

const EDGES: [i64; 18] =
    [0, 0, 1, 1, -1, 2, 3, 7, 8, 31, 32, 63, 255, 0xffff, i32::MAX as i64, i32::MIN as i64, u32::MAX as i64, i64::MIN];
const FLOAT_EDGES: [&str; 7] = ["-0", "0.5", "-1.5", "inf", "-inf", "nan", "1e30"];

/// An operation on operands that were made for it.
pub(super) fn unary(op: UnaryOp, operand: &str) -> String {
    let name = spelling(op.name());
    format!("({name} {})", if name.contains("reinterpret") { canonical(op.operand(), operand) } else { operand.into() })
}

pub(super) fn binary(op: BinaryOp, left: &str, right: &str) -> String {
    let name = spelling(op.name());
    format!("({name} {left} {})", if name.contains("copysign") { canonical(op.operand(), right) } else { right.into() })
}

impl Writer<'_> {
    pub(super) fn expression(&mut self, ty: Type, depth: usize) -> String {
        if self.features.shadow_frames && ty != Type::V128 && self.below(depth + 2) == 0 {
            return self.slot(ty);
        }
        let inner = depth.saturating_sub(1);
        let (choice, local) = (self.below(if depth == 0 { 4 } else { 20 }), self.local(ty));
        if matches!(choice, 11 | 12)
            && let Some(callee) = self.callee(ty)
        {
            return self.call(callee, "call", inner / 2);
        }
        match (choice, local, self.counters.last().copied()) {
            (0, _, Some(counter)) if ty == Type::I32 => format!("(local.get $i{counter})"),
            (0..=2, Some(local), _) => format!("(local.get {local})"),
            (0..=3, ..) => self.constant(ty),
            (4, Some(local), _) => format!("(local.tee {local} {})", self.expression(ty, inner)),
            (5, ..) => {
                let [one, other] = [inner, 0].map(|depth| self.expression(ty, depth));
                let condition = if inner > 0 { self.condition() } else { self.expression(Type::I32, 0) };
                match self.one_in(3) {
                    true => format!("(if (result {ty}) {condition} (then {one}) (else {other}))"),
                    false => format!("(select {one} {other} {condition})"),
                }
            }
            (6, ..) if self.features.objects && ty == Type::I32 && self.one_in(2) => {
                format!("(array.get $list (local.get $list) {})", self.index())
            }
            (6 | 7, ..) if self.features.objects => format!("(struct.get $box ${ty} {})", self.some_box()),
            (6, ..) if !is_float(ty) => format!("(global.get ${ty})"),
            (8, ..) if self.one_in(3) => self.block(ty, inner),
            (8, ..) if self.features.imports && matches!(ty, Type::I64 | Type::F64) => {
                use Type::*;
                let arguments = [I32, I64, F64, I32, I64, F32, I32, I64, I32].map(|ty| self.expression(ty, 0)).concat();
                let rest = if ty == I64 { "(drop)" } else { "(local.set $f64) (drop) (local.get $f64)" };
                format!("(block (result {ty}) (call $mix {arguments}) {rest})")
            }
            (10 | 16, ..) if self.features.atomics && matches!(ty, Type::I32 | Type::I64) => {
                self.atomic(Some(ty), inner)
            }
            (17 | 18, ..) if self.features.wide_arithmetic && ty == Type::I64 => self.wide_arithmetic(inner),
            (9 | 10, ..) => self.load(ty, inner),
            (choice, ..) if ty == Type::V128 || self.features.vectors && choice == 13 => self.vector(ty, inner),
            (14 | 15, ..) => {
                let rarely = self.one_in(30);
                let fits = |op: &&UnaryOp| op.result() == ty && op.operand() != Type::Ref && (rarely || !op.can_trap());
                let op = *self.pick(UnaryOp::ALL.iter().filter(fits)).unwrap();
                unary(op, &self.expression(op.operand(), inner))
            }
            _ => {
                let is_arithmetic = !self.one_in(4);
                let numeric = BinaryOp::ALL.iter().filter(|op| op.is_numeric_instruction());
                let op = self.pick(numeric.filter(|op| op.result() == ty && !(is_arithmetic && op.is_test())));
                self.operation(*op.unwrap(), inner)
            }
        }
    }

    pub(super) fn constant(&mut self, ty: Type) -> String {
        let edge = EDGES[self.below(EDGES.len())];
        let value = match self.below(8) {
            0 => self.random.i64(..) >> self.below(64),
            1 => 1 << self.below(64),
            2 => self.random.i64(-40..40),
            _ => edge,
        };
        match ty {
            Type::V128 => format!("(v128.const i64x2 {value} {})", edge.wrapping_mul(self.random.i64(..1 << 40))),
            Type::I32 => format!("(i32.const {})", value as i32),
            _ if is_float(ty) && self.one_in(3) => format!("({ty}.const {})", self.pick(FLOAT_EDGES).unwrap()),
            _ => format!("({ty}.const {value})"),
        }
    }

    /// Whatever the expressions around this one have computed waits on the stack while a statement runs.
    fn block(&mut self, ty: Type, depth: usize) -> String {
        let (labels, nesting) = (std::mem::take(&mut self.labels), usize::from(self.one_in(6)));
        let (statement, early) = (self.statement(nesting), self.expression(ty, 0));
        self.labels = labels;
        let (condition, late) = (self.expression(Type::I32, 0), self.expression(ty, depth));
        format!("(block (result {ty}) {statement} (drop (br_if 0 {early} {condition})) {late})")
    }

    pub(super) fn condition(&mut self) -> String {
        match self.pick(BinaryOp::ALL.iter().filter(|op| op.is_test() && op.operand() != Type::Ref)) {
            Some(&op) if self.one_in(2) => self.operation(op, 1),
            _ if self.one_in(2) => {
                let bit = 1 << self.below(5);
                self.masked(bit)
            }
            _ => self.expression(Type::I32, 1),
        }
    }

    pub(super) fn masked(&mut self, mask: usize) -> String {
        format!("(i32.and {} (i32.const {mask}))", self.expression(Type::I32, 0))
    }

    fn operation(&mut self, op: BinaryOp, depth: usize) -> String {
        let (ty, left) = (op.operand(), self.expression(op.operand(), depth));
        let right = match self.below(8) {
            0 => left.clone(),
            1 | 2 => self.constant(ty),
            _ => self.expression(ty, depth / 2),
        };
        match op.can_trap() && !self.one_in(30) {
            true => binary(op, &left, &format!("({ty}.or {right} ({ty}.const 2))")),
            false => binary(op, &left, &right),
        }
    }

    pub(super) fn address(&mut self) -> String {
        match self.below(300) {
            0 => format!("(i32.add {} (i32.const 65520))", self.masked(31)),
            1..100 => format!("(i32.const {})", 8 + self.below(32)),
            100..170 => self.masked(28),
            170..220 => {
                format!("(i32.add (i32.shl {} (i32.const {})) {})", self.masked(7), self.below(4), self.masked(24))
            }
            // The sum wraps.
            _ => {
                let base = self.expression(Type::I32, 0);
                format!("(i32.add (i32.or {base} (i32.const -32)) (i32.const {}))", 32 + self.below(32))
            }
        }
    }

    /// The immediates and the address of an access.
    pub(super) fn place(&mut self) -> String {
        match self.features.far_memories && self.one_in(2) {
            true => format!("$far offset={} (i64.extend_i32_u {})", self.below(9), self.address()),
            false => format!("offset={} {}", self.below(9), self.address()),
        }
    }

    pub(super) fn load(&mut self, ty: Type, depth: usize) -> String {
        match (self.pick(LoadOp::ALL.iter().filter(|op| op.ty() == ty)), self.below(8)) {
            (Some(op), _) => format!("({} {})", spelling(op.name()), self.place()),
            (None, 0) => format!("(v128.load32_lane 2 {} {})", self.address(), self.expression(ty, depth)),
            (None, choice) => {
                format!(
                    "(v128.load{} {})",
                    ["8x8_s", "16_splat", "64_zero"].get(choice - 1).unwrap_or(&""),
                    self.place()
                )
            }
        }
    }

    /// An atomic instruction with this result. Few are misaligned, and few wait, since either traps. None waits on a shared
    /// memory, where that might last for ever.
    pub(super) fn atomic(&mut self, result: Option<Type>, depth: usize) -> String {
        let may_trap = self.one_in(40);
        let may_wait = may_trap && !self.features.shared_memories;
        let fits = |op: &&AtomicOp| op.result() == result && (may_wait || op.kind() != AtomicKind::Wait);
        let op = *self.pick(AtomicOp::ALL.iter().filter(fits)).unwrap();
        if op.kind() == AtomicKind::Fence {
            return "(atomic.fence)".into();
        }
        let unit = if may_trap { 1 } else { op.width() as usize };
        let (offset, address) = (unit * self.below(3), format!("(i32.and {} (i32.const -{unit}))", self.address()));
        let place = match self.features.far_memories && self.one_in(2) {
            true => format!("$far offset={offset} (i64.extend_i32_u {address})"),
            false => format!("offset={offset} {address}"),
        };
        let operands: String = op.operands().iter().map(|&ty| self.expression(ty, depth / 2)).collect();
        format!("({} {place} {operands})", spelling(op.name()))
    }

    /// One half of a result of 128 bits, or both together.
    fn wide_arithmetic(&mut self, depth: usize) -> String {
        let op = *self.pick(Int128Op::ALL).unwrap();
        let operands: String = (0..2 * op.halves()).map(|_| self.expression(Type::I64, depth / 2)).collect();
        let rest = self.pick(["(drop)", "(local.set $high) (drop) (local.get $high)", "(i64.sub)"]).unwrap();
        format!("(block (result i64) ({} {operands}) {rest})", spelling(op.name()))
    }

    pub(super) fn some_box(&mut self) -> &'static str {
        if self.one_in(5) { "(global.get $box)" } else { "(local.get $box)" }
    }

    /// Of an element that a list nearly always has.
    pub(super) fn index(&mut self) -> String {
        let mask = if self.one_in(20) { 127 } else { 15 };
        self.masked(mask)
    }

    pub(super) fn call(&mut self, callee: usize, how: &str, depth: usize) -> String {
        let parameters = self.signatures[callee].0.clone();
        let arguments: String = parameters.into_iter().map(|ty| self.expression(ty, depth)).collect();
        let has_twin = self.signatures.get(callee + 1) == Some(&self.signatures[callee]);
        match self.below(6) {
            0..3 if self.features.imports && callee == 0 => {
                format!("({how} ${} {arguments} (ref.func $f0))", self.pick(["relay", "visit"]).unwrap())
            }
            0..4 if has_twin => {
                let choice = format!("(i32.add (i32.const {callee}) (i32.eqz {}))", self.masked(7));
                format!("({how}_indirect (type $t{callee}) {arguments} {choice})")
            }
            0 | 1 => format!("({how}_indirect (type $t{callee}) {arguments} (i32.const {callee}))"),
            2 => format!("({how}_ref $t{callee} {arguments} (ref.func $f{callee}))"),
            _ => format!("({how} $f{callee} {arguments})"),
        }
    }

    /// Mostly those of an instruction that processors have, and then sometimes with one index changed.
    fn shuffle_indices(&mut self) -> String {
        let (width, start, bits, kind) = (1 << self.below(4), self.below(16), self.below(256), self.below(6));
        let mut indices: Vec<usize> = (0..16)
            .map(|at| match kind {
                0 => at / width % 2 * 16 + start / 8 * 8 + at / width / 2 * width + at % width,
                1 => at + (bits >> (at / width % 8) & 1) * 16,
                2 => at / 8 * 16 + (bits >> (at / 4 * 2) & 3) * 4 + at % 4,
                3 => at + start,
                _ => self.below(32),
            })
            .collect();
        if self.one_in(3) {
            indices[self.below(16)] = self.below(32);
        }
        let swap = 16 * self.below(2);
        indices.iter().map(|index| format!(" {}", index ^ swap)).collect()
    }

    /// A vector operation that gives a `ty`.
    fn vector(&mut self, ty: Type, depth: usize) -> String {
        use VectorOp::*;
        let may_be_relaxed = self.features.beyond_wasmtime;
        let is_wasms = |op: VectorOp| !matches!(op, V128Join | V128From32 | V128From64 | V128Select);
        let fits =
            |op: &&VectorOp| op.result() == ty && is_wasms(**op) && (may_be_relaxed || !op.name().contains("Relaxed"));
        let op = *self.pick(VectorOp::ALL.iter().filter(fits)).unwrap();
        let (params, immediates) = match op {
            I8x16Shuffle => (&op.params()[..2], self.shuffle_indices()),
            _ => (op.params(), if op.has_lane() { format!(" {}", self.below(2)) } else { String::new() }),
        };
        let operands: String = params.iter().map(|&ty| canonical(ty, &self.expression(ty, depth))).collect();
        let name = spelling(op.name());
        let value = format!("({name}{immediates} {operands})");
        let is_exact = ["eq", "ne", "lt", "gt", "le", "ge", "abs", "neg", "splat", "replace_lane", "pmin", "pmax"];
        match name.split_once('.') {
            // The lanes that hold a NaN become zero.
            Some((shape @ ("f32x4" | "f64x2"), action))
                if ty == Type::V128 && !is_exact.contains(&action) && !action.starts_with("relaxed") =>
            {
                format!("(v128.and (local.tee $v128 {value}) ({shape}.eq (local.get $v128) (local.get $v128)))")
            }
            _ => value,
        }
    }
}
