;; A comparison and the branch on it are apart, or something changes between them.

(module
  (memory 1)
  (global $counter (mut i32) (i32.const 0))
  (func $bump (global.set $counter (i32.add (global.get $counter) (i32.const 1))))

  (func (export "in_an_earlier_block") (param $x i32) (param $change i32) (result i32)
    (i32.lt_s (local.get $x) (i32.const 10))
    (if (local.get $change) (then (local.set $x (i32.const 99))))
    (if (result i32) (then (local.get $x)) (else (i32.const -1))))

  (func (export "from_either_arm") (param $x i32) (param $signed i32) (result i32)
    (block $small
      (br_if $small
        (if (result i32) (local.get $signed)
          (then (i32.lt_s (local.get $x) (i32.const 10)))
          (else (i32.lt_u (local.get $x) (i32.const 10)))))
      (return (i32.const 0)))
    (i32.const 1))

  (func (export "or_from_a_branch") (param $x i32) (param $early i32) (result i32)
    (block $condition (result i32)
      (drop (br_if $condition (i32.const 1) (local.get $early)))
      (i32.eq (local.get $x) (i32.const 5)))
    (if (result i32) (then (i32.const 10)) (else (i32.const 20))))

  (func (export "operand_overwritten") (param $x i32) (result i32)
    (i32.eqz (local.get $x))
    (local.set $x (i32.add (local.get $x) (i32.const 1)))
    (if (result i32) (then (local.get $x)) (else (i32.const -1))))

  ;; The first turn tests a comparison from before the loop, the others one from its end.
  (func (export "as_loop_parameter") (param $x i32) (result i32) (local $count i32)
    (block $done
      (i32.eqz (local.get $x))
      (loop $again (param i32)
        (br_if $done)
        (local.set $count (i32.add (local.get $count) (i32.const 1)))
        (br $again (i32.ge_u (local.get $count) (local.get $x)))))
    (local.get $count))

  (func (export "used_twice") (param $turns i32) (result i32) (local $odd i32) (local $sum i32)
    (loop $again
      (if (local.tee $odd (i32.ne (i32.and (local.get $turns) (i32.const 1)) (i32.const 0)))
        (then (local.set $sum (i32.add (local.get $sum) (i32.const 10)))))
      (local.set $sum (i32.add (local.get $sum) (local.get $odd)))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $sum))

  (func (export "across_a_call") (param $turns i32) (result i32) (local $count i32)
    (loop $again
      (i32.lt_u (global.get $counter) (i32.const 3000))
      (call $bump)
      (if (then (local.set $count (i32.add (local.get $count) (i32.const 1)))))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $count))

  (func (export "across_a_store") (param $turns i32) (result i32) (local $count i32)
    (loop $again
      (i32.load (i32.const 0))
      (i32.store (i32.const 0) (local.get $turns))
      (if (i32.eq (local.get $turns)) (then (return (i32.const -1))))
      (local.set $count (i32.add (local.get $count) (i32.load (i32.const 0))))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $count))

  ;; "Not less" is not "greater or equal" when an operand is a NaN.
  (func (export "negated") (param f64 f64) (result i32) (local $bits i32)
    (if (i32.eqz (f64.lt (local.get 0) (local.get 1))) (then (local.set $bits (i32.const 1))))
    (if (f64.ge (local.get 0) (local.get 1)) (then (local.set $bits (i32.or (local.get $bits) (i32.const 2)))))
    (block (br_if 0 (f64.eq (local.get 0) (local.get 0))) (local.set $bits (i32.or (local.get $bits) (i32.const 4))))
    (local.get $bits))

  ;; What the first test proved about the local no longer holds at the second.
  (func (export "known_then_changed") (param $x i32) (param $change i32) (result i32)
    (if (i32.eqz (local.get $x))
      (then
        (if (local.get $change) (then (local.set $x (i32.const 1))))
        (if (i32.eqz (local.get $x)) (then (return (i32.const 10))))
        (return (i32.const 20))))
    (i32.const 30)))

