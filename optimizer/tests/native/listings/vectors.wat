;; Wasm's own vectors.
;; run: all
(module
  (memory 1)
  (func $f (param i32 i32)
    (v128.store (local.get 0) (i32x4.add (v128.load (local.get 0)) (i32x4.splat (local.get 1))))))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  vmovups xmm0, [r14+rdi]  ; MemoryOutOfBounds
   a  vmovd xmm1, esi
   e  vpbroadcastd xmm1, xmm1
  13  vpaddd xmm0, xmm0, xmm1
  17  vmovups [r14+rdi], xmm0  ; MemoryOutOfBounds
  1d  pop rbp
  1e  ret

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  ldr q0, [x27, x0]  ; MemoryOutOfBounds
   c  dup v1.4s, w1
  10  add v0.4s, v0.4s, v1.4s
  14  str q0, [x27, x0]
  18  ldp x29, x30, [sp], #0x10
  1c  ret
;)
