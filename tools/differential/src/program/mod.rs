//! Writes a random program that ends, and that leans on what optimizers get wrong: reused locals, operands that wait on the
//! stack, accesses that overlap, values that only look equal, constants at the edges, handlers, irreducible flow, boxes
//! whose address comes and goes, loops that vectors fit or nearly fit, and more live values than registers.
//!
//! Tiers may differ in the bits of a NaN, so a float is made canonical wherever its bits can be seen.

mod expressions;
mod frames;
mod kernels;
mod neighbours;
mod searches;
mod statements;

use fastrand::Rng;
use patchpoint_optimizer::wasm::Type;

use crate::case::Features;

const TYPES: [Type; 5] = [Type::I32, Type::I64, Type::F32, Type::F64, Type::V128];

const SEGMENT: usize = 32;

/// What every function has besides its random locals. Each depth of nesting has a counter.
const SCRATCH: &str = "(local $f32 f32) (local $f64 f64) (local $selector i32) (local $i0 i32) (local $i1 i32) \
    (local $i2 i32) (local $i3 i32) (local $k i32) (local $n i32) (local $a i32) (local $b i32) (local $c i32) \
    (local $near i32) (local $high i64) (local $frame i32)";

const OBJECTS: &str = "(type $box (struct (field $i32 (mut i32)) (field $i64 (mut i64)) (field $f32 (mut f32))
    (field $f64 (mut f64)) (field $v128 (mut v128)) (field $next (mut (ref null $box)))))
  (type $list (array (mut i32)))
  (global $box (mut (ref $box)) (struct.new_default $box))
  (global $list (mut (ref $list)) (array.new $list (i32.const 3) (i32.const 100)))";

/// Each callback is the first function.
const IMPORTS: &str = r#"(import "neighbour" "relay" (func $relay (param i32 funcref) (result i32)))
  (import "neighbour" "visit" (func $visit (param i32 funcref) (result i32)))
  (import "neighbour" "mix" (func $mix (param i32 i64 f64 i32 i64 f32 i32 i64 i32) (result i64 f64)))"#;

struct Writer<'r> {
    random: &'r mut Rng,
    features: Features,
    /// The parameters and result of each function so far. Calls that cost no fuel go only to these.
    signatures: Vec<(Vec<Type>, Type)>,
    /// The parameters of the function being written.
    parameters: Vec<Type>,
    locals: Vec<Type>,
    /// The local that is chosen more often than others here.
    favourite: Option<usize>,
    /// The blocks that carry no value and can be branched to.
    labels: Vec<usize>,
    /// The depths of the counted loops around this place.
    counters: Vec<usize>,
    named: usize,
    kernel: kernels::Kernel,
}

