;; A branch looks at zero, a sign or a bit by itself, and two comparisons share one.
;; run: all
(module
  (import "" "" (func $other))
  (func $f (param $a i32) (param $b i32) (param $c i64)
    (br_if 0 (i32.eqz (local.get $a)))
    (br_if 0 (i32.lt_s (local.get $b) (i32.const 0)))
    (br_if 0 (i64.eqz (i64.and (local.get $c) (i64.const 0x10000000000))))
    (br_if 0 (i32.and (i32.gt_u (local.get $a) (local.get $b)) (i64.ne (local.get $c) (i64.const 7))))
    (return_call $other)))

(; expected

;; all
   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  cbz w0, 0x30
   c  tbnz w1, #0x1f, 0x38
  10  tbz x2, #0x28, 0x40
  14  cmp w0, w1
  18  ccmp x2, #0x7, #0x4, hi
  1c  b.ne 0x48
  20  ldr x8, [x28, #0x40]
  24  ldr x17, [x28, #0x100]
  28  ldp x29, x30, [sp], #0x10
  2c  br x17
  30  ldp x29, x30, [sp], #0x10
  34  ret
  38  ldp x29, x30, [sp], #0x10
  3c  ret
  40  ldp x29, x30, [sp], #0x10
  44  ret
  48  ldp x29, x30, [sp], #0x10
  4c  ret
;)
