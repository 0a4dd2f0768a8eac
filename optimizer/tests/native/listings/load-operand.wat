;; A load becomes an operand, unless a store lies between.
;; run: all
(module
  (memory 1)
  (func $f (param i32 i32) (result i32)
    (i32.mul (i32.load (local.get 0)) (block (result i32) (i32.store (local.get 1) (i32.const 0)) (i32.add (local.get 1) (i32.load offset=4 (local.get 0)))))))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  mov eax, [r14+rdi]  ; MemoryOutOfBounds
   8  mov dword ptr [r14+rsi], 0  ; MemoryOutOfBounds
  10  add esi, [r14+rdi+4]  ; MemoryOutOfBounds
  15  imul eax, esi
  18  pop rbp
  19  ret

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  ldr w2, [x27, x0]  ; MemoryOutOfBounds
   c  ldr wzr, [x27, x1]  ; MemoryOutOfBounds
  10  str wzr, [x27, x1]
  14  add x14, x27, x0
  18  ldr w0, [x14, #0x4]  ; MemoryOutOfBounds
  1c  add w0, w1, w0
  20  mul w0, w2, w0
  24  ldp x29, x30, [sp], #0x10
  28  ret
;)
