//! Vectorized and unrolled loops give what tier 0 gives: the same result, or the same trap, and the same memory.

use patchpoint::{Config, Engine, Instance, Memory, Module, Store, Tier, Trap, TypedFunc, WasmBacktrace, inspect};
use patchpoint_tests::Mode;

/// In a statement, `{a4}` is the address of element `i` of the array `a` of 4-byte elements, and `{b4-}` that of `n - i`.
/// The accumulators are `$s` and `$t` (`i32`), `$w` (`i64`), `$f` (`f64`) and `$v`.
#[rustfmt::skip]
const VECTORIZED: &[&str] = &[
    "(local.set $s (i32.add (local.get $s) (i32.mul (i32.load {a4}) (i32.load {b4-}))))",
    "(i32.store {c4} (i32.add (i32.load {a4}) (i32.load offset=8 {b4})))",
    "(f64.store {c8} (f64.add (f64.load {c8}) (f64.mul (f64.load (local.get $a)) (f64.load {b8-}))))",
    "(local.set $s (i32.add (i32.load8_u {a1}) (local.get $s)))",
    "(local.set $s (i32.sub (local.get $s) (i32.load16_s {a2-}))) (local.set $t (i32.xor (local.get $t) (i32.load {b4})))",
    "(local.set $w (i64.add (local.get $w) (i64.mul (i64.extend_i32_s (i32.load {a4})) (i64.load32_u {b4-}))))",
    "(local.set $w (i64.add (local.get $w) (i64.extend_i32_u (i32.mul (i32.load8_s {a1}) {i}))))",
    "(local.set $w (i64.xor (local.get $w) (i64.rotl (i64.shr_s (i64.load {a8}) (local.get $k)) (i64.const 7))))",
    "(local.set $s (i32.mul (local.get $s) (i32.or (i32.load {a4}) (i32.const 1))))",
    "(local.set $s (i32.or (local.get $s) (i32.load8_u {a1}))) (local.set $w (i64.and (local.get $w) (i64.load8_s {b1})))",
    "(local.set $s (select (local.get $s) (i32.load {a4}) (i32.gt_s (local.get $s) (i32.load {a4}))))",
    "(local.set $w (select (i64.load {a8}) (local.get $w) (i64.ge_u (local.get $w) (i64.load {a8}))))",
    "(local.set $s (i32.add (local.get $s) (i32.lt_u (i32.load {a4}) (i32.load {b4}))))",
    "(local.set $s (i32.add (local.get $s) (f64.lt (f64.load {a8}) (f64.const 0))))",
    "(local.set $s (i32.add (local.get $s) (i32.mul {i} {i})))",
    "(i32.store {c4} (i32.mul {i} (i32.const 3)))",
    "(i32.store {c4-} (i32.load {a4}))",
    "(i32.store {c4} (i32.load offset=4 {c4}))",
    "(i32.store {c4} (i32.load {a4})) (i32.store {b4} (i32.extend8_s (i32.load {a4-})))",
    "(i32.store8 {c1} (i32.add (i32.shl (i32.load8_u {a1}) (i32.const 3)) (i32.load8_s {b1-})))",
    "(i32.store16 {c2} (i32.mul (i32.load16_u {a2}) {i}))",
    "(i32.store8 {c1} (i32.shr_u (i32.add (i32.load8_u {a1}) (i32.load16_u {b2})) (i32.const 1)))",
    "(i32.store8 {c1-} (local.get $n))",
    "(i64.store16 {c2} (i64.extend32_s (i64.shr_u (i64.load {a8}) (i64.const 20))))",
    "(i64.store {c8} (select (i64.load {a8}) (local.get $k) (i32.eqz (i32.and (i32.load {b4}) (i32.const 1)))))",
    "(i32.store {c4} (select (i32.wrap_i64 (i64.load {a8})) (i32.const 5) (i32.and (i32.load8_u {b1}) (i32.const 2))))",
    "(f32.store {c4} (f32.min (f32.sqrt (f32.abs (f32.load {a4}))) (f32.nearest (f32.neg (f32.load {b4})))))",
    "(f32.store {c4} (f32.demote_f64 (f64.mul (f64.promote_f32 (f32.load {a4})) (f64.convert_i32_s (i32.load {b4})))))",
    "(i32.store {c4} (i32.trunc_sat_f32_u (f32.div (f32.convert_i32_u (i32.load {a4})) (f32.const 3))))",
    "(v128.store {c16} (f32x4.mul (v128.load {a16}) (f32x4.splat (f32.const 0.5))))",
    "(local.set $v (i32x4.add (local.get $v) (i32x4.mul (v128.load {a16})
       (i8x16.shuffle 12 13 14 15 8 9 10 11 4 5 6 7 0 1 2 3 (v128.load {b16-}) (local.get $v)))))",
    "(local.set $v (i32x4.add (local.get $v) (i32x4.extend_low_i16x8_u (i16x8.extend_low_i8x16_u (v128.load32_zero {a4})))))",
    "(local.set $v (i16x8.max_s (local.get $v) (v128.load8x8_s {a8-})))",
    "(v128.store {c16} (i8x16.narrow_i16x8_s (i16x8.extmul_high_i8x16_s (v128.load {a16}) (v128.load {b16}))
       (i8x16.shr_s (i8x16.popcnt (v128.load {b16})) (local.get $n))))",
];

