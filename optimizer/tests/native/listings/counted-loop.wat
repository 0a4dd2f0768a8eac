;; The counter and its next value share a register. At the patchpoint, the values come from the slots of tier 0.
;; run: all
;; run: at-loop
;; run: without register-allocation
;; counts: 200 10
(module
  (memory 1)
  (func $f (param $a i32) (param $n i32) (result i32) (local $i i32) (local $sum i32)
    (loop $again
      (local.set $sum (i32.add (i32.mul (local.get $sum) (i32.const 31)) (i32.load8_u (i32.add (local.get $a) (local.get $i)))))
      (br_if $again (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n))))
    (local.get $sum)))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  xor eax, eax
   6  xor ecx, ecx
   8  nop [rax+rax]
  12  nop [rax+rax]
  1c  nop [rax]
  20  imul eax, 0x1f
  23  lea edx, [rdi+rcx]
  26  movzx edx, byte ptr [r14+rdx]  ; MemoryOutOfBounds
  2b  add eax, edx
  2d  add ecx, 1
  30  cmp ecx, esi
  32  jb short 0x20
  34  pop rbp
  35  ret

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  mov w3, #0x0
   c  mov w2, #0x0
  10  add w4, w0, w2
  14  ldrb w4, [x27, x4]  ; MemoryOutOfBounds
  18  mov w5, #0x1f
  1c  madd w3, w3, w5, w4
  20  add w2, w2, #0x1
  24  cmp w2, w1
  28  b.lo 0x10
  2c  mov x0, x3
  30  ldp x29, x30, [sp], #0x10
  34  ret

;; at-loop
   0  push rbp
   1  mov rbp, rsp
   4  mov eax, [rdi]
   6  mov ecx, [rdi+8]
   9  mov edx, [rdi+0x10]
   c  mov esi, [rdi+0x18]
   f  nop [rax+rax]
  19  nop [rax]
  20  imul esi, 0x1f
  23  lea edi, [rax+rdx]
  26  movzx edi, byte ptr [r14+rdi]  ; MemoryOutOfBounds
  2b  add esi, edi
  2d  add edx, 1
  30  cmp edx, ecx
  32  jb short 0x20
  34  mov eax, esi
  36  pop rbp
  37  ret

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  ldr w1, [x0]
   c  ldr w2, [x0, #0x8]
  10  ldr w3, [x0, #0x10]
  14  ldr w0, [x0, #0x18]
  18  nop
  1c  nop
  20  add w4, w1, w3
  24  ldrb w4, [x27, x4]  ; MemoryOutOfBounds
  28  mov w5, #0x1f
  2c  madd w0, w0, w5, w4
  30  add w3, w3, #0x1
  34  cmp w3, w2
  38  b.lo 0x20
  3c  ldp x29, x30, [sp], #0x10
  40  ret

;; without register-allocation
   0  push rbp
   1  mov rbp, rsp
   4  mov [rbp-0x28], rdi
   8  mov [rbp-0x30], rsi
   c  mov qword ptr [rbp-0x18], 0
  14  mov qword ptr [rbp-0x10], 0
  1c  nop [rax]
  20  imul eax, [rbp-0x18], 0x1f
  24  mov [rbp-0x20], rax
  28  mov eax, [rbp-0x28]
  2b  add eax, [rbp-0x10]
  2e  mov [rbp-8], rax
  32  mov eax, [rbp-8]
  35  movzx eax, byte ptr [r14+rax]  ; MemoryOutOfBounds
  3a  mov [rbp-8], rax
  3e  mov eax, [rbp-0x20]
  41  add eax, [rbp-8]
  44  mov [rbp-0x18], rax
  48  mov eax, [rbp-0x10]
  4b  add eax, 1
  4e  mov [rbp-0x10], rax
  52  mov eax, [rbp-0x10]
  55  cmp eax, [rbp-0x30]
  58  jb short 0x20
  5a  mov eax, [rbp-0x18]
  5d  pop rbp
  5e  ret

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  sub sp, sp, #0x30
   c  stp x1, x0, [x29, #-0x28]
  10  stur xzr, [x29, #-0x18]
  14  stur xzr, [x29, #-0x8]
  18  nop
  1c  nop
  20  ldur x0, [x29, #-0x20]
  24  ldur x1, [x29, #-0x8]
  28  add w2, w0, w1
  2c  stur x2, [x29, #-0x10]
  30  ldur x2, [x29, #-0x10]
  34  ldrb w0, [x27, x2]  ; MemoryOutOfBounds
  38  stur x0, [x29, #-0x10]
  3c  ldur x0, [x29, #-0x18]
  40  mov w1, #0x1f
  44  ldur x2, [x29, #-0x10]
  48  madd w0, w0, w1, w2
  4c  stur x0, [x29, #-0x18]
  50  ldur x0, [x29, #-0x8]
  54  add w0, w0, #0x1
  58  stur x0, [x29, #-0x8]
  5c  ldur x0, [x29, #-0x8]
  60  ldur x1, [x29, #-0x28]
  64  cmp w0, w1
  68  b.lo 0x20
  6c  ldur x0, [x29, #-0x18]
  70  mov sp, x29
  74  ldp x29, x30, [sp], #0x10
  78  ret
;)
