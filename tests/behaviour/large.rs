//! Scripts in which a count, a slot number or a distance outgrows 8 or 16 bits, or a function the optimizer's allowances.

/// `each(0)`, `each(1)` and so on, joined by spaces.
fn repeat(count: usize, each: impl Fn(usize) -> String) -> String {
    (0..count).map(each).collect::<Vec<_>>().join(" ")
}

/// Functions with far more parameters and results than there are registers, reached by every kind of call.
pub fn wide_signatures() -> String {
    [5, 7, 9, 17, 40, 1000].map(wide_signature).concat()
}

fn wide_signature(count: usize) -> String {
    const TURNS: usize = 12;
    let ty = |index: usize| ["i64", "f64", "i32", "f32"][index % 4];
    let types = repeat(count, |index| ty(index).into());
    let constants =
        |shift: usize| repeat(count, |index| format!("({}.const {})", ty(index), source(index, count, shift) * 3 + 1));
    let rotated = repeat(count, |index| format!("(local.get {})", source(index, count, 1)));
    let unchanged = repeat(count, |index| format!("(local.get {index})"));
    let (arguments, after_one_turn, after_all) = (constants(0), constants(3), constants(3 * TURNS));
    format!(
        r#"
(module
  (type $wide (func (param {types}) (result {types})))
  (table funcref (elem $last))
  (func $first (export "first") (type $wide) (return_call $second {rotated}))
  (func $second (type $wide) (call $third {rotated}))
  (func $third (type $wide) (return_call_indirect (type $wide) {rotated} (i32.const 0)))
  (func $last (type $wide) {unchanged})
  (func (export "from_nothing") (result {types}) (return_call $first {arguments}))
  (func (export "turns") (type $wide) (local $turn i32)
    {unchanged}
    (loop $again (type $wide)
      (call $first)
      (br_if $again (i32.lt_u (local.tee $turn (i32.add (local.get $turn) (i32.const 1))) (i32.const {TURNS}))))))
(assert_return (invoke "first" {arguments}) {after_one_turn})
(assert_return (invoke "from_nothing") {after_one_turn})
(assert_return (invoke "turns" {arguments}) {after_all})
"#
    )
}

/// Where the value at `index` came from, once those of each type have been rotated by `shift` places.
fn source(index: usize, count: usize, shift: usize) -> usize {
    let of_this_type = (count - index % 4).div_ceil(4);
    (index / 4 + shift) % of_this_type * 4 + index % 4
}