const SEARCHED: &[&str] = &[
    "(br_if $done (i32.eqz (i32.load8_u {a1})))",
    "(br_if $done (i32.eq (i32.load8_s {a1}) (i32.load8_s {b1}))) (i32.store8 {c1} (i32.load8_u {a1}))",
];

#[rustfmt::skip]
const UNROLLED: &[&str] = &[
    "(local.set $s (i32.add (local.get $s) (i32.load8_u {a8})))",
    "(local.set $s (i32.add (local.get $s) (i32.load (i32.add (local.get $b) (i32.load8_u {a1})))))",
    "(local.set $s (i32.mul (local.get $s) (i32.div_u (i32.const 999) (i32.load8_u {a1})))) (i32.store8 {c1} {i})",
    "(local.set $w (i64.sub (local.get $w) (i64.popcnt (i64.load {a8}))))",
];

#[rustfmt::skip]
const LEFT: &[(&str, &str)] = &[
    ("(local.set $f (f64.add (local.get $f) (f64.load {a8})))", "floats, whose order must not change"),
    ("(local.set $s (i32.add (local.get $s) (i32.load {a4}))) (i32.store {c4} (local.get $s))", "running value"),
    ("(i32.store offset=4 {c4} (i32.add (i32.load {c4}) (i32.const 1)))", "what a recent one stored"),
    ("(local.set $s (i32.add (i32.mul (local.get $s) (i32.const 31)) (i32.load8_u {a1})))", "the one before"),
    ("(i32.store (local.get $c) (i32.add (i32.load (local.get $c)) (i32.load {a4})))", "the same place"),
    ("(i32.store {c8} (i32.load {a4}))", "element by element"),
    ("(local.set $t (i32.lt_s (i32.load {a8}) (local.get $s))) (i32.store {c8} {i})
      (local.set $s (select (i32.load {a8}) (local.get $s) (local.get $t)))", "element by element"),
    ("(if (i32.load8_u {a1}) (then (i32.store {c4} {i})))", "its body branches"),
    ("(br_if $done (i32.eqz (i32.load {a4})))", "cannot be counted"),
    ("(i32.store {c4} (i32.clz (i32.load {a4})))", "vectors lack"),
];

/// How a loop goes from 0 to `n`, or back.
#[derive(Clone, Copy, Debug)]
struct Shape {
    /// The test that keeps it going up. It is mirrored to go down.
    test: &'static str,
    goes_down: bool,
    tests_first: bool,
    copies: i32,
}

fn shapes() -> Vec<Shape> {
    let mut shapes = Vec::new();
    for test in ["lt_s", "ne", "le_s", "lt_u", "le_u"] {
        for (goes_down, tests_first) in [(false, false), (true, true), (false, true), (true, false)] {
            shapes.extend([1, 2, 3].map(|copies| Shape { test, goes_down, tests_first, copies }));
        }
    }
    shapes
}

const PLAIN: Shape = Shape { test: "lt_s", goes_down: false, tests_first: false, copies: 1 };

fn module(statement: &str, Shape { test, goes_down, tests_first, copies }: Shape) -> String {
    let copy = |copy: i32| {
        let index = format!("(i32.add (local.get $i) (i32.const {}))", if goes_down { -1 - copy } else { copy });
        let mut text = statement.replace("{i}", &index);
        for (array, size) in ["a", "b", "c"].into_iter().flat_map(|array| [1, 2, 4, 8, 16].map(|size| (array, size))) {
            for (mark, index) in [("", index.clone()), ("-", format!("(i32.sub (local.get $n) {index})"))] {
                let address = format!("(i32.add (local.get ${array}) (i32.mul {index} (i32.const {size})))");
                text = text.replace(&format!("{{{array}{size}{mark}}}"), &address);
            }
        }
        text
    };
    let (body, is_inclusive) = ((0..copies).map(copy).collect::<String>(), i32::from(test.starts_with("le")));
    let (first, step, stays) = match goes_down {
        true => ("(local.get $n)", -copies, format!("(i32.{test} (i32.const {is_inclusive}) (local.get $i))")),
        false => {
            let last = format!("(i32.sub (local.get $n) (i32.const {is_inclusive}))");
            ("(i32.const 0)", copies, format!("(i32.{test} (local.get $i) {last})"))
        }
    };
    let (top, bottom) = match tests_first {
        true => (format!("(br_if $done (i32.eqz {stays}))"), "(br $again)".into()),
        false => (String::new(), format!("(br_if $again {stays})")),
    };
    format!(
        r#"(module (memory (export "memory") 1)
          (func (export "run") (param $a i32) (param $b i32) (param $c i32) (param $n i32) (result i64)
            (local $i i32) (local $s i32) (local $t i32) (local $w i64) (local $k i64) (local $f f64) (local $v v128)
            (local.set $n (i32.mul (local.get $n) (i32.const {copies})))
            (local.set $k (i64.extend_i32_u (local.get $n)))
            (local.set $s (i32.const 7)) (local.set $w (i64.const -3)) (local.set $v (v128.const i32x4 1 2 3 4))
            (local.set $i {first})
            (block $done
              (br_if $done (i32.eqz (local.get $n)))
              (loop $again {top} {body} (local.set $i (i32.add (local.get $i) (i32.const {step}))) {bottom}))
            (i64.add (i64.add (i64.add (local.get $w) (i64.reinterpret_f64 (local.get $f)))
                              (i64.add (i64x2.extract_lane 0 (local.get $v))
                                       (i64.mul (i64x2.extract_lane 1 (local.get $v)) (i64.const 3))))
                     (i64.extend_i32_u (i32.add (i32.add (local.get $s) (local.get $t)) (local.get $i))))))"#
    )
}

