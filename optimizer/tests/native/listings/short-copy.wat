;; A copy and a fill of a few bytes are written out.
;; run: all
(module
  (memory 1)
  (func $f (param i32 i32)
    (memory.copy (local.get 0) (local.get 1) (i32.const 24))
    (memory.fill (local.get 1) (i32.const 0) (i32.const 20))))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  vmovups xmm0, [r14+rsi+8]  ; MemoryOutOfBounds
   b  vmovups xmm1, [r14+rsi]  ; MemoryOutOfBounds
  11  vmovups [r14+rdi+8], xmm0  ; MemoryOutOfBounds
  18  vmovups [r14+rdi], xmm1  ; MemoryOutOfBounds
  1e  vxorps xmm15, xmm15, xmm15
  23  vmovups [r14+rsi+4], xmm15  ; MemoryOutOfBounds
  2a  vmovups [r14+rsi], xmm15  ; MemoryOutOfBounds
  30  pop rbp
  31  ret

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  add x14, x27, x1
   c  ldr d0, [x14, #0x10]  ; MemoryOutOfBounds
  10  ldr q1, [x14]
  14  add x15, x27, x0
  18  ldr xzr, [x15, #0x10]  ; MemoryOutOfBounds
  1c  str d0, [x15, #0x10]
  20  str q1, [x15]
  24  movi v31.2d, #0x0
  28  ldr wzr, [x14, #0x10]  ; MemoryOutOfBounds
  2c  str s31, [x14, #0x10]
  30  str q31, [x14]
  34  ldp x29, x30, [sp], #0x10
  38  ret
;)