/// Nearly as many locals as a function may have, a sample of which are live around a loop.
pub fn many_locals() -> String {
    const LOCALS: usize = 49_000;
    const STEP: usize = 70;
    let local = |index: usize| 1 + index * STEP;
    let sampled = LOCALS / STEP;
    let declarations = "i64 ".repeat(LOCALS);
    let updates =
        repeat(sampled, |index| format!("(local.set {0} (i64.add (local.get {0}) (i64.const {index})))", local(index)));
    let sum = repeat(sampled, |index| format!("(i64.add (local.get {}))", local(index)));
    let expected = 20 * (0..sampled).sum::<usize>();
    format!(
        r#"
(module
  (func (export "sum") (param $turns i32) (result i64) (local {declarations})
    (loop $again {updates} (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get {LOCALS}) {sum}))
(assert_return (invoke "sum" (i32.const 20)) (i64.const {expected}))
(assert_return (invoke "sum" (i32.const 20)) (i64.const {expected}))
"#
    )
}

/// More operands than fit in 16 bits of frame offset, waiting while a loop runs.
pub fn deep_operand_stack() -> String {
    const DEPTH: usize = 9000;
    let pushes = repeat(DEPTH, |index| format!("(i32.add (local.get 0) (i32.const {index}))"));
    let additions = "i32.add ".repeat(DEPTH - 1);
    let expected = (0..DEPTH).map(|index| 10 + index).sum::<usize>();
    format!(
        r#"
(module
  (func (export "sum") (param i32) (result i32)
    {pushes}
    (loop $again (br_if $again (local.tee 0 (i32.sub (local.get 0) (i32.const 1)))))
    {additions}))
(assert_return (invoke "sum" (i32.const 10)) (i32.const {expected}))
"#
    )
}

/// A loop around a `br_table` with thousands of nested arms, each of which picks the next: the shape of Go's output.
pub fn many_arms() -> String {
    const ARMS: usize = 5000;
    // Coprime to the number of arms, so the walk visits each once before it returns to the first.
    const STRIDE: usize = 1237;
    let blocks = "block ".repeat(ARMS);
    let labels = repeat(ARMS, |arm| arm.to_string());
    let arms = repeat(ARMS, |arm| {
        let next = (arm + STRIDE) % ARMS;
        let leave = if next == 0 {
            "(return (local.get $sum))".into()
        } else {
            format!("(local.set $arm (i32.const {next})) (br $dispatch)")
        };
        format!("end (local.set $sum (i32.add (i32.mul (local.get $sum) (i32.const 3)) (i32.const {arm}))) {leave}")
    });
    let expected = (0..ARMS).fold(0u32, |sum, step| sum.wrapping_mul(3).wrapping_add((step * STRIDE % ARMS) as u32));
    format!(
        r#"
(module
  (func (export "walk") (param $arm i32) (result i32) (local $sum i32)
    loop $dispatch {blocks} (br_table {labels} (local.get $arm)) {arms} end
    unreachable))
(assert_return (invoke "walk" (i32.const 0)) (i32.const {expected}))
"#
    )
}

/// Branches forwards and backwards over more than 64 KiB of code in any tier.
pub fn long_branches() -> String {
    const STEPS: u32 = 12_000;
    let steps = repeat(STEPS as usize, |step| {
        format!("(local.set $hash (i32.xor (i32.mul (local.get $hash) (i32.const 31)) (i32.const {step})))")
    });
    let expected = (0..5).fold(1u32, |hash, _| (0..STEPS).fold(hash, |hash, step| hash.wrapping_mul(31) ^ step));
    format!(
        r#"
(module
  (func (export "hash") (param $turns i32) (param $hash i32) (result i32)
    (loop $again
      (if (i32.and (local.get $turns) (i32.const 1)) (then {steps}))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $hash)))
(assert_return (invoke "hash" (i32.const 10) (i32.const 1)) (i32.const {expected}))
"#
    )
}

/// More values live across more edges than the allocator is allowed. With `nest`, that many loops in one another also
/// make the frontiers, the phis and the states of the patchpoints too large.
pub fn crowded(nest: usize) -> String {
    const LOCALS: usize = 520;
    const TURNS: usize = 14;
    let declarations = "i64 ".repeat(LOCALS);
    let updates = repeat(LOCALS, |index| {
        let (local, bit) = (index + 1, 1 << (index % 4));
        let add = format!("(local.set {local} (i64.add (local.get {local}) (i64.const {local})))");
        format!("(if (i32.and (local.get $turns) (i32.const {bit})) (then {add}))")
    });
    let loops = "loop ".repeat(nest)
        + &"(br_if 0 (local.tee $turns (i32.shr_u (local.get $turns) (i32.const 1)))) end ".repeat(nest);
    let sum = repeat(LOCALS, |index| format!("(i64.mul (i64.const 3)) (i64.add (local.get {}))", index + 1));
    let last = |index: usize| (index + 1) * (1..=TURNS).filter(|turn| turn >> (index % 4) & 1 == 1).count();
    let expected = (0..LOCALS).fold(0u64, |hash, index| hash.wrapping_mul(3).wrapping_add(last(index) as u64));
    format!(
        r#"
(module
  (func (export "hash") (param $turns i32) (result i64) (local {declarations})
    (loop $again
      {updates}
      (if (i32.lt_s (local.get $turns) (i32.const 0)) (then {loops}))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (i64.const 0) {sum}))
(assert_return (invoke "hash" (i32.const {TURNS})) (i64.const {expected}))
(assert_return (invoke "hash" (i32.const {TURNS})) (i64.const {expected}))
"#
    )
}

/// A label's depth, a `br_table`'s length and a field's offset above 65,535.
pub fn deep_labels_and_far_fields() -> String {
    const DEPTH: usize = 66_000;
    const FIELDS: usize = 9000;
    let (open, close, arms) = ("block ".repeat(DEPTH), "end ".repeat(DEPTH), "0 ".repeat(DEPTH));
    let (fields, last) = ("(field (mut i64)) ".repeat(FIELDS), FIELDS - 1);
    format!(
        r#"
(module
  (type $long (struct {fields}))
  (func (export "count") (param $arm i32) (result i64) (local $object (ref $long))
    (local.set $object (struct.new_default $long))
    loop $again
      block $done
        {open} (br_table {arms} $done (local.get $arm)) {close}
        (struct.set $long {last} (local.get $object) (i64.add (struct.get $long {last} (local.get $object)) (i64.const 1)))
        (local.set $arm (i32.add (local.get $arm) (i32.const 100)))
        br $again
      end
    end
    (struct.get $long {last} (local.get $object))))
(assert_return (invoke "count" (i32.const 64000)) (i64.const 20))
"#
    )
}

/// Function, global and table indices above 65,535.
pub fn many_functions() -> String {
    const FILLER: usize = 66_000;
    let filler = "(func) (global i32 (i32.const 0)) ".repeat(FILLER);
    format!(
        r#"
(module
  {filler}
  (global $total (mut i32) (i32.const 0))
  (table 70000 funcref)
  (elem (i32.const 69999) $add)
  (func $add (param i32) (global.set $total (i32.add (global.get $total) (local.get 0))))
  (func (export "total") (param $turns i32) (result i32)
    (loop $again
      (call $add (i32.const 1))
      (call_indirect (param i32) (i32.const 100) (i32.const 69999))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (global.get $total)))
(assert_return (invoke "total" (i32.const 20)) (i32.const 2020))
"#
    )
}