const END: i32 = 1 << 16;

/// All that a loop may touch: the last bytes of the memory.
const WINDOW: usize = 12 << 10;

/// Where `a`, `b` and `c` are: apart, the same, a little and a round apart each way, and running out of the memory.
const PLACEMENTS: [[i32; 3]; 8] = [
    [END - 12000, END - 8000, END - 4000],
    [END - 8000, END - 8000, END - 8000],
    [END - 8000, END - 12000, END - 7992],
    [END - 7992, END - 7976, END - 8000],
    [END - 8000, END - 8128, END - 7880],
    [END - 12000, END - 8000, END - 200],
    [END - 136, END - 8000, END - 4000],
    [END - 12000, -16, END - 4000],
];

/// A result, or a trap with its place.
type Outcome = Result<i64, (Trap, Option<usize>)>;

struct Runner {
    module: Module,
    store: Store<()>,
    run: TypedFunc<(i32, i32, i32, i32), i64>,
    memory: Memory,
}

impl Runner {
    fn new(engine: &Engine, text: &str) -> Self {
        let (module, mut store) = (Module::new(engine, text).unwrap(), Store::new(engine, ()));
        let instance = Instance::new(&mut store, &module, &[]).unwrap();
        let (run, memory) = (instance.get_typed_func(&mut store, "run"), instance.get_memory(&mut store, "memory"));
        Self { module, store, run: run.unwrap(), memory: memory.unwrap() }
    }

