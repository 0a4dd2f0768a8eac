;; Floats, with a constant in the pool.
;; run: all
(module
  (func $f (param f64 f64) (result f64)
    (f64.sqrt (f64.add (f64.mul (local.get 0) (f64.const 1.5)) (f64.neg (local.get 1))))))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  vmulsd xmm0, xmm0, [0x20]
   c  vxorps xmm1, xmm1, [0x30]
  14  vaddsd xmm0, xmm0, xmm1
  18  vsqrtsd xmm0, xmm0, xmm0
  1c  pop rbp
  1d  ret
  20  0x00000000000000003ff8000000000000
  30  0x00000000000000008000000000000000

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  fmov d2, #1.5
   c  fmul d0, d0, d2
  10  fneg d1, d1
  14  fadd d0, d0, d1
  18  fsqrt d0, d0
  1c  ldp x29, x30, [sp], #0x10
  20  ret
;)
