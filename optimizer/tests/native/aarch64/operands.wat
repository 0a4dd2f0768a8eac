;; Shifts, extensions and inversions are done on the way, and so is a product.
;; run: all
(module
  (func $f (param $a i32) (param $b i32) (param $c i32) (result i32)
    (local.set $a (i32.add (local.get $a) (i32.shl (local.get $b) (i32.const 3))))
    (local.set $a (i32.sub (local.get $a) (i32.extend8_s (local.get $c))))
    (local.set $a (i32.and (local.get $a) (i32.xor (local.get $b) (i32.const -1))))
    (local.set $a (i32.xor (local.get $a) (i32.rotl (local.get $c) (i32.const 5))))
    (local.set $a (i32.add (i32.mul (local.get $b) (local.get $c)) (local.get $a)))
    (i32.sub (local.get $a) (i32.mul (local.get $a) (local.get $c)))))

(; expected

;; all
   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  add w0, w0, w1, lsl #3
   c  sub w0, w0, w2, sxtb
  10  bic w0, w0, w1
  14  eor w0, w0, w2, ror #27
  18  madd w0, w1, w2, w0
  1c  msub w0, w0, w2, w0
  20  ldp x29, x30, [sp], #0x10
  24  ret
;)