    /// Gives the memory too.
    fn run(&mut self, data: &[u8], [a, b, c]: [i32; 3], turns: i32) -> (Outcome, &[u8]) {
        self.memory.write(&mut self.store, END as usize - WINDOW, data).unwrap();
        let outcome = self.run.call(&mut self.store, (a, b, c, turns)).map_err(|error| {
            let place = error.downcast_ref::<WasmBacktrace>().unwrap().frames()[0].module_offset();
            (*error.downcast_ref::<Trap>().unwrap(), place)
        });
        (outcome, &self.memory.data(&self.store)[END as usize - WINDOW..])
    }

    fn vectorized_loops(&self) -> u32 {
        self.module.stats()[0].vectorized_loops
    }
}

/// Bytes among which no aligned float is a NaN, whose payload the tiers need not agree on.
fn data() -> Vec<u8> {
    let byte = |index: u32| (index.wrapping_mul(index ^ 0x9e37_79b9).wrapping_mul(0x85eb_ca6b) >> 24) as u8;
    (0..WINDOW as u32).map(|index| byte(index) & if index % 4 == 3 { 0xbf } else { 0xff }).collect()
}

/// Tries every trip count from 0 to 70, and two that fill long rounds of bytes.
fn compare(statement: &str, shape: Shape) -> Runner {
    let (text, data) = (module(statement, shape), data());
    let [mut reference, mut native] =
        [Tier::Stack, Tier::Native].map(|tier| Runner::new(&Mode::only(tier).engine(), &text));
    for (index, placement) in PLACEMENTS.into_iter().enumerate() {
        for turns in (0..=70).step_by(if index == 0 { 1 } else { 7 }).chain([64, 67]) {
            let (expected, found) = (reference.run(&data, placement, turns), native.run(&data, placement, turns));
            assert_eq!(found.0, expected.0, "{statement}\n{shape:?}, {placement:?}, {turns} turns");
            assert!(found.1 == expected.1, "other memory: {statement}\n{shape:?}, {placement:?}, {turns} turns");
        }
    }
    for turns in [128, 170].into_iter().filter(|_| shape.copies == 1) {
        assert!(reference.run(&data, PLACEMENTS[0], turns) == native.run(&data, PLACEMENTS[0], turns), "{statement}");
    }
    native
}

fn verdict(runner: &Runner) -> String {
    let explanation = inspect::explain(&runner.module, &Config::new(), 0, inspect::Scope::Tier(Tier::Native)).unwrap();
    explanation.compilations.iter().flat_map(|compilation| compilation.loops.clone()).collect()
}

fn has_native_code() -> bool {
    Mode::top_tier() == Tier::Native
}

#[test]
fn every_shape_of_loop_is_vectorized() {
    for (statement, shape) in
        VECTORIZED[..2].iter().flat_map(|statement| shapes().into_iter().map(move |it| (statement, it)))
    {
        let runner = compare(statement, shape);
        assert_eq!(
            runner.vectorized_loops(),
            u32::from(has_native_code()),
            "{statement}\n{shape:?}: {}",
            verdict(&runner)
        );
    }
}

