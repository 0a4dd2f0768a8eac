;; `select` takes the right side for every type, also when its operands do not fit in registers.

(module
  (table $picked 1 funcref)
  (elem declare func $one $two)
  (func $one (result i32) (i32.const 1))
  (func $two (result i32) (i32.const 2))
  (func $half (param f64) (result f64) (f64.mul (local.get 0) (f64.const 0.5)))

  (func (export "externs") (param $a externref) (param $b externref) (param $turns i32) (result externref externref)
    (loop $again
      (select (result externref) (local.get $a) (local.get $b) (i32.ne (local.get $turns) (i32.const 2500)))
      (select (result externref) (local.get $a) (local.get $b) (i32.eq (local.get $turns) (i32.const 2500)))
      (local.set $b) (local.set $a)
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $a) (local.get $b))

  (func (export "functions") (param $turns i32) (result i32) (local $sum i32)
    (loop $again
      (table.set $picked (i32.const 0)
        (select (result funcref) (ref.func $one) (ref.func $two) (i32.rem_u (local.get $turns) (i32.const 5))))
      (local.set $sum (i32.add (local.get $sum) (call_indirect (result i32) (i32.const 0))))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $sum))

  (func (export "constant_condition") (param externref) (result externref externref)
    (select (result externref) (local.get 0) (ref.null extern) (i32.const 2))
    (select (result externref) (local.get 0) (ref.null extern) (i32.const 0)))

  ;; Not a minimum: that would differ for zeros and NaNs.
  (func (export "smaller") (param f64 f64) (result f64)
    (select (local.get 0) (local.get 1) (f64.lt (local.get 0) (local.get 1))))
  (func (export "equal") (param f32 f32) (result i64)
    (select (i64.const -1) (i64.const 0x1_0000_0000) (f32.eq (local.get 0) (local.get 1))))

  ;; Twenty floats are live at once, across calls, and each `select` takes two of them.
  (func (export "under_pressure") (param $turns i32) (result f64) (local $x f64)
    (loop $again
      (f64.add (local.get $x) (f64.const 1)) (call $half (f64.sub (local.get $x) (f64.const 2)))
      (f64.add (local.get $x) (f64.const 3)) (call $half (f64.sub (local.get $x) (f64.const 4)))
      (f64.add (local.get $x) (f64.const 5)) (call $half (f64.sub (local.get $x) (f64.const 6)))
      (f64.add (local.get $x) (f64.const 7)) (call $half (f64.sub (local.get $x) (f64.const 8)))
      (f64.add (local.get $x) (f64.const 9)) (call $half (f64.sub (local.get $x) (f64.const 10)))
      (f64.add (local.get $x) (f64.const 11)) (call $half (f64.sub (local.get $x) (f64.const 12)))
      (f64.add (local.get $x) (f64.const 13)) (call $half (f64.sub (local.get $x) (f64.const 14)))
      (f64.add (local.get $x) (f64.const 15)) (call $half (f64.sub (local.get $x) (f64.const 16)))
      (f64.add (local.get $x) (f64.const 17)) (call $half (f64.sub (local.get $x) (f64.const 18)))
      (f64.add (local.get $x) (f64.const 19)) (call $half (f64.sub (local.get $x) (f64.const 20)))
      (local.set $x (f64.add (select (i32.and (local.get $turns) (i32.const 1))) (local.get $x)))
      (local.set $x (f64.add (select (i32.and (local.get $turns) (i32.const 2))) (local.get $x)))
      (local.set $x (f64.add (select (i32.and (local.get $turns) (i32.const 4))) (local.get $x)))
      (local.set $x (f64.add (select (i32.and (local.get $turns) (i32.const 8))) (local.get $x)))
      (local.set $x (f64.add (select (i32.and (local.get $turns) (i32.const 16))) (local.get $x)))
      (local.set $x (f64.add (select (i32.and (local.get $turns) (i32.const 32))) (local.get $x)))
      (local.set $x (f64.add (select (i32.and (local.get $turns) (i32.const 64))) (local.get $x)))
      (local.set $x (f64.add (select (i32.and (local.get $turns) (i32.const 128))) (local.get $x)))
      (local.set $x (f64.add (select (i32.and (local.get $turns) (i32.const 256))) (local.get $x)))
      (local.set $x (f64.add (select (i32.and (local.get $turns) (i32.const 512))) (local.get $x)))
      (local.set $x (f64.div (local.get $x) (f64.const 16)))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $x)))

(assert_return (invoke "externs" (ref.extern 1) (ref.extern 2) (i32.const 5000)) (ref.extern 2) (ref.extern 1))
(assert_return (invoke "functions" (i32.const 5000)) (i32.const 6000))
(assert_return (invoke "constant_condition" (ref.extern 1)) (ref.extern 1) (ref.null extern))
(assert_return (invoke "smaller" (f64.const -0) (f64.const 0)) (f64.const 0))
(assert_return (invoke "smaller" (f64.const nan) (f64.const 1)) (f64.const 1))
(assert_return (invoke "smaller" (f64.const 1) (f64.const nan:0x123)) (f64.const nan:0x123))
(assert_return (invoke "equal" (f32.const nan) (f32.const nan)) (i64.const 0x1_0000_0000))
(assert_return (invoke "equal" (f32.const 0) (f32.const -0)) (i64.const -1))
(assert_return (invoke "under_pressure" (i32.const 5000)) (f64.const -2.5141418003450733))
