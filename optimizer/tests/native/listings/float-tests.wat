;; A comparison with a NaN is false.
;; run: all
(module
  (func $f (param f32 f32) (result i32)
    (i32.or (f32.eq (local.get 0) (local.get 1)) (f32.lt (local.get 0) (local.get 1)))))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  xor eax, eax
   6  vcmpeqss xmm15, xmm0, xmm1
   b  vucomiss xmm15, xmm15
  10  setp al
  13  xor ecx, ecx
  15  vucomiss xmm1, xmm0
  19  seta cl
  1c  or eax, ecx
  1e  pop rbp
  1f  ret

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  fcmp s0, s1
   c  cset w0, eq
  10  fcmp s0, s1
  14  cset w1, mi
  18  orr w0, w0, w1
  1c  ldp x29, x30, [sp], #0x10
  20  ret
;)
