//! Functions that are large in one way, at any size. `tools/scaling` measures them, and `growth.rs` counts their work.

/// Writes the instructions of a function that has so many of something.
pub type Shape = fn(usize) -> String;

/// Each shape with its name. Those that are *wide* have as many values live as they have blocks or calls.
pub const SHAPES: &[(&str, Shape)] = &[
    ("diamonds", |n| each(n, |i| format!("call $get if {} end", mix(1, i)))),
    ("one-exit", |n| format!("block {} end", each(n, |_| "call $get local.tee 1 br_if 0".into()))),
    ("known-conditions", |n| each(n, |i| format!("local.get 1 if call $get local.set 2 else {} end", mix(2, i)))),
    ("fall-through", |n| {
        let tests = each(n, |i| format!("local.get 2 i32.const {i} i32.eq br_if {i}"));
        format!("call $get local.set 2 {} {tests} {}", "block ".repeat(n), each(n, |i| format!("end {}", mix(1, i))))
    }),
    ("nested-blocks", |n| "block ".repeat(n) + &each(n, |i| format!("call $get br_if 0 {} end", mix(1, i)))),
    ("nested-ifs", |n| "call $get if ".repeat(n) + &each(n, |i| format!("{} end", mix(1, i)))),
    ("nested-loops", |n| "loop ".repeat(n) + &each(n, |i| format!("{} call $get br_if 0 end", mix(1, i)))),
    ("nested-whiles", |n| {
        "block loop call $get br_if 1 ".repeat(n) + &each(n, |i| format!("{} br 0 end end", mix(1, i)))
    }),
    ("loops", |n| each(n, |i| format!("loop {} call $get br_if 0 end", mix(1, i)))),
    ("vector-loops", |n| each(n / 4, |_| VECTOR_LOOP.into())),
    ("calls", |n| each(n, |_| "local.get 1 call $use call $get local.set 1".into())),
    ("inlined-calls", |n| each(n, |_| "local.get 1 call $small local.set 1".into())),
    ("indirect-calls", |n| each(n, |_| "local.get 1 local.get 0 call_indirect (param i32)".into())),
    ("locals", |n| each(locals(n), |i| format!("local.get {i} local.tee {} call $use", i + 1))),
    ("wide-calls", |n| wide(n, &"local.get 0 call $use ".repeat(n))),
    ("wide-diamonds", |n| wide(n, &each(n, |i| format!("call $get if {} end", mix(local(n, i), i))))),
    ("wide-loops", |n| wide(n, &each(n, |i| format!("loop {} call $get br_if 0 end", mix(local(n, i), i))))),
    ("wide-nest", |n| {
        let turns = each(n, |i| format!("{} br 0 end end", mix(local(n, i), i)));
        wide(n, &("block loop call $get br_if 1 ".repeat(n) + &turns))
    }),
    ("wide-operands", |n| {
        let (pushes, exits) = ("call $get ".repeat(n), "call $get br_if 0 ".repeat(n));
        format!("block local.get 1 {pushes} {exits} {} local.set 1 end", "i32.add ".repeat(n))
    }),
    ("wide-redundancy", |n| {
        let products = each(n, |i| format!("local.get 0 i32.const {} i32.mul call $use", 2 * i + 1001));
        format!("{products} {} {products}", "call $get if call $get drop end ".repeat(n))
    }),
    ("wide-handler", |n| {
        let calls = each(n, |i| format!("call $get local.set {}", local(n, i)));
        wide(n, &format!("block try_table (catch_all 0) {calls} end end"))
    }),
    ("wide-switch", |n| wide(n, &switch(n, |i| format!("{} br {}", mix(local(n, i), i), n - i - 1)))),
    ("wide-dispatch", |n| wide(n, &dispatch(n / 2, |i| mix(local(n, i), i)))),
    ("wide-boxes", |n| {
        let boxes = each(n, |_| "local.get 0 ref.null $pair struct.new $pair".into());
        let reads = "struct.get $pair 0 call $use ".repeat(n);
        format!("{boxes} loop call $get br_if 0 end {reads}")
    }),
    ("handlers", |n| each(n, |_| "block try_table (catch_all 0) call $get local.tee 1 call $use end end".into())),
    ("nested-handlers", |n| {
        "block try_table (catch $tag 0) call $get local.set 1 ".repeat(n) + &"end end local.get 1 call $use ".repeat(n)
    }),
    ("legacy-handlers", |n| {
        each(n / 2, |i| format!("try call $get local.tee 1 call $use catch $tag {} end", mix(1, i)))
    }),
    ("nested-legacy", |n| {
        let ends = ["delegate 0", "catch_all local.get 1 call $use rethrow 0 end"];
        "try call $get local.set 1 ".repeat(n) + &each(n, |i| ends[i % 2].into())
    }),
    ("clauses", |n| format!("try call $get local.set 1 {} end", each(n, |i| format!("catch $tag {}", mix(1, i))))),
    ("switch", |n| switch(n, |i| format!("{} br {}", mix(1, i), n - i - 1))),
    ("switch-values", |n| {
        let (open, arms) = ("block (result i32) ".repeat(n), each(n, |i| format!("end i32.const {i} i32.xor")));
        format!("{open} call $get call $get br_table {} {arms} local.set 1", each(n, |i| i.to_string()))
    }),
    ("interpreter", |n| {
        let arms = switch(n, |i| format!("{} br {}", mix(1 + i % 8, i), n - i - 1));
        format!("loop {arms} {} call $get br_if 0 end", each(n, |i| mix(1 + i % 8, i)))
    }),
    ("state-machine", |n| dispatch(n / 2, |i| mix(1 + i % 4, i))),
    ("go", go),
    ("memory", |n| {
        let step = |i| format!("local.get 0 local.get 0 i32.load offset={} local.get 1 i32.add local.tee 1", 8 * i);
        each(n, |i| format!("{} i32.store offset={}", step(i), 4 * i))
    }),
    ("selects", |n| each(n, |i| format!("local.get 1 i32.const {i} local.get 1 i32.load select local.set 1"))),
    ("allocations", |n| each(n, |_| "call $get global.get $list struct.new $pair global.set $list".into())),
    ("arrays", |n| {
        let step = |i| format!("global.get $array local.get 1 i32.const {i} i32.add array.get $numbers local.set 1");
        each(n, step)
    }),
];

