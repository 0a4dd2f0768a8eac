;; A vector is two words wherever values are only moved, and one value where it is computed.

(module $library
  (global (export "before") (mut i32) (i32.const 7))
  (global (export "shared") (mut v128) (v128.const i64x2 1 2))
  (global (export "fixed") v128 (v128.const i64x2 30 40))
  (func (export "swap") (param v128 i32 v128) (result v128 i32 v128) (local.get 2) (local.get 1) (local.get 0)))
(register "library" $library)

(module
  (import "library" "shared" (global $shared (mut v128)))
  (import "library" "fixed" (global $fixed v128))
  (import "library" "swap" (func $swap (param v128 i32 v128) (result v128 i32 v128)))
  (global $copy v128 (global.get $fixed))
  (global $after (mut i32) (i32.const 5))
  (tag $carrying (param i32 v128 f32))

  ;; One vector waits on the stack and another is the loop's parameter while the tier changes.
  (func (export "across_a_loop") (param $turns i32) (result v128) (local $step v128) (local $unused i64)
    (local.set $step (v128.const i32x4 1 2 3 4))
    (local.get $step)
    (v128.const i32x4 0 0 0 0)
    (loop $again (param v128) (result v128)
      (i32x4.add (local.get $step))
      (local.set $step (i32x4.add (local.get $step) (v128.const i32x4 0 0 0 1)))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (i32x4.sub))

  (func (export "globals") (result v128 i32)
    (global.set $shared (i64x2.add (global.get $shared) (global.get $copy)))
    (global.get $shared) (global.get $after))

  (func (export "tail_call") (param v128) (result v128 i32 v128)
    (return_call $swap (local.get 0) (i32.const 9) (v128.not (local.get 0))))

  (func $throw (param v128) (throw $carrying (i32.const 3) (local.get 0) (f32.const 1.5)))

  ;; `$seen` is assigned in the `try` and read after the handler.
  (func (export "thrown") (param $value v128) (result i32 v128 f32 v128) (local $seen v128)
    (block $caught (result i32 v128 f32)
      (try_table (catch $carrying $caught)
        (local.set $seen (v128.const i64x2 5 6))
        (if (v128.any_true (local.get $value)) (then (call $throw (local.get $value))))
        (local.set $seen (v128.const i64x2 7 8))
        (call $throw (local.get $seen)))
      (unreachable))
    (local.get $seen))

  (func (export "dropped") (param i32) (result i64 v128)
    (i64.const 1) (i64.const 2) (drop)
    (drop (block (result v128) (v128.const i64x2 3 4) (br_if 0 (local.get 0))))
    (select (block (result v128) (br 0 (v128.const i64x2 5 6))) (v128.const i64x2 7 8) (local.get 0))))

(assert_return (invoke "across_a_loop" (i32.const 3000)) (v128.const i32x4 -2999 -5998 -8997 -4510496))
(assert_return (invoke "globals") (v128.const i64x2 31 42) (i32.const 5))
(assert_return (get $library "shared") (v128.const i64x2 31 42))
(assert_return (get $library "before") (i32.const 7))
(assert_return (invoke "tail_call" (v128.const i64x2 0 1)) (v128.const i64x2 -1 -2) (i32.const 9) (v128.const i64x2 0 1))
(assert_return (invoke "thrown" (v128.const i64x2 0 9))
  (i32.const 3) (v128.const i64x2 0 9) (f32.const 1.5) (v128.const i64x2 5 6))
(assert_return (invoke "thrown" (v128.const i64x2 0 0))
  (i32.const 3) (v128.const i64x2 7 8) (f32.const 1.5) (v128.const i64x2 7 8))
(assert_return (invoke "dropped" (i32.const 1)) (i64.const 1) (v128.const i64x2 5 6))
(assert_return (invoke "dropped" (i32.const 0)) (i64.const 1) (v128.const i64x2 7 8))

;; Where the specification allows several answers, every tier gives the same one.
(module
  (func (export "madd") (param v128 v128 v128) (result v128) (f64x2.relaxed_madd (local.get 0) (local.get 1) (local.get 2)))
  (func (export "swizzle") (param v128 v128) (result v128) (i8x16.relaxed_swizzle (local.get 0) (local.get 1)))
  (func (export "dot") (param v128 v128) (result v128) (i16x8.relaxed_dot_i8x16_i7x16_s (local.get 0) (local.get 1))))

(assert_return
  (invoke "madd" (v128.const f64x2 0x1.00000004p+0 2) (v128.const f64x2 0x1.00000004p+0 3) (v128.const f64x2 -0x1.00000008p+0 1))
  (v128.const f64x2 0 7))
(assert_return (invoke "swizzle" (v128.const i64x2 0x0201 0) (v128.const i64x2 0x8011100001 -1)) (v128.const i64x2 0x0101010000000102 0))
(assert_return (invoke "dot" (v128.const i16x8 0x8080 0x0302 0 0 0 0 0 0) (v128.const i16x8 0x8080 0xff01 0 0 0 0 0 0))
  (v128.const i16x8 32767 -1 0 0 0 0 0 0))

;; That holds for the bits of a NaN too.
(module
  (func (export "min") (param v128 v128) (result v128) (f64x2.relaxed_min (local.get 0) (local.get 1)))
  (func (export "max") (param v128 v128) (result v128) (f32x4.relaxed_max (local.get 0) (local.get 1)))
  (func (export "madd") (param v128 v128 v128) (result v128) (f32x4.relaxed_madd (local.get 0) (local.get 1) (local.get 2)))
  (func (export "nmadd") (param v128 v128 v128) (result v128) (f64x2.relaxed_nmadd (local.get 0) (local.get 1) (local.get 2))))

(assert_return (invoke "min" (v128.const i64x2 0 -2) (v128.const i64x2 -1 -3))
  (v128.const i64x2 0x7ff8000000000000 0x7ff8000000000000))
(assert_return (invoke "max" (v128.const i32x4 0 -2 0x7f800001 0) (v128.const i32x4 -1 -3 0 0x3f800000))
  (v128.const i32x4 0x7fc00000 0x7fc00000 0x7fc00000 0x3f800000))
(assert_return
  (invoke "madd" (v128.const i32x4 -1 -1 0 0x7f800001) (v128.const i32x4 -2 -2 -2 0) (v128.const i32x4 -3 0 0 0))
  (v128.const i32x4 -3 -1 -2 0x7fc00001))
(assert_return (invoke "nmadd" (v128.const i64x2 -1 -1) (v128.const i64x2 -2 -2) (v128.const i64x2 -3 0))
  (v128.const i64x2 -3 -1))