/// One `v128` fills a register of NEON.
fn expected_loops(statement: &str) -> u32 {
    u32::from(has_native_code() && !(cfg!(target_arch = "aarch64") && statement.contains("v128")))
}

#[test]
fn every_kind_of_statement_is_vectorized() {
    let shapes = shapes();
    for (index, statement) in VECTORIZED.iter().enumerate() {
        let runner = compare(statement, PLAIN);
        assert_eq!(runner.vectorized_loops(), expected_loops(statement), "{statement}: {}", verdict(&runner));
        (0..3).for_each(|other| drop(compare(statement, shapes[(7 * index + 19 * other) % shapes.len()])));
    }
}

#[test]
fn long_vectors_can_live_in_the_frame() {
    let engine = Engine::new(Mode::only(Tier::Native).config().disable_pass("register-allocation")).unwrap();
    let (plain, data) = (Mode::only(Tier::Stack).engine(), data());
    for statement in VECTORIZED {
        let text = module(statement, PLAIN);
        let (mut reference, mut native) = (Runner::new(&plain, &text), Runner::new(&engine, &text));
        assert!(reference.run(&data, PLACEMENTS[0], 171) == native.run(&data, PLACEMENTS[0], 171), "{statement}");
        assert_eq!(native.vectorized_loops(), expected_loops(statement));
    }
}

#[test]
fn a_loop_that_ends_at_a_byte_is_vectorized() {
    for statement in SEARCHED {
        let runner = compare(statement, PLAIN);
        assert_eq!(runner.vectorized_loops(), u32::from(has_native_code()), "{statement}: {}", verdict(&runner));
        shapes().into_iter().step_by(3).for_each(|shape| drop(compare(statement, shape)));
    }
}

#[test]
fn a_reduction_that_vectors_do_not_fit_is_unrolled() {
    for statement in UNROLLED {
        let verdict = verdict(&compare(statement, PLAIN));
        assert_eq!(verdict.contains("unrolled, but not vectorized: "), has_native_code(), "{statement}: {verdict}");
        shapes().into_iter().step_by(3).step_by(3).for_each(|shape| drop(compare(statement, shape)));
    }
}

#[test]
fn a_loop_that_must_stay_says_why() {
    for (statement, reason) in LEFT {
        let runner = compare(statement, PLAIN);
        let verdict = verdict(&runner);
        assert!(runner.vectorized_loops() == 0 && !verdict.contains("unrolled"), "{statement}: {verdict}");
        assert_eq!(verdict.contains(reason), has_native_code(), "{statement}: {verdict}");
        compare(statement, Shape { copies: 2, goes_down: true, ..PLAIN });
    }
}

#[test]
fn a_loop_is_vectorized_when_it_is_entered_at_its_patchpoint() {
    let data = data();
    for (index, shape) in shapes().into_iter().enumerate().step_by(2) {
        let text = module(VECTORIZED[index % 3], shape);
        let mut reference = Runner::new(&Mode::only(Tier::Stack).engine(), &text);
        let mut climber = Runner::new(&Mode::tier_up_after(10 + index as u32 % 9).engine(), &text);
        assert!(reference.run(&data, PLACEMENTS[0], 70) == climber.run(&data, PLACEMENTS[0], 70), "{shape:?}");
        assert_eq!(climber.module.stats()[0].patchpoint_entries, Mode::top_tier() as u64);
        assert_eq!(climber.vectorized_loops(), u32::from(has_native_code()), "{shape:?}: {}", verdict(&climber));
    }
}

/// In tier 0 and in native code, with fuel and a deadline that is far away.
fn limited_runners(text: &str) -> [Runner; 2] {
    [Tier::Stack, Tier::Native].map(|tier| {
        let engine = Engine::new(Mode::only(tier).config().consume_fuel(true).epoch_interruption(true)).unwrap();
        let mut runner = Runner::new(&engine, text);
        runner.store.set_epoch_deadline(1);
        runner
    })
}

