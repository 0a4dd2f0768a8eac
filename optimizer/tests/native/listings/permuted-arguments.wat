;; A cycle of moves among general registers is done by exchanges, and one among floats through a spare.
;; run: all
(module
  (func $f (param i32 i32 i32 f64 f64)
    (return_call $f (local.get 1) (local.get 2) (local.get 0) (local.get 4) (local.get 3))))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  xchg rdx, rdi
   7  xchg rdi, rsi
   a  vmovaps xmm15, xmm0
   e  vmovaps xmm0, xmm1
  12  vmovaps xmm1, xmm15
  17  pop rbp
  18  jmp 0x1d  ; function 0

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  mov x16, x0
   c  mov x0, x1
  10  mov x1, x2
  14  mov x2, x16
  18  mov v31.16b, v0.16b
  1c  mov v0.16b, v1.16b
  20  mov v1.16b, v31.16b
  24  ldp x29, x30, [sp], #0x10
  28  b 0x28  ; function 0
;)
