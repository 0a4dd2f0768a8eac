;; Rewrites that look right and are not. The `operators` suite tries each operator with many more constants.

(module
  (memory 1)

  (func (export "by_powers_of_two") (param $x i32) (result i32 i32 i64 i64)
    (i32.div_s (local.get $x) (i32.const 4))
    (i32.rem_s (local.get $x) (i32.const 4))
    (i64.div_s (i64.extend_i32_s (local.get $x)) (i64.const 2))
    (i64.rem_s (i64.extend_i32_s (local.get $x)) (i64.const -2)))

  (func (export "folded") (result i32 i32 i32 i32 i64 i32)
    (i32.div_s (i32.const -7) (i32.const 2))
    (i32.rem_s (i32.const -7) (i32.const 2))
    (i32.shl (i32.const 1) (i32.const 33))
    (i32.shr_s (i32.const -256) (i32.const -28))
    (i64.shr_u (i64.const 256) (i64.const 68))
    (i32.rem_s (i32.const 0x8000_0000) (i32.const -1)))

  (func (export "two_shifts") (param $x i32) (result i32 i32)
    (i32.shl (i32.shl (local.get $x) (i32.const 20)) (i32.const 20))
    (i32.shr_s (i32.shr_s (local.get $x) (i32.const 20)) (i32.const 20)))

  (func (export "overflowing_comparison") (param $x i32) (result i32)
    (i32.gt_s (i32.add (local.get $x) (i32.const 1)) (local.get $x)))

  (func (export "float_identities") (param $x f64) (result f64 f64 f64)
    (f64.add (local.get $x) (f64.const 0))
    (f64.mul (local.get $x) (f64.const 0))
    (f64.sub (f64.const 0) (local.get $x)))

  ;; An unused result does not excuse a trap, and a trap that is never reached must not happen.
  (func (export "unused_quotient") (param i32) (drop (i32.div_u (i32.const 1) (local.get 0))))
  (func (export "unused_load") (param i32) (drop (i32.load (local.get 0))))
  (func (export "unused_conversion") (param f32) (drop (i32.trunc_f32_s (local.get 0))))
  (func (export "self_division") (param i32) (result i32) (i32.div_s (local.get 0) (local.get 0)))
  (func (export "guarded") (param $turns i32) (param $divisor i32) (result i32) (local $sum i32)
    (loop $again
      (if (local.get $divisor)
        (then (local.set $sum (i32.add (local.get $sum) (i32.div_u (i32.const 100) (local.get $divisor))))))
      (if (i32.eqz (local.get $turns)) (then (drop (i32.div_s (i32.const 0x8000_0000) (i32.const -1)))))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $sum))

  (func (export "fill") (local $at i32)
    (loop $again
      (i32.store (i32.shl (local.get $at) (i32.const 2)) (i32.add (local.get $at) (i32.const 1)))
      (br_if $again (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (i32.const 8192)))))

  ;; The running total is read in the loop, so its additions cannot be regrouped.
  (func (export "running_total") (param $count i32) (result i32 i32) (local $at i32) (local $total i32) (local $all i32)
    (loop $again
      (local.set $total (i32.add (local.get $total) (i32.load (i32.shl (local.get $at) (i32.const 2)))))
      (local.set $all (i32.add (local.get $all) (local.get $total)))
      (br_if $again (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (local.get $count))))
    (local.get $total) (local.get $all))

  (func (export "total") (param $count i32) (result i32) (local $at i32) (local $total i32)
    (loop $again
      (local.set $total (i32.add (local.get $total) (i32.load (i32.shl (local.get $at) (i32.const 2)))))
      (br_if $again (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (local.get $count))))
    (local.get $total)))

(assert_return (invoke "by_powers_of_two" (i32.const -7)) (i32.const -1) (i32.const -3) (i64.const -3) (i64.const -1))
(assert_return (invoke "folded")
  (i32.const -3) (i32.const -1) (i32.const 2) (i32.const -16) (i64.const 16) (i32.const 0))
(assert_return (invoke "two_shifts" (i32.const 0x8000_0001)) (i32.const 0) (i32.const -1))
(assert_return (invoke "overflowing_comparison" (i32.const 0x7fff_ffff)) (i32.const 0))
(assert_return (invoke "float_identities" (f64.const -0)) (f64.const 0) (f64.const -0) (f64.const 0))
(assert_return (invoke "float_identities" (f64.const 0)) (f64.const 0) (f64.const 0) (f64.const 0))
(assert_trap (invoke "unused_quotient" (i32.const 0)) "integer divide by zero")
(assert_trap (invoke "unused_load" (i32.const 65533)) "out of bounds memory access")
(assert_trap (invoke "unused_conversion" (f32.const nan)) "invalid conversion to integer")
(assert_trap (invoke "self_division" (i32.const 0)) "integer divide by zero")
(assert_return (invoke "guarded" (i32.const 5000) (i32.const 0)) (i32.const 0))
(assert_return (invoke "guarded" (i32.const 5000) (i32.const 7)) (i32.const 70000))

(invoke "fill")
(assert_return (invoke "running_total" (i32.const 2003)) (i32.const 2007006) (i32.const 1341349010))
(assert_return (invoke "running_total" (i32.const 3)) (i32.const 6) (i32.const 10))
(assert_return (invoke "total" (i32.const 5003)) (i32.const 12517506))
(assert_return (invoke "total" (i32.const 1)) (i32.const 1))
(assert_return (invoke "total" (i32.const 15)) (i32.const 120))
(assert_return (invoke "total" (i32.const 33)) (i32.const 561))