#[test]
fn a_loop_that_is_changed_runs_out_of_fuel_where_tier_0_does() {
    const PLENTY: u64 = 1 << 20;
    let data = data();
    for (index, shape) in shapes().into_iter().enumerate().step_by(2) {
        let statement = [VECTORIZED[0], VECTORIZED[1], UNROLLED[2]][index % 3];
        let mut runners = limited_runners(&module(statement, shape));
        let mut left_of = |placement, fuel| {
            let [expected, found] = runners.each_mut().map(|runner| {
                runner.store.set_fuel(fuel).unwrap();
                let (outcome, memory) = runner.run(&data, placement, 64);
                (outcome, memory.to_vec(), runner.store.get_fuel().unwrap())
            });
            assert!(found == expected, "{statement}\n{shape:?}, {placement:?}, {fuel} fuel");
            expected.2
        };
        for placement in PLACEMENTS {
            let needed = PLENTY - left_of(placement, PLENTY);
            (0..needed)
                .step_by(401)
                .chain(needed.saturating_sub(40)..=needed)
                .for_each(|fuel| _ = left_of(placement, fuel));
        }
        assert_eq!(
            runners[1].vectorized_loops(),
            u32::from(has_native_code() && statement != UNROLLED[2]),
            "{shape:?}"
        );
    }
}

const SUM_OF_SQUARES: &str = "(local.set $s (i32.add (local.get $s) (i32.mul {i} {i})))";

#[test]
fn batches_of_rounds_make_every_turn_once() {
    let (data, mut runners) = (data(), limited_runners(&module(SUM_OF_SQUARES, PLAIN)));
    for turns in [16_383, 16_384, 16_385, 16_416, 32_768, 50_001] {
        let [expected, found] = runners.each_mut().map(|runner| {
            runner.store.set_fuel(1 << 30).unwrap();
            (runner.run(&data, PLACEMENTS[0], turns).0.unwrap(), runner.store.get_fuel().unwrap())
        });
        assert_eq!(found, expected, "{turns} turns");
    }
    assert_eq!(runners[1].vectorized_loops(), u32::from(has_native_code()));
}

#[test]
fn a_deadline_ends_a_loop_that_is_changed() {
    for operand in ["(local.get $i)", "(i64.popcnt (local.get $i))"] {
        let text = format!(
            r#"(module (memory (export "memory") 1)
              (func (export "run") (param i32 i32 i32 i32) (result i64) (local $i i64) (local $sum i64)
                (loop (local.set $sum (i64.xor (local.get $sum) {operand}))
                      (br_if 0 (i64.ne (local.tee $i (i64.add (local.get $i) (i64.const 1))) (i64.const -1))))
                (local.get $sum)))"#
        );
        let [_, mut runner] = limited_runners(&text);
        let engine = runner.store.engine().clone();
        // The first call is for compiling, which a deadline would cut short.
        runner.store.set_fuel(100).unwrap();
        assert_eq!(runner.run(&[], [0; 3], 0).0.unwrap_err().0, Trap::OutOfFuel);
        runner.store.set_fuel(u64::MAX).unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(std::time::Duration::from_millis(20));
                engine.increment_epoch();
            });
            assert_eq!(runner.run(&[], [0; 3], 0).0.unwrap_err().0, Trap::Interrupt);
        });
        // The new loops take 2^40 turns before they leave the rest to the original.
        assert!(i64::MAX as u64 - runner.store.get_fuel().unwrap() < 1 << 40, "{operand}");
        let verdict = verdict(&runner);
        assert_eq!(verdict.contains("is vectorized") || verdict.contains("unrolled"), has_native_code(), "{verdict}");
    }
}

