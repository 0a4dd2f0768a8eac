;; Without LSE, an atomic change is a loop.
;; run: all
;; run: with-lse
(module
  (memory 1)
  (func $f (param $p i32) (param $a i32) (result i32)
    (i32.atomic.store (local.get $p) (i32.atomic.rmw.and offset=4 (local.get $p) (local.get $a)))
    (atomic.fence)
    (i32.atomic.rmw8.cmpxchg_u (local.get $p) (i32.atomic.load8_u (local.get $a)) (local.get $a))))

(; expected

;; all
   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  tst w0, #0x3
   c  b.ne 0x68
  10  add x2, x27, x0
  14  add x2, x2, #0x4
  18  ldaxr w3, [x2]  ; MemoryOutOfBounds
  1c  and x30, x3, x1
  20  stlxr w17, w30, [x2]  ; MemoryOutOfBounds
  24  cbnz w17, 0x18
  28  tst w0, #0x3
  2c  b.ne 0x6c
  30  add x2, x27, x0
  34  stlr w3, [x2]  ; MemoryOutOfBounds
  38  dmb ish
  3c  add x2, x27, x1
  40  ldarb w3, [x2]  ; MemoryOutOfBounds
  44  add x0, x27, x0
  48  ldaxrb w2, [x0]  ; MemoryOutOfBounds
  4c  cmp x2, w3, uxtb
  50  b.ne 0x5c
  54  stlxrb w17, w1, [x0]  ; MemoryOutOfBounds
  58  cbnz w17, 0x48
  5c  mov x0, x2
  60  ldp x29, x30, [sp], #0x10
  64  ret
  68  udf #0x0  ; UnalignedAtomic
  6c  udf #0x0  ; UnalignedAtomic

;; with-lse
   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  tst w0, #0x3
   c  b.ne 0x54
  10  add x2, x27, x0
  14  add x2, x2, #0x4
  18  mvn x17, x1
  1c  ldclral w17, w3, [x2]  ; MemoryOutOfBounds
  20  tst w0, #0x3
  24  b.ne 0x58
  28  add x2, x27, x0
  2c  stlr w3, [x2]  ; MemoryOutOfBounds
  30  dmb ish
  34  add x2, x27, x1
  38  ldarb w3, [x2]  ; MemoryOutOfBounds
  3c  add x0, x27, x0
  40  mov x2, x3
  44  casalb w2, w1, [x0]  ; MemoryOutOfBounds
  48  mov x0, x2
  4c  ldp x29, x30, [sp], #0x10
  50  ret
  54  udf #0x0  ; UnalignedAtomic
  58  udf #0x0  ; UnalignedAtomic
;)