/// A module whose last function, exported as `f`, has this shape. It returns at once if its argument is 0.
pub fn module(shape: Shape, size: usize) -> String {
    format!(
        r#"(module
  (type $pair (struct (field (mut i32)) (field (ref null $pair))))
  (type $numbers (array (mut i32)))
  (import "host" "get" (func $get (result i32)))
  (import "host" "use" (func $use (param i32)))
  (memory 1) (table 1 funcref) (tag $tag)
  (global $global (mut i32) (i32.const 0))
  (global $list (mut (ref null $pair)) (ref.null $pair))
  (global $array (mut (ref null $numbers)) (ref.null $numbers))
  (func $small (param i32) (result i32) (i32.clz (local.get 0)))
  (func (export "f") (param i32) (local {})
    (br_if 0 (i32.eqz (local.get 0)))
    {}
    {}))"#,
        "i32 ".repeat(locals(size) + 10),
        shape(size),
        each(8, |i| format!("local.get {} call $use", i + 1)),
    )
}

const VECTOR_LOOP: &str = "i32.const 0 local.set 2
    loop
      local.get 2 local.get 2 i32.load local.get 0 i32.add i32.store
      local.get 2 i32.const 4 i32.add local.tee 2 i32.const 4096 i32.ne br_if 0
    end";

fn each(count: usize, part: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| part(index) + " ").collect()
}

/// How many locals go with a size. A function may have 50,000.
fn locals(size: usize) -> usize {
    size * 2 / 5
}

/// One of those, in turn.
fn local(size: usize, index: usize) -> usize {
    1 + index % locals(size)
}

/// Changes a local in a way that does not fold.
fn mix(local: usize, salt: usize) -> String {
    format!("local.get {local} local.get 0 i32.mul i32.const {salt} i32.xor local.set {local}")
}

/// Keeps every local live across `body`.
fn wide(size: usize, body: &str) -> String {
    let writes = each(locals(size), |i| format!("call $get local.set {}", i + 1));
    format!("{writes} {body} {}", each(locals(size), |i| format!("local.get {} call $use", i + 1)))
}

/// A `br_table` with a target for each arm, within one more block.
fn switch(arms: usize, arm: impl Fn(usize) -> String) -> String {
    let (open, labels) = ("block ".repeat(arms + 1), each(arms, |i| i.to_string()));
    format!("{open} call $get br_table {labels} {} end", each(arms, |i| format!("end {}", arm(i))))
}

/// A loop around a `br_table`, each of whose arms picks one of two others from all over it. An arm is two blocks.
fn dispatch(arms: usize, work: impl Fn(usize) -> String) -> String {
    let state = locals(2 * arms) + 9;
    let arm = |i: usize| {
        let go_to = |next: usize, depth: usize| format!("i32.const {} local.set {state} br {depth}", next % (arms + 1));
        format!("end {} call $get if {} end {}", work(i), go_to(i * 7 + 3, arms - i + 1), go_to(i + 1, arms - i))
    };
    let (open, labels) = ("block ".repeat(arms + 1), each(arms + 1, |i| i.to_string()));
    format!("call $get local.set {state} loop {open} local.get {state} br_table {labels} {} end end", each(arms, arm))
}

/// As Go writes a function: every block can be resumed at, jumps go round the loop, and each call may unwind.
fn go(blocks: usize) -> String {
    let block = |i: usize| {
        let (dispatch, register) = (blocks - i - 1, 1 + i % 7);
        let jump = |to: usize| {
            let to = to.min(blocks - 1);
            format!("local.get {register} i32.eqz if i32.const {to} local.set 9 br {} end", dispatch + 1)
        };
        let rest = match i % 8 {
            0 | 4 => format!("local.get 8 local.get {register} i32.store offset=8 call $get br_if {}", dispatch + 1),
            1 | 5 => format!("global.get $global local.tee 8 i32.load offset={} local.set {register}", i % 64 * 8),
            7 => jump(i.saturating_sub(5 + i % 24)),
            _ => jump(i + 2 + i % 5),
        };
        format!("end {} {rest}", mix(register, i))
    };
    let (open, labels) = ("block ".repeat(blocks), each(blocks, |i| i.to_string()));
    format!("call $get local.set 9 block loop {open} local.get 9 br_table {labels} {} end end", each(blocks, block))
}
