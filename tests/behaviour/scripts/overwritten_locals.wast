;; A local's value is on the operand stack, or still to be read, when the local is overwritten.

(module
  (func $pair (param i32 i32) (result i32 i32) (local.get 1) (i32.sub (local.get 0) (local.get 1)))
  (func $subtract (param i32 i32) (result i32) (i32.sub (local.get 0) (local.get 1)))

  (func (export "straight") (param $x i32) (result i32)
    (local.get $x)
    (local.set $x (i32.const 100))
    (i32.sub (local.get $x)))

  (func (export "on_one_path") (param $x i32) (param $taken i32) (result i32)
    (local.get $x)
    (if (local.get $taken) (then (local.set $x (i32.const 100))))
    (i32.sub (local.get $x)))

  (func (export "unless_branched_over") (param $x i32) (param $skip i32) (result i32)
    (local.get $x)
    (block (br_if 0 (local.get $skip)) (local.set $x (i32.const 100)))
    (i32.sub (local.get $x)))

  (func (export "in_a_loop") (param $x i32) (param $turns i32) (result i32)
    (local.get $x)
    (loop $again
      (local.set $x (i32.add (local.get $x) (i32.const 2)))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (i32.sub (local.get $x)))

  (func (export "tee_chain") (param $a i32) (param $b i32) (param $c i32) (result i32 i32 i32 i32 i32 i32 i32)
    (local.get $a) (local.get $b) (local.get $c)
    (local.tee $a (local.tee $b (local.tee $c (i32.add (local.get $a) (local.get $c)))))
    (local.get $a) (local.tee $a (i32.const 9)) (local.get $b))

  (func (export "post_increment") (param $turns i32) (result i32) (local $x i32) (local $sum i32)
    (loop $again
      (local.get $x)
      (local.tee $x (i32.add (local.get $x) (i32.const 1)))
      (i32.mul)
      (local.set $sum (i32.add (local.get $sum)))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $sum))

  (func (export "rotate") (param $turns i32) (result i32 i32 i32 f64 f64)
    (local $a i32) (local $b i32) (local $c i32) (local $x f64) (local $y f64)
    (local.set $a (i32.const 1)) (local.set $b (i32.const 2)) (local.set $c (i32.const 3))
    (local.set $x (f64.const 4)) (local.set $y (f64.const 5))
    (loop $again
      (local.get $b) (local.get $c) (local.get $a) (local.set $c) (local.set $b) (local.set $a)
      (local.get $x) (local.get $y) (local.set $x) (local.set $y)
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $a) (local.get $b) (local.get $c) (local.get $x) (local.get $y))

  ;; Propagating the copy would read the counter one turn too late.
  (func (export "previous_value") (param $turns i32) (result i32) (local $previous i32)
    (loop $again
      (local.set $previous (local.get $turns))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $previous))

  (func (export "tested_before_the_update") (param $x i32) (result i32 i32) (local $count i32)
    (loop $again
      (local.set $count (i32.add (local.get $count) (i32.const 1)))
      (local.get $x)
      (local.set $x (i32.sub (local.get $x) (i32.const 1)))
      (br_if $again))
    (local.get $count) (local.get $x))

  (func (export "result_into_right_operand") (param $turns i32) (result i32 i64 f64)
    (local $x i32) (local $y i64) (local $z f64)
    (loop $again
      (local.set $x (i32.sub (local.get $turns) (local.get $x)))
      (local.set $x (i32.rotl (local.get $turns) (local.get $x)))
      (local.set $x (select (local.get $turns) (local.get $x) (i32.and (local.get $x) (i32.const 4))))
      (local.set $y (i64.rem_u (i64.const 0x7654_3210_fedc_ba98) (i64.or (local.get $y) (i64.const 0x1_0000_0001))))
      (local.set $y (i64.add (local.get $y) (i64.extend_i32_u (local.get $x))))
      (local.set $z (f64.sub (f64.convert_i32_s (local.get $turns)) (local.get $z)))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $x) (local.get $y) (local.get $z))

  (func (export "results_into_arguments") (param $turns i32) (result i32 i32) (local $a i32) (local $b i32)
    (local.set $a (i32.const 1))
    (loop $again
      (local.set $b (call $subtract (local.get $turns) (local.get $b)))
      (call $pair (local.get $a) (local.get $b))
      (local.set $a) (local.set $b)
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $a) (local.get $b))

  ;; A function's frame is reused, and what one call leaves in it must not become the next one's zero.
  (func $set_on_one_path (param $set i32) (result i64) (local $x i64)
    (if (local.get $set) (then (local.set $x (i64.const -1))))
    (local.get $x))
  (func (export "locals_start_at_zero") (param $turns i32) (result i64) (local $sum i64)
    (loop $again
      (local.set $sum (i64.add (local.get $sum) (call $set_on_one_path (i32.and (local.get $turns) (i32.const 1)))))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $sum)))

(assert_return (invoke "straight" (i32.const 7)) (i32.const -93))
(assert_return (invoke "on_one_path" (i32.const 7) (i32.const 0)) (i32.const 0))
(assert_return (invoke "on_one_path" (i32.const 7) (i32.const 1)) (i32.const -93))
(assert_return (invoke "unless_branched_over" (i32.const 7) (i32.const 0)) (i32.const -93))
(assert_return (invoke "unless_branched_over" (i32.const 7) (i32.const 1)) (i32.const 0))
(assert_return (invoke "in_a_loop" (i32.const 7) (i32.const 5000)) (i32.const -10000))
(assert_return (invoke "tee_chain" (i32.const 1) (i32.const 2) (i32.const 3))
  (i32.const 1) (i32.const 2) (i32.const 3) (i32.const 4) (i32.const 4) (i32.const 9) (i32.const 4))
(assert_return (invoke "post_increment" (i32.const 5000)) (i32.const -1283007960))
(assert_return (invoke "rotate" (i32.const 5003)) (i32.const 3) (i32.const 1) (i32.const 2) (f64.const 5) (f64.const 4))
(assert_return (invoke "previous_value" (i32.const 5000)) (i32.const 1))
(assert_return (invoke "tested_before_the_update" (i32.const 5000)) (i32.const 5001) (i32.const -1))
(assert_return (invoke "result_into_right_operand" (i32.const 5000))
  (i32.const 2) (i64.const 5521468825) (f64.const -2500.0))
(assert_return (invoke "results_into_arguments" (i32.const 5000)) (i32.const -6249999) (i32.const -2500))
(assert_return (invoke "locals_start_at_zero" (i32.const 5000)) (i64.const -2500))