/// A loop over arrays of this storage. They are chosen by `a`, `b` and `c` from a null one and three of several lengths,
/// and the result takes in all their elements. In the statement, `{a}` is element `i` of `a`, and `{b-}` is `n - i`.
fn module_with_arrays(storage: &str, statement: &str) -> String {
    let ty = if storage == "i8" { "i32" } else { storage };
    let get = if storage == "i8" { "array.get_s" } else { "array.get" };
    let (from_index, to_bits) = match ty {
        "i32" => ("i32.wrap_i64", "i64.extend_i32_u"),
        "i64" => ("i64.mul (i64.const 0x123456789)", "i64.add (i64.const 0)"),
        _ => ("f64.convert_i64_s", "i64.reinterpret_f64"),
    };
    let mut statement = statement.replace("{set}", "array.set $list (local.get $z) (i32.wrap_i64 (local.get $i))");
    for (name, array) in [("a", "$x"), ("b", "$y")] {
        for (mark, index) in
            [("", "(local.get $i)"), ("-", "(i64.sub (local.get $end) (local.get $i))"), ("3", "(i64.const 3)")]
        {
            let element = format!("({get} $list (local.get {array}) (i32.wrap_i64 {index}))");
            statement = statement.replace(&format!("{{{name}{mark}}}"), &element);
        }
    }
    format!(
        r#"(module (memory (export "memory") 1) (type $list (array (mut {storage}))) (table $lists 4 (ref null $list))
          (func $work (param $x (ref null $list)) (param $y (ref null $list)) (param $z (ref null $list)) (param $end i64)
            (result i64) (local $i i64) (local $sum i64)
            (block $done (loop $again
              (br_if $done (i64.ge_s (local.get $i) (local.get $end)))
              {statement}
              (local.set $i (i64.add (local.get $i) (i64.const 1))) (br $again)))
            (local.get $sum))
          (func $make (param $which i32) (param $length i32) (local $i i32)
            (table.set $lists (local.get $which) (array.new_default $list (local.get $length)))
            (loop (array.set $list (table.get $lists (local.get $which)) (local.get $i)
                    ({from_index} (i64.extend_i32_u (i32.mul (i32.add (local.get $i) (local.get $which)) (i32.const 77)))))
                  (br_if 0 (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $length)))))
          (func $digest (param $list (ref null $list)) (result i64) (local $i i32) (local $sum i64)
            (loop (local.set $sum (i64.add (i64.mul (local.get $sum) (i64.const 31))
                                           ({to_bits} ({get} $list (local.get $list) (local.get $i)))))
                  (br_if 0 (i32.ne (local.tee $i (i32.add (local.get $i) (i32.const 1))) (array.len (local.get $list)))))
            (local.get $sum))
          (func (export "run") (param $a i32) (param $b i32) (param $c i32) (param $n i32) (result i64)
            (if (i32.lt_s (local.get $n) (i32.const 0)) (then (return (call $digest (table.get $lists (local.get $a))))))
            (call $make (i32.const 1) (i32.const 71)) (call $make (i32.const 2) (i32.const 80)) (call $make (i32.const 3) (i32.const 45))
            (call $work (table.get $lists (local.get $a)) (table.get $lists (local.get $b)) (table.get $lists (local.get $c))
              (i64.extend_i32_u (local.get $n)))))"#
    )
}

