//! Writes a random program that ends, and that leans on what optimizers get wrong: reused locals, operands that wait on
//! the stack, accesses that overlap, constants at the edges, handlers, selectors, and more live values than registers.

use patchpoint_optimizer::wasm::{BinaryOp, LoadOp, StoreOp, Type, UnaryOp, VectorOp, spelling};

/// All accesses that do not trap fall within this many bytes.
pub const USED_MEMORY: usize = 160;

const TYPES: [Type; 5] = [Type::I32, Type::I64, Type::F32, Type::F64, Type::V128];
const FUNCTIONS: usize = 5;
const EDGES: [i64; 18] =
    [0, 0, 1, 1, -1, 2, 3, 7, 8, 31, 32, 63, 255, 0xffff, i32::MAX as i64, i32::MIN as i64, u32::MAX as i64, i64::MIN];

struct Writer {
    state: u64,
    /// Each function's parameters and result. It calls only those before it.
    signatures: Vec<(Vec<Type>, Type)>,
    locals: Vec<Type>,
    /// The blocks that carry no value and can be branched to.
    labels: Vec<usize>,
    named: usize,
    has_vectors: bool,
}

pub fn generate(seed: u64) -> String {
    let mut writer = Writer {
        state: seed,
        signatures: Vec::new(),
        locals: Vec::new(),
        labels: Vec::new(),
        named: 0,
        has_vectors: seed % 2 == 1,
    };
    let functions: String = (0..FUNCTIONS).map(|_| writer.function()).collect();
    writer.locals = vec![Type::I32];
    let (call, result) = (writer.call(FUNCTIONS - 1, "call", 0), writer.signatures[FUNCTIONS - 1].1);
    let table: String = (0..FUNCTIONS).map(|index| format!(" $f{index}")).collect();
    format!(
        "(module (memory (export \"memory\") 1) (table funcref (elem{table})) (tag $a (param i32)) (tag $b)
          (global $v128 (mut v128) (v128.const i64x2 1 2)) (global $fuel (mut i32) (i32.const 0)) (global $i32 (mut i32) (i32.const 5)) (global $i64 (mut i64) (i64.const 9))
          {functions}
          (func (export \"main\") (param i32) (result i64) (local $v128 v128) (global.set $fuel (i32.const 400)) {}))",
        bits(result, &call)
    )
}

/// An expression as an `i64` that loses nothing of it.
fn bits(ty: Type, value: &str) -> String {
    match ty {
        Type::I32 => format!("(i64.extend_i32_u {value})"),
        Type::F32 => format!("(i64.extend_i32_u (i32.reinterpret_f32 {value}))"),
        Type::F64 => format!("(i64.reinterpret_f64 {value})"),
        Type::V128 => format!(
            "(i64.sub (i64x2.extract_lane 0 (local.tee $v128 {value})) (i64x2.extract_lane 1 (local.get $v128)))"
        ),
        _ => value.into(),
    }
}

impl Writer {
    /// SplitMix64.
    fn below(&mut self, bound: usize) -> usize {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.state ^ self.state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) as usize % bound
    }

    fn pick<T>(&mut self, choices: impl IntoIterator<Item = T>) -> Option<T> {
        let mut choices: Vec<T> = choices.into_iter().collect();
        (!choices.is_empty()).then(|| choices.swap_remove(self.below(choices.len())))
    }

    fn ty(&mut self) -> Type {
        // Every other program has vectors.
        TYPES[[0, 0, 0, 0, 1, 1, 2, 3, 4, 4, 4, 4][self.below(if self.has_vectors { 12 } else { 8 })]]
    }

    fn local(&mut self, ty: Type) -> Option<usize> {
        self.pick((0..self.locals.len()).filter(|&index| self.locals[index] == ty).collect::<Vec<_>>())
    }

    fn function(&mut self) -> String {
        let index = self.signatures.len();
        let most_params = [3, 12][self.below(2)];
        let (params, result): (Vec<_>, _) = ((0..self.below(most_params)).map(|_| self.ty()).collect(), self.ty());
        let most_locals = [4, 24][self.below(2)];
        let locals: Vec<_> = (0..self.below(most_locals)).map(|_| self.ty()).collect();
        self.locals = [&params[..], &locals].concat();
        // The first functions are small enough to be inlined.
        let body = self.statements(index.min(3), 1 + index);
        let mut ending = String::new();
        for local in 0..self.locals.len() {
            if self.below(3) > 0 && index > 1 {
                let value = bits(self.locals[local], &format!("(local.get {local})"));
                ending += &format!(
                    "(i64.store (i32.const 0) (i64.add (i64.rotl (i64.load (i32.const 0)) (i64.const 7)) {value}))"
                );
            }
        }
        let alike = self.pick((0..index).filter(|&callee| self.signatures[callee].1 == result).collect::<Vec<_>>());
        ending += &match alike.filter(|_| self.below(4) == 0) {
            Some(callee) => self.call(callee, "return_call", 1),
            None => self.expression(result, 2),
        };
        let list = |types: &[Type]| types.iter().map(|ty| format!(" {ty}")).collect::<String>();
        let (params_text, locals) = (list(&params), list(&locals));
        self.signatures.push((params, result));
        format!(
            "(type $t{index} (func (param{params_text}) (result {result})))
             (func $f{index} (type $t{index}) (local{locals}) (local $f32 f32) (local $f64 f64) (local $v128 v128) (local $selector i32)\n{body}\n{ending})\n"
        )
    }

    fn statements(&mut self, depth: usize, most: usize) -> String {
        (0..=self.below(most)).map(|_| self.statement(depth) + "\n").collect()
    }

    fn statement(&mut self, depth: usize) -> String {
        let ty = self.ty();
        self.named += 1;
        let label = self.named;
        match (self.below(if depth == 0 { 11 } else { 20 }), self.local(ty), self.pick(self.labels.clone())) {
            (0..=3, Some(local), _) => format!("(local.set {local} {})", self.expression(ty, 3)),
            (4, Some(local), _) => format!("(local.set {local} {})", self.expression(ty, 0)),
            (5, _, Some(outer)) => format!("(br_if $l{outer} {})", self.condition()),
            (6, ..) if !matches!(ty, Type::F32 | Type::F64) => format!("(global.set ${ty} {})", self.expression(ty, 2)),
            (7, ..) if self.below(4) == 0 => {
                let throw = ["(throw $b)".into(), format!("(throw $a {})", self.expression(Type::I32, 1))];
                format!("(if (i32.and {} {}) (then {}))", self.condition(), self.condition(), throw[self.below(2)])
            }
            (8, ..) if self.below(3) == 0 => {
                let op = ["copy", "fill"][self.below(2)];
                format!("(memory.{op} {} {} (i32.const {}))", self.address(), self.address(), self.below(40))
            }
            (..=10, ..) if ty == Type::V128 => {
                let store = ["v128.store", "v128.store16_lane 5", "v128.store64_lane 1"][self.below(3)];
                format!("({store} {} {})", self.address(), self.expression(ty, 2))
            }
            (..=10, ..) => {
                let op = self.pick(StoreOp::ALL.iter().filter(|op| op.ty() == ty)).unwrap();
                format!(
                    "({} offset={} {} {})",
                    spelling(op.name()),
                    self.below(9),
                    self.address(),
                    self.expression(ty, 2)
                )
            }
            (11, ..) => format!("(block $l{label} {})", self.within(label, depth)),
            (12 | 13, ..) => {
                let (condition, then) = (self.condition(), self.within(label, depth));
                format!("(if $l{label} {condition} (then {then}) (else {}))", self.within(label, depth))
            }
            (14 | 15, ..) => {
                let (body, again) = (self.statements(depth - 1, 4), self.again());
                format!("(loop $l{label} {body} (br_if $l{label} {again}))")
            }
            (16, ..) => self.dispatcher(label, depth),
            (17, ..) => {
                let body = self.within(label, depth);
                format!(
                    "(block $l{label} (global.set $i32 (block $c (result i32) (try_table (catch $a $c) {body}) (br $l{label}))))"
                )
            }
            (18, ..) => {
                let [body, one, all] = [(); 3].map(|()| self.within(label, depth));
                let again = self.condition();
                format!(
                    "try $l{label} {body} catch $a global.set $i32 {one} catch_all {all} (if {again} (then (rethrow 1))) end"
                )
            }
            _ => format!("(block $l{label} (try_table (catch_all $l{label}) {}))", self.within(label, depth)),
        }
    }

    fn within(&mut self, label: usize, depth: usize) -> String {
        self.labels.push(label);
        let body = self.statements(depth - 1, 3);
        self.labels.pop();
        body
    }

    /// Whether a loop goes on, which none does once the fuel is spent.
    fn again(&mut self) -> String {
        let period = 2 + self.below(9);
        format!(
            "(global.set $fuel (i32.sub (global.get $fuel) (i32.const 1)))
             (i32.and (i32.gt_s (global.get $fuel) (i32.const 0)) (i32.ne (i32.rem_u (global.get $fuel) (i32.const {period})) (i32.const 0)))"
        )
    }

    /// A loop around a `br_table`, whose arms jump to each other by setting its selector.
    fn dispatcher(&mut self, label: usize, depth: usize) -> String {
        let arms = 2 + self.below(4);
        let mut body =
            format!("(br_table{} (local.get $selector))", (0..arms).map(|arm| format!(" {arm}")).collect::<String>());
        for _ in 0..arms {
            let (work, again) = (self.statements(depth - 1, 2), self.again());
            let next = if self.below(4) == 0 {
                self.expression(Type::I32, 1)
            } else {
                format!("(i32.const {})", self.below(arms))
            };
            body = format!("(block {body}) {work} (if {again} (then (local.set $selector {next}) (br $l{label})))");
        }
        format!("(local.set $selector {}) (loop $l{label} {body})", self.expression(Type::I32, 0))
    }

    fn condition(&mut self) -> String {
        match self.pick(BinaryOp::ALL.iter().filter(|op| op.is_test() && op.operand() != Type::Ref)) {
            Some(&op) if self.below(3) > 0 => self.binary(op, 1),
            _ => self.expression(Type::I32, 2),
        }
    }

    fn address(&mut self) -> String {
        match self.below(200) {
            0 => format!("(i32.or {} (i32.const 65536))", self.expression(Type::I32, 1)),
            1..80 => format!("(i32.const {})", self.below(32)),
            80..130 => format!("(i32.and {} (i32.const 28))", self.expression(Type::I32, 0)),
            // The sum wraps.
            _ => format!(
                "(i32.add (i32.or {} (i32.const -32)) (i32.const {}))",
                self.expression(Type::I32, 0),
                32 + self.below(32)
            ),
        }
    }

    fn call(&mut self, callee: usize, how: &str, depth: usize) -> String {
        let arguments: String =
            self.signatures[callee].0.clone().into_iter().map(|ty| self.expression(ty, depth)).collect();
        match self.below(3) {
            0 => format!("({how}_indirect (type $t{callee}) {arguments} (i32.const {callee}))"),
            _ => format!("({how} $f{callee} {arguments})"),
        }
    }

    fn binary(&mut self, op: BinaryOp, depth: usize) -> String {
        let (ty, left) = (op.operand(), self.expression(op.operand(), depth));
        let right = if self.below(8) == 0 { left.clone() } else { self.expression(ty, depth / 2) };
        let right =
            if op.can_trap() && self.below(30) > 0 { format!("({ty}.or {right} ({ty}.const 2))") } else { right };
        format!("({} {left} {right})", spelling(op.name()))
    }

    /// A vector operation that gives a `ty`.
    fn vector(&mut self, ty: Type, depth: usize) -> String {
        use VectorOp::*;
        let is_wasms = |op: VectorOp| !matches!(op, V128Join | V128From32 | V128From64 | V128Select);
        let op = *self.pick(VectorOp::ALL.iter().filter(|op| op.result() == ty && is_wasms(**op))).unwrap();
        let (params, immediates) = match op {
            I8x16Shuffle => (&op.params()[..2], (0..16).map(|_| format!(" {}", self.below(32))).collect()),
            _ => (op.params(), if op.has_lane() { format!(" {}", self.below(2)) } else { String::new() }),
        };
        let operands: String = params.iter().map(|&ty| self.expression(ty, depth)).collect();
        let name = spelling(op.name());
        match (&name[..5], ty) {
            (shape @ ("f32x4" | "f64x2"), Type::V128) => format!(
                "(v128.and (local.tee $v128 ({name}{immediates} {operands})) ({shape}.eq (local.get $v128) (local.get $v128)))"
            ),
            _ => format!("({name}{immediates} {operands})"),
        }
    }

    fn expression(&mut self, ty: Type, depth: usize) -> String {
        let inner = depth.saturating_sub(1);
        let computed = match (self.below(if depth == 0 { 3 } else { 17 }), self.local(ty)) {
            (0 | 1 | 3, Some(local)) => return format!("(local.get {local})"),
            (..=3, _) if ty == Type::V128 => {
                let [low, high] =
                    [(); 2].map(|()| EDGES[self.below(EDGES.len())].wrapping_mul(1 + self.below(1 << 40) as i64));
                return format!("(v128.const i64x2 {low} {high})");
            }
            (..=3, _) => {
                let value =
                    if self.below(4) == 0 { self.below(1 << 20) as i64 } else { EDGES[self.below(EDGES.len())] };
                return format!("({ty}.const {})", if ty == Type::I32 { i64::from(value as i32) } else { value });
            }
            (4, Some(local)) => return format!("(local.tee {local} {})", self.expression(ty, inner)),
            (5, _) => {
                return format!(
                    "(select {} {} {})",
                    self.expression(ty, inner),
                    self.expression(ty, 0),
                    self.expression(Type::I32, inner)
                );
            }
            (6, _) if !matches!(ty, Type::F32 | Type::F64) => return format!("(global.get ${ty})"),
            (7, _) if self.below(3) == 0 => {
                // Whatever the expressions around this one have computed waits on the stack meanwhile.
                let (labels, nested) = (std::mem::take(&mut self.labels), usize::from(self.below(4) == 0));
                let (statement, early) = (self.statement(nested), self.expression(ty, 0));
                self.labels = labels;
                let (condition, late) = (self.expression(Type::I32, 0), self.expression(ty, inner));
                return format!("(block (result {ty}) {statement} (drop (br_if 0 {early} {condition})) {late})");
            }
            (8, _) if ty == Type::V128 => match self.below(8) {
                0 => format!("(v128.load32_lane 2 {} {})", self.address(), self.expression(ty, inner)),
                choice => format!(
                    "(v128.load{} {})",
                    ["8x8_s", "16_splat", "64_zero"].get(choice - 1).unwrap_or(&""),
                    self.address()
                ),
            },
            (choice, _) if self.has_vectors && choice != 11 && (ty == Type::V128 || choice == 12) => {
                self.vector(ty, inner)
            }
            (8 | 9, _) => {
                let op = self.pick(LoadOp::ALL.iter().filter(|op| op.ty() == ty)).unwrap();
                format!("({} offset={} {})", spelling(op.name()), self.below(9), self.address())
            }
            (10, _) => {
                let rarely = self.below(30) == 0;
                let fits = |op: &&UnaryOp| op.result() == ty && op.operand() != Type::Ref && (rarely || !op.can_trap());
                let op = self.pick(UnaryOp::ALL.iter().filter(fits)).unwrap();
                format!("({} {})", spelling(op.name()), self.expression(op.operand(), inner))
            }
            (choice, _) => {
                let callees =
                    (0..self.signatures.len()).filter(|&callee| self.signatures[callee].1 == ty && choice == 11);
                match self.pick(callees.collect::<Vec<_>>()) {
                    Some(callee) => self.call(callee, "call", inner / 2),
                    None if ty == Type::V128 => self.vector(ty, inner),
                    None => {
                        let arithmetic = self.below(4) > 0;
                        let numeric = BinaryOp::ALL.iter().filter(|op| op.operand() != Type::Ref);
                        let op = self.pick(numeric.filter(|op| op.result() == ty && !(arithmetic && op.is_test())));
                        self.binary(*op.unwrap(), inner)
                    }
                }
            }
        };
        // Tiers may differ in the bits of a NaN.
        match matches!(ty, Type::F32 | Type::F64) {
            true => format!(
                "(select (local.tee ${ty} {computed}) ({ty}.const nan) ({ty}.eq (local.get ${ty}) (local.get ${ty})))"
            ),
            false => computed,
        }
    }
}
