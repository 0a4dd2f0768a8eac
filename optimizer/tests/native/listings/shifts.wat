;; A shift takes its count from any register, and a rotation only from `cl`.
;; run: all
(module
  (func $f (param i32 i32) (result i32)
    (i32.xor (i32.shr_s (local.get 0) (i32.and (local.get 1) (i32.const 31))) (i32.rotl (local.get 0) (local.get 1)))))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  sarx eax, edi, esi
   9  mov ecx, esi
   b  mov edi, edi
   d  rol edi, cl
   f  xor eax, edi
  11  pop rbp
  12  ret

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  asr w2, w0, w1
   c  neg w1, w1
  10  ror w0, w0, w1
  14  eor w0, w2, w0
  18  ldp x29, x30, [sp], #0x10
  1c  ret
;)
