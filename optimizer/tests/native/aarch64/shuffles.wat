;; Only a shuffle that no instruction does needs a table. A store comes after a load that would trap in its place.
;; run: all
(module
  (memory 1)
  (func $f (param $p i32)
    (local $a v128) (local $b v128)
    (local.set $a (v128.load offset=16 (local.get $p)))
    (local.set $b (v128.load (local.get $p)))
    (local.set $a (i8x16.shuffle 0 1 16 17 2 3 18 19 4 5 20 21 6 7 22 23 (local.get $a) (local.get $b)))
    (local.set $b (i8x16.shuffle 19 20 21 22 23 24 25 26 27 28 29 30 31 0 1 2 (local.get $a) (local.get $b)))
    (local.set $b (i8x16.shuffle 3 2 1 0 7 6 5 4 11 10 9 8 15 14 13 12 (local.get $b) (local.get $b)))
    (v128.store offset=32 (local.get $p) (i8x16.shuffle 0 17 5 9 30 1 1 2 3 8 21 13 2 15 23 6 (local.get $a) (local.get $b)))))

(; expected

;; all
   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  add x14, x27, x0
   c  ldp q1, q0, [x14]  ; MemoryOutOfBounds
  10  zip1 v0.8h, v0.8h, v1.8h
  14  ext v1.16b, v1.16b, v0.16b, #0x3
  18  rev32 v1.16b, v1.16b
  1c  ldr q2, 0x40
  20  tbl v0.16b, {v0.16b, v1.16b}, v2.16b
  24  ldr xzr, [x14, #0x28]  ; MemoryOutOfBounds
  28  str q0, [x14, #0x20]
  2c  ldp x29, x30, [sp], #0x10
  30  ret
  34  00000000 00000000 00000000 09051100
  44  0201011e 0d150803 06170f02
;)