pub fn write(random: &mut Rng, features: Features) -> String {
    let (signatures, parameters, locals, labels, counters, kernel) = Default::default();
    let mut writer = Writer {
        random,
        features,
        signatures,
        parameters,
        locals,
        labels,
        counters,
        kernel,
        favourite: None,
        named: 0,
    };
    let count = [1, 1, 2, 2, 2, 3, 3, 5][writer.below(8)] + usize::from(features.imports);
    let functions: String = (0..count).map(|index| writer.function(count - 1 - index)).collect();
    let table: String = (0..count).map(|index| format!(" $f{index}")).collect();
    // Shrinking can drop a segment, but not a part of one.
    let segment = |start: usize| {
        let bytes: String = (0..SEGMENT).map(|_| format!("\\{:02x}", writer.random.u8(..))).collect();
        format!("\n  (data (i32.const {start}) \"{bytes}\")")
    };
    let data: String = (0..kernels::DATA).step_by(SEGMENT).map(segment).collect();
    let (parameters, result) = writer.signatures[count - 1].clone();
    let arguments: String = parameters.iter().enumerate().map(|(index, _)| format!(" (local.get {index})")).collect();
    let call = bits(result, &format!("(call $f{}{arguments})", count - 1));
    let when = |is_wanted: bool, text: &'static str| if is_wanted { text } else { "" };
    let shared = when(features.shared_memories, " shared");
    format!(
        r#"(module
  {}
  {}
  {}
  (memory $near {}) {} (data $passive "0123456789abcdefghijklmnopqrstuvwxyz+-*/")
  (table funcref (elem{table})){data}
  (global $v128 (mut v128) (v128.const i64x2 1 2)) (global $fuel (mut i32) (i32.const 0))
  (global $stack (mut i32) (i32.const 56)) (global $i32 (mut i32) (i32.const 5)) (global $i64 (mut i64) (i64.const 9))
{functions}
  (func (export "main") (param{}) (result i64) (local $f32 f32) (local $f64 f64) (local $v128 v128)
    (global.set $fuel (i32.const 200)) {call})
  (export "near" (memory $near)) (export "v128" (global $v128)) (export "fuel" (global $fuel))
  (export "i32" (global $i32)) (export "i64" (global $i64)))"#,
        when(features.imports, IMPORTS),
        when(features.objects, OBJECTS),
        when(features.handlers, "(tag $a (param i32)) (tag $b)"),
        // The maximum is too high for ordinary pages, so shrinking cannot drop the page size and make it 4 GiB.
        if features.byte_pages { format!("65533 70000{shared} (pagesize 1)") } else { format!("1 2{shared}") },
        if features.far_memories { format!(r#"(memory $far (export "far") i64 1 1{shared})"#) } else { String::new() },
        list(&parameters),
    )
}

fn list(types: &[Type]) -> String {
    types.iter().map(|ty| format!(" {ty}")).collect()
}

fn is_float(ty: Type) -> bool {
    matches!(ty, Type::F32 | Type::F64)
}

/// A value whose bits are the same in every tier.
fn canonical(ty: Type, value: &str) -> String {
    match is_float(ty) {
        true => {
            format!("(select (local.tee ${ty} {value}) ({ty}.const nan) ({ty}.eq (local.get ${ty}) (local.get ${ty})))")
        }
        false => value.into(),
    }
}

/// A value as an `i64` that depends on all of it.
fn bits(ty: Type, value: &str) -> String {
    let value = canonical(ty, value);
    match ty {
        Type::I32 => format!("(i64.extend_i32_u {value})"),
        Type::F32 => format!("(i64.extend_i32_u (i32.reinterpret_f32 {value}))"),
        Type::F64 => format!("(i64.reinterpret_f64 {value})"),
        Type::V128 => format!(
            "(i64.sub (i64x2.extract_lane 0 (local.tee $v128 {value})) (i64x2.extract_lane 1 (local.get $v128)))"
        ),
        _ => value,
    }
}

impl Writer<'_> {
    fn below(&mut self, bound: usize) -> usize {
        self.random.usize(..bound)
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    fn pick<T>(&mut self, choices: impl IntoIterator<Item = T>) -> Option<T> {
        self.random.choice(choices.into_iter().collect::<Vec<_>>())
    }

    fn ty(&mut self) -> Type {
        TYPES[[0, 0, 0, 0, 1, 1, 2, 3, 4, 4, 4][self.below(if self.features.vectors { 11 } else { 8 })]]
    }

    fn local(&mut self, ty: Type) -> Option<usize> {
        if self.favourite.is_some_and(|local| self.locals[local] == ty) && self.one_in(2) {
            return self.favourite;
        }
        self.pick((0..self.locals.len()).filter(|&index| self.locals[index] == ty).collect::<Vec<_>>())
    }

    /// One of the functions so far that gives a `ty`.
    fn callee(&mut self, ty: Type) -> Option<usize> {
        self.pick((0..self.signatures.len()).filter(|&index| self.signatures[index].1 == ty).collect::<Vec<_>>())
    }

    /// The last function is the largest, and the first ones are small enough to be inlined.
    fn function(&mut self, followers: usize) -> String {
        let (index, mut result) = (self.signatures.len(), self.ty());
        let (most_parameters, most_locals) = ([4, 4, 12][self.below(3)], [5, 5, 12, 36][self.below(4)]);
        self.parameters = (0..self.below(most_parameters)).map(|_| self.ty()).collect();
        match self.signatures.last().cloned() {
            None if self.features.imports => (self.parameters, result) = (vec![Type::I32], Type::I32),
            // An indirect call can then choose between them.
            Some(last) if self.one_in(3) => (self.parameters, result) = last,
            _ => {}
        }
        let most_locals = if followers > 1 { 4 } else { most_locals };
        let locals: Vec<_> = (0..=self.below(most_locals)).map(|_| self.ty()).collect();
        self.locals = [&self.parameters[..], &locals].concat();

        let mut body = String::new();
        if self.features.objects {
            body += "(local.set $box (struct.new_default $box)) (local.set $list (global.get $list))\n";
        }
        if self.features.shadow_frames {
            body += &self.frame();
        }
        // A value from memory is one that no pass can know.
        for local in self.parameters.len()..self.locals.len() {
            if !self.one_in(3) {
                body += &format!("(local.set {local} ({}.load (i32.const {})))", self.locals[local], 16 + 8 * local);
            }
        }
        body += &match followers {
            0 => [self.statements(1, 2), self.any_loop(2), self.statements(1, 1)].concat(),
            1 => self.statements(1, 3),
            _ => self.statements(0, 2),
        };
        if followers == 0 && self.features.many_loops {
            (0..8).for_each(|_| body += &[self.kernel(), self.digest()].concat());
        }
        if followers < 2 {
            body += &self.digest();
        }
        body += &match self.callee(result).filter(|_| self.one_in(4)) {
            Some(callee) => self.call(callee, "return_call", 1),
            None => self.expression(result, 2),
        };
        let (parameters, locals) = (list(&self.parameters), list(&locals));
        self.signatures.push((self.parameters.clone(), result));
        let objects = "(local $box (ref null $box)) (local $list (ref null $list))";
        let ahead = |index| TYPES.map(|ty| format!("(local $ahead{index}_{ty} {ty})"));
        let ahead: String = (0..kernels::MOST_AHEAD).flat_map(ahead).collect();
        format!(
            "(type $t{index} (func (param{parameters}) (result {result})))
(func $f{index} (type $t{index}) (local{locals}) {SCRATCH} {ahead} (local $v128 v128) {}\n{body})\n",
            if self.features.objects { objects } else { "" }
        )
    }

    /// Keeps most locals alive to the end, and lets them be seen.
    fn digest(&mut self) -> String {
        let mut sum = "(i64.load (i32.const 0))".to_string();
        let rarity_of_dead = [2, 4, 16][self.below(3)];
        for local in 0..self.locals.len() {
            if !self.one_in(rarity_of_dead) {
                let value = bits(self.locals[local], &format!("(local.get {local})"));
                sum = format!("(i64.add (i64.rotl {sum} (i64.const 7)) {value})");
            }
        }
        format!("(i64.store (i32.const 0) {sum})\n")
    }
}
