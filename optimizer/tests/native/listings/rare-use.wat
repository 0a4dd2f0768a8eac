;; A cheap value that only a rare path needs is computed there.
;; run: all
;; run: without rematerialization
;; counts: 1 1000
(module
  (memory 1)
  (func $f (param i32 i32) (result i32) (local i32)
    (local.set 2 (i32.mul (local.get 0) (i32.const 77)))
    (if (i32.load (local.get 1)) (then (i32.store (local.get 1) (local.get 2))))
    (local.get 0)))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  cmp dword ptr [r14+rsi], 0  ; MemoryOutOfBounds
   9  jne short 0xf
   b  mov eax, edi
   d  pop rbp
   e  ret
   f  imul eax, edi, 0x4d
  12  mov [r14+rsi], eax  ; MemoryOutOfBounds
  16  mov eax, edi
  18  pop rbp
  19  ret

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  ldr w2, [x27, x1]  ; MemoryOutOfBounds
   c  cbnz w2, 0x18
  10  ldp x29, x30, [sp], #0x10
  14  ret
  18  mov w2, #0x4d
  1c  mul w2, w0, w2
  20  str w2, [x27, x1]
  24  ldp x29, x30, [sp], #0x10
  28  ret

;; without rematerialization
   0  push rbp
   1  mov rbp, rsp
   4  cmp dword ptr [r14+rsi], 0  ; MemoryOutOfBounds
   9  jne short 0xf
   b  mov eax, edi
   d  pop rbp
   e  ret
   f  imul eax, edi, 0x4d
  12  mov [r14+rsi], eax  ; MemoryOutOfBounds
  16  mov eax, edi
  18  pop rbp
  19  ret

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  ldr w2, [x27, x1]  ; MemoryOutOfBounds
   c  cbnz w2, 0x18
  10  ldp x29, x30, [sp], #0x10
  14  ret
  18  mov w2, #0x4d
  1c  mul w2, w0, w2
  20  str w2, [x27, x1]
  24  ldp x29, x30, [sp], #0x10
  28  ret
;)