(assert_return (invoke "in_an_earlier_block" (i32.const 3) (i32.const 1)) (i32.const 99))
(assert_return (invoke "in_an_earlier_block" (i32.const 3) (i32.const 0)) (i32.const 3))
(assert_return (invoke "in_an_earlier_block" (i32.const 30) (i32.const 1)) (i32.const -1))
(assert_return (invoke "from_either_arm" (i32.const -1) (i32.const 1)) (i32.const 1))
(assert_return (invoke "from_either_arm" (i32.const -1) (i32.const 0)) (i32.const 0))
(assert_return (invoke "or_from_a_branch" (i32.const 4) (i32.const 1)) (i32.const 10))
(assert_return (invoke "or_from_a_branch" (i32.const 4) (i32.const 0)) (i32.const 20))
(assert_return (invoke "or_from_a_branch" (i32.const 5) (i32.const 0)) (i32.const 10))
(assert_return (invoke "operand_overwritten" (i32.const 0)) (i32.const 1))
(assert_return (invoke "operand_overwritten" (i32.const -1)) (i32.const -1))
(assert_return (invoke "as_loop_parameter" (i32.const 5000)) (i32.const 5000))
(assert_return (invoke "as_loop_parameter" (i32.const 0)) (i32.const 0))
(assert_return (invoke "used_twice" (i32.const 5000)) (i32.const 27500))
(assert_return (invoke "across_a_call" (i32.const 5000)) (i32.const 3000))
(assert_return (invoke "across_a_store" (i32.const 5000)) (i32.const 12502500))
(assert_return (invoke "negated" (f64.const nan) (f64.const 1)) (i32.const 5))
(assert_return (invoke "negated" (f64.const 2) (f64.const 1)) (i32.const 3))
(assert_return (invoke "negated" (f64.const 0) (f64.const 1)) (i32.const 0))
(assert_return (invoke "known_then_changed" (i32.const 0) (i32.const 0)) (i32.const 10))
(assert_return (invoke "known_then_changed" (i32.const 0) (i32.const 1)) (i32.const 20))
(assert_return (invoke "known_then_changed" (i32.const 1) (i32.const 0)) (i32.const 30))

;; A test of some bits of a load, whose outcome is a number in one block and a condition in another.
(module
  (memory 1) (data (i32.const 8) "\20\01")
  (func (export "bit") (param $turns i32) (result i32) (local $holds i32) (local $sum i32)
    (local.set $holds (i64.eqz (i64.and (i64.load32_u (i32.const 8)) (i64.const 32))))
    (loop
      (local.set $sum (i32.add (local.get $sum) (select (i32.const 1) (i32.const 10000) (local.get $holds))))
      (br_if 0 (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (i32.sub (local.get $sum) (local.get $holds)))
  (func (export "other bit") (param $turns i32) (result i32) (local $holds i32) (local $sum i32)
    (local.set $holds (i32.ne (i32.and (i32.load (i32.const 8)) (i32.const 0x100)) (i32.const 0)))
    (loop
      (local.set $sum (i32.add (local.get $sum) (select (i32.const 1) (i32.const 10000) (local.get $holds))))
      (br_if 0 (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (i32.sub (local.get $sum) (local.get $holds)))
  (func (export "byte") (param $turns i32) (result i32) (local $holds i32) (local $sum i32)
    (local.set $holds (i32.lt_u (i32.and (i32.load (i32.const 8)) (i32.const 0xff)) (i32.const 9)))
    (loop
      (local.set $sum (i32.add (local.get $sum) (select (i32.const 1) (i32.const 10000) (local.get $holds))))
      (br_if 0 (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (i32.sub (local.get $sum) (local.get $holds))))
(assert_return (invoke "bit" (i32.const 3)) (i32.const 30000))
(assert_return (invoke "other bit" (i32.const 3)) (i32.const 2))
(assert_return (invoke "byte" (i32.const 3)) (i32.const 30000))
