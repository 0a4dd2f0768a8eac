;; A run of ones is a mask, a sum of 24 bits takes two steps, and a long constant is loaded.
;; run: all
(module
  (func $f (param $a i64) (result i64)
    (local.set $a (i64.and (local.get $a) (i64.const 0x0ff00ff00ff00ff0)))
    (local.set $a (i64.add (local.get $a) (i64.const -0x123456)))
    (local.set $a (i64.xor (local.get $a) (i64.const 0x12345)))
    (i64.mul (local.get $a) (i64.const 0x123456789abcdef1))))

(; expected

;; all
   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  and x0, x0, #0xff00ff00ff00ff0
   c  sub x0, x0, #0x123, lsl #12
  10  sub x0, x0, #0x456
  14  mov w1, #0x2345
  18  movk w1, #0x1, lsl #16
  1c  eor x0, x0, x1
  20  ldr x1, 0x30
  24  mul x0, x0, x1
  28  ldp x29, x30, [sp], #0x10
  2c  ret
  30  9abcdef1 12345678
;)
