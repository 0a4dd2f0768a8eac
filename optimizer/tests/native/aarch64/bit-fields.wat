;; A shift and a mask, or two shifts, are one instruction.
;; run: all
(module
  (memory 1)
  (func $f (param $a i32) (param $b i32) (param $c i32)
    (i32.store (i32.const 0) (i32.and (i32.shr_u (local.get $a) (i32.const 7)) (i32.const 0xff)))
    (i32.store (i32.const 8) (i32.shl (i32.and (local.get $b) (i32.const 31)) (i32.const 9)))
    (i32.store (i32.const 16) (i32.shr_s (i32.shl (local.get $c) (i32.const 4)) (i32.const 20)))))

(; expected

;; all
   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  ubfx w0, w0, #0x7, #0x8
   c  ldr wzr, [x27]  ; MemoryOutOfBounds
  10  str w0, [x27]
  14  ubfiz w0, w1, #0x9, #0x5
  18  ldr wzr, [x27, #0x8]  ; MemoryOutOfBounds
  1c  str w0, [x27, #0x8]
  20  sbfx w0, w2, #0x10, #0xc
  24  ldr wzr, [x27, #0x10]  ; MemoryOutOfBounds
  28  str w0, [x27, #0x10]
  2c  ldp x29, x30, [sp], #0x10
  30  ret
;)
