;; More values are live than there are registers.
;; run: all
(module
  (memory 1)
  (func $f (param i32) (result i32)
    (i32.load offset=0 (local.get 0))
    (i32.load offset=4 (local.get 0))
    (i32.load offset=8 (local.get 0))
    (i32.load offset=12 (local.get 0))
    (i32.load offset=16 (local.get 0))
    (i32.load offset=20 (local.get 0))
    (i32.load offset=24 (local.get 0))
    (i32.load offset=28 (local.get 0))
    (i32.load offset=32 (local.get 0))
    (i32.load offset=36 (local.get 0))
    (i32.load offset=40 (local.get 0))
    (i32.load offset=44 (local.get 0))
    (i32.load offset=48 (local.get 0))
    (i32.load offset=52 (local.get 0))
    (i32.store (local.get 0) (i32.const 0))
    i32.mul i32.mul i32.mul i32.mul i32.mul i32.mul i32.mul i32.mul i32.mul i32.mul i32.mul i32.mul i32.mul))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  mov [rbp-8], rbx
   8  mov [rbp-0x10], r11
   c  mov [rbp-0x18], r12
  10  mov [rbp-0x20], r13
  14  mov eax, [r14+rdi]  ; MemoryOutOfBounds
  18  mov [rbp-0x28], rax
  1c  mov ecx, [r14+rdi+4]  ; MemoryOutOfBounds
  21  mov [rbp-0x30], rcx
  25  mov edx, [r14+rdi+8]  ; MemoryOutOfBounds
  2a  mov [rbp-0x38], rdx
  2e  mov esi, [r14+rdi+0xc]  ; MemoryOutOfBounds
  33  mov r8d, [r14+rdi+0x10]  ; MemoryOutOfBounds
  38  mov r9d, [r14+rdi+0x14]  ; MemoryOutOfBounds
  3d  mov r10d, [r14+rdi+0x18]  ; MemoryOutOfBounds
  42  mov ebx, [r14+rdi+0x1c]  ; MemoryOutOfBounds
  47  mov r11d, [r14+rdi+0x20]  ; MemoryOutOfBounds
  4c  mov r12d, [r14+rdi+0x24]  ; MemoryOutOfBounds
  51  mov r13d, [r14+rdi+0x28]  ; MemoryOutOfBounds
  56  mov eax, [r14+rdi+0x2c]  ; MemoryOutOfBounds
  5b  mov ecx, [r14+rdi+0x30]  ; MemoryOutOfBounds
  60  mov edx, [r14+rdi+0x34]  ; MemoryOutOfBounds
  65  mov dword ptr [r14+rdi], 0  ; MemoryOutOfBounds
  6d  imul ecx, edx
  70  imul eax, ecx
  73  imul eax, r13d
  77  imul eax, r12d
  7b  imul eax, r11d
  7f  imul eax, ebx
  82  imul eax, r10d
  86  imul eax, r9d
  8a  imul eax, r8d
  8e  imul eax, esi
  91  mov ecx, [rbp-0x38]
  94  imul eax, ecx
  97  mov ecx, [rbp-0x30]
  9a  imul eax, ecx
  9d  mov ecx, [rbp-0x28]
  a0  imul eax, ecx
  a3  mov rbx, [rbp-8]
  a7  mov r11, [rbp-0x10]
  ab  mov r12, [rbp-0x18]
  af  mov r13, [rbp-0x20]
  b3  pop rbp
  b4  ret

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  sub sp, sp, #0x10
   c  stur x19, [x29, #-0x8]
  10  ldr w1, [x27, x0]  ; MemoryOutOfBounds
  14  add x14, x27, x0
  18  ldr w2, [x14, #0x4]  ; MemoryOutOfBounds
  1c  ldr w3, [x14, #0x8]  ; MemoryOutOfBounds
  20  ldr w4, [x14, #0xc]  ; MemoryOutOfBounds
  24  ldr w5, [x14, #0x10]  ; MemoryOutOfBounds
  28  ldr w6, [x14, #0x14]  ; MemoryOutOfBounds
  2c  ldr w7, [x14, #0x18]  ; MemoryOutOfBounds
  30  ldr w8, [x14, #0x1c]  ; MemoryOutOfBounds
  34  ldr w9, [x14, #0x20]  ; MemoryOutOfBounds
  38  ldr w10, [x14, #0x24]  ; MemoryOutOfBounds
  3c  ldr w11, [x14, #0x28]  ; MemoryOutOfBounds
  40  ldr w12, [x14, #0x2c]  ; MemoryOutOfBounds
  44  ldr w13, [x14, #0x30]  ; MemoryOutOfBounds
  48  ldr w19, [x14, #0x34]  ; MemoryOutOfBounds
  4c  str wzr, [x14]
  50  mul w0, w13, w19
  54  mul w0, w12, w0
  58  mul w0, w11, w0
  5c  mul w0, w10, w0
  60  mul w0, w9, w0
  64  mul w0, w8, w0
  68  mul w0, w7, w0
  6c  mul w0, w6, w0
  70  mul w0, w5, w0
  74  mul w0, w4, w0
  78  mul w0, w3, w0
  7c  mul w0, w2, w0
  80  mul w0, w1, w0
  84  ldur x19, [x29, #-0x8]
  88  mov sp, x29
  8c  ldp x29, x30, [sp], #0x10
  90  ret
;)