#[test]
fn loops_over_arrays_are_vectorized() {
    let cases = [
        ("i64", "(local.set $sum (i64.add (local.get $sum) (i64.mul {a} {b-})))", 1),
        ("i64", "({set} (i64.add {a} {b-}))", 1),
        ("f64", "({set} (f64.add {a} (f64.mul {b3} {b})))", 1),
        ("i8", "({set} (i32.sub {a} {b}))", 1),
        ("i32", "({set} (i32.add {a} {b})) (local.set $sum (i64.add (local.get $sum) (i64.extend_i32_s {b})))", 1),
        ("i64", "(local.set $sum (i64.add (local.get $sum) (i64.div_u {a} (i64.popcnt {b-}))))", 0),
    ];
    for (storage, statement, vectorized) in cases {
        let text = module_with_arrays(storage, statement);
        let [mut reference, mut native] =
            [Tier::Stack, Tier::Native].map(|tier| Runner::new(&Mode::only(tier).engine(), &text));
        for arrays in [[1, 2, 1], [1, 1, 2], [2, 2, 2], [1, 2, 3], [3, 1, 2], [1, 3, 2], [1, 0, 2], [1, 2, 0]] {
            for turns in 0..=70 {
                let [expected, found] = [&mut reference, &mut native]
                    .map(|runner| (runner.run(&[], arrays, turns).0, runner.run(&[], [arrays[2].max(1), 0, 0], -1).0));
                assert_eq!(found, expected, "{statement}, {arrays:?}, {turns} turns");
            }
        }
        let verdict = verdict(&native);
        let wanted = if vectorized == 1 { "is vectorized" } else { "is unrolled" };
        assert_eq!(verdict.contains(wanted), has_native_code(), "{statement}: {verdict}");
    }
}

/// The distance between these elements is 4 GiB, which an address of 32 bits would lose.
#[test]
fn far_elements_of_an_array_are_not_taken_for_one() {
    let far = "(array.get $list (local.get $x) (i32.add (i32.wrap_i64 (local.get $i)) (i32.const 0x20000000)))";
    let statement = format!("(local.set $sum (select {far} (local.get $sum) (i64.lt_s {{a}} (local.get $sum))))");
    let verdict = verdict(&Runner::new(&Mode::only(Tier::Native).engine(), &module_with_arrays("i64", &statement)));
    assert_eq!(verdict.contains("is not vectorized"), has_native_code(), "{verdict}");
}

/// A counter that wraps before it reaches its bound, or that starts beyond it, gives no more turns than it makes.
#[test]
fn counters_near_their_limits_make_the_same_turns() {
    for (ty, test, step) in
        [("i32", "lt_s", 3), ("i32", "gt_u", 1), ("i32", "ge_s", 2), ("i64", "lt_u", -1), ("i64", "ne", 4)]
    {
        let text = format!(
            r#"(module (memory (export "memory") 1)
              (func (export "run") (param $from i32) (param $to i32) (param i32 i32) (result i64)
                (local $i {ty}) (local $end {ty}) (local $sum {ty}) (local $left i32)
                (local.set $i ({0} (local.get $from))) (local.set $end ({0} (local.get $to)))
                (local.set $left (local.get 3))
                (block $done (loop $again
                  (br_if $done (i32.eqz (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
                  (local.set $sum ({ty}.add (local.get $sum) ({ty}.mul (local.get $i) (local.get $i))))
                  (br_if $again ({ty}.{test} (local.tee $i ({ty}.add (local.get $i) ({ty}.const {step}))) (local.get $end)))))
                ({1} (local.get $sum))))"#,
            if ty == "i32" { "i32.add (i32.const 0)" } else { "i64.extend_i32_s" },
            if ty == "i32" { "i64.extend_i32_u" } else { "i64.add (i64.const 0)" },
        );
        let [mut reference, mut native] =
            [Tier::Stack, Tier::Native].map(|tier| Runner::new(&Mode::only(tier).engine(), &text));
        let edges = [0, 40, -1, -41, i32::MAX, i32::MAX - 50, i32::MIN, i32::MIN + 50];
        for bounds in edges.into_iter().flat_map(|from| edges.map(|to| [from, to, 0])) {
            assert_eq!(native.run(&[], bounds, 200).0, reference.run(&[], bounds, 200).0, "{ty}.{test}, {bounds:?}");
        }
        assert_eq!(native.vectorized_loops(), u32::from(has_native_code()), "{ty}.{test}: {}", verdict(&native));
    }
}
