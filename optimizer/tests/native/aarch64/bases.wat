;; Accesses from one address share its sum, also past a branch. Neighbours are paired only where that can move no trap: not the first two
;; loads, of which the second reaches farther.
;; run: all
(module
  (memory 1)
  (func $f (param $p i32) (param $q i32) (result i32)
    (local $a i32) (local $b i32)
    (local.set $a (i32.load offset=4 (local.get $p)))
    (local.set $b (i32.load offset=8 (local.get $p)))
    (if (i32.lt_u (local.get $a) (local.get $b)) (then (return (i32.load offset=0x12344 (local.get $q)))))
    (local.set $q (i32.mul (i32.load offset=28 (local.get $p)) (i32.load offset=24 (local.get $p))))
    (i32.store offset=12 (local.get $p) (local.get $a))
    (i32.store offset=16 (local.get $p) (local.get $b))
    (local.get $q)))

(; expected

;; all
   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  add x14, x27, x0
   c  ldr w2, [x14, #0x4]  ; MemoryOutOfBounds
  10  ldr w3, [x14, #0x8]  ; MemoryOutOfBounds
  14  cmp w2, w3
  18  b.hs 0x30
  1c  add x15, x27, x1
  20  add x15, x15, #0x12, lsl #12
  24  ldr w0, [x15, #0x344]  ; MemoryOutOfBounds
  28  ldp x29, x30, [sp], #0x10
  2c  ret
  30  ldp w4, w1, [x14, #0x18]  ; MemoryOutOfBounds
  34  mul w1, w1, w4
  38  stp w2, w3, [x14, #0xc]
  3c  mov x0, x1
  40  ldp x29, x30, [sp], #0x10
  44  ret
;)
