;; Baseline code keeps the top six operands in registers, as constants or as names of locals, and puts off comparisons.
;; Each function is at an edge of that.
(module
  (memory 1)
  (global $g (mut i32) (i32.const 5))
  (type $mix (func (param i32 f32 i64 f64 i32 i32 i32 i32 i32) (result f64 i32 f32)))
  (table funcref (elem $mix))

  (func $mix (type $mix)
    (f64.add (local.get 3) (f64.convert_i64_s (local.get 2)))
    (i32.sub (i32.sub (i32.sub (local.get 8) (local.get 7)) (i32.mul (local.get 6) (local.get 5))) (i32.shl (local.get 4) (local.get 0)))
    (local.get 1))
  (func $minus (param i32 i32) (result i32) (i32.sub (local.get 0) (local.get 1)))

  ;; A local is written while its old value is on the stack, at each depth.
  (func (export "overwritten") (param i32) (result i32)
    local.get 0 local.get 0 local.get 0 local.get 0 local.get 0 local.get 0 local.get 0
    (local.set 0 (i32.const 1000))
    local.get 0
    i32.add i32.add i32.add i32.add i32.add i32.add i32.add)
  (func (export "overwritten-on-one-path") (param i32 i32) (result i32)
    local.get 0
    (block (br_if 0 (local.get 1)) (local.set 0 (i32.const 100)))
    local.get 0
    i32.sub)

  ;; Eight computed values share six registers, and a division needs two of those.
  (func (export "deep") (param i32) (result i32)
    (i32.add (local.get 0) (i32.const 1)) (i32.add (local.get 0) (i32.const 2)) (i32.add (local.get 0) (i32.const 3))
    (i32.add (local.get 0) (i32.const 4)) (i32.add (local.get 0) (i32.const 5)) (i32.add (local.get 0) (i32.const 6))
    (i32.mul (local.get 0) (i32.const 7)) (i32.sub (local.get 0) (i32.const 8))
    i32.div_u i32.sub i32.sub i32.sub i32.sub i32.sub i32.sub)

  ;; A comparison is used by something that is no branch, is negated twice, and chooses between deep operands.
  (func (export "compared") (param i32 i64) (result i32 i32 i32)
    (i32.add (i32.lt_s (local.get 0) (i32.const 0)) (i32.eqz (i32.eqz (i64.gt_u (local.get 1) (i64.const 0xffffffff)))))
    (i32.clz (i64.eqz (local.get 1)))
    (select (global.get $g) (i32.const -1) (i32.ge_u (local.get 0) (global.get $g))))

  ;; Arguments start at a depth whose register is another's, and some go through the buffer.
  (func (export "shifted") (param i32) (result i32)
    (i32.add (local.get 0) (i32.const 1))
    (call $minus (i32.add (local.get 0) (i32.const 20)) (i32.add (local.get 0) (i32.const 3)))
    i32.mul)
  (func (export "mixed") (param i32) (result i32 f64 i32 f32)
    (i32.add (local.get 0) (i32.const 1))
    (call_indirect (type $mix)
      (i32.const 1) (f32.const -2.5) (i64.const -0x100000000) (f64.const 0.5) (i32.add (local.get 0) (i32.const 2))
      (i32.const -1) (local.get 0) (i32.mul (local.get 0) (local.get 0)) (i32.const 1000) (i32.const 0)))

  ;; Constants that are no immediates, and addresses whose sum passes 2^31 and 2^32.
  (func (export "constants") (param i64) (result i64 i64)
    (i64.store (i32.const 8) (i64.const 0x80000000))
    (i64.add (i64.load (i32.const 8)) (i64.and (local.get 0) (i64.const 0xffffffff)))
    (i64.extend_i32_u (block (result i32) (br 0 (i32.const -1)))))
  (func (export "far-constant") (result i32) (i32.load offset=0xfffffffc (i32.const 8)))
  (func (export "far-offset") (param i32) (result i32) (i32.load offset=0x80000000 (local.get 0)))
  (func (export "by-minus-one") (param i32) (result i32) (i32.div_s (local.get 0) (i32.const -1)))
  (func (export "by-zero") (param i32) (result i32) (i32.rem_s (local.get 0) (i32.const 0))))

(assert_return (invoke "overwritten" (i32.const 3)) (i32.const 1021))
(assert_return (invoke "overwritten-on-one-path" (i32.const 3) (i32.const 0)) (i32.const -97))
(assert_return (invoke "overwritten-on-one-path" (i32.const 3) (i32.const 1)) (i32.const 0))
(assert_return (invoke "deep" (i32.const 10)) (i32.const 32))
(assert_trap (invoke "deep" (i32.const 8)) "integer divide by zero")
(assert_return (invoke "compared" (i32.const -1) (i64.const 0x100000000)) (i32.const 2) (i32.const 32) (i32.const 5))
(assert_return (invoke "compared" (i32.const 4) (i64.const 0)) (i32.const 0) (i32.const 31) (i32.const -1))
(assert_return (invoke "shifted" (i32.const 2)) (i32.const 51))
(assert_return (invoke "mixed" (i32.const 3)) (i32.const 4) (f64.const -4294967295.5) (i32.const 984) (f32.const -2.5))
(assert_return (invoke "constants" (i64.const -1)) (i64.const 0x17fffffff) (i64.const 0xffffffff))
(assert_trap (invoke "far-constant") "out of bounds memory access")
(assert_trap (invoke "far-offset" (i32.const 0x80000000)) "out of bounds memory access")
(assert_return (invoke "by-minus-one" (i32.const 7)) (i32.const -7))
(assert_trap (invoke "by-minus-one" (i32.const 0x80000000)) "integer overflow")
(assert_trap (invoke "by-zero" (i32.const 1)) "integer divide by zero")
