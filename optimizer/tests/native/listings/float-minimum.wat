;; Wasm's minimum orders zeros and keeps NaNs.
;; run: all
(module
  (func $f (param f64 f64) (result f64)
    (f64.min (local.get 0) (local.get 1))))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  vucomisd xmm0, xmm1
   8  je short 0x10
   a  vminsd xmm0, xmm0, xmm1
   e  pop rbp
   f  ret
  10  jp short 0x18
  12  vorps xmm0, xmm0, xmm1
  16  jmp short 0xe
  18  vaddsd xmm0, xmm0, xmm1
  1c  jmp short 0xe

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  fmin d0, d0, d1
   c  ldp x29, x30, [sp], #0x10
  10  ret
;)
