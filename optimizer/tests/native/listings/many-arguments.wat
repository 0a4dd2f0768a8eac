;; The seventh integer argument and the second result go through the buffer.
;; run: all
(module
  (func $f (param i32 i32 i32 i32 i32 i32 i32 f64) (result i32 f64)
    (i32.add (local.get 0) (local.get 6))
    (local.get 7)))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  mov rax, [r15+0x18]
   8  mov eax, [rax+0x30]
   b  add eax, edi
   d  mov rcx, [r15+0x18]
  11  vmovsd [rcx+8], xmm0
  16  pop rbp
  17  ret

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  ldr x1, [x28, #0x18]
   c  ldr w1, [x1, #0x30]
  10  add w0, w0, w1
  14  ldr x1, [x28, #0x18]
  18  str d0, [x1, #0x8]
  1c  ldp x29, x30, [sp], #0x10
  20  ret
;)
