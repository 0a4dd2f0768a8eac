;; A sum with a stride is unrolled, with two accumulators.
;; run: all
;; counts: 10000 10
(module
  (memory 1)
  (func $f (param $a i32) (param $n i32) (result i32) (local $i i32) (local $sum i32)
    (loop $again
      (local.set $sum (i32.add (local.get $sum) (i32.load (i32.add (local.get $a) (local.get $i)))))
      (br_if $again (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 16))) (local.get $n))))
    (local.get $sum)))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  cmp esi, 0x10
   7  jbe short 0x77
   9  lea eax, [rsi-0x10]
   c  add eax, 0xffffffff
   f  shr eax, 4
  12  add eax, 1
  15  cmp rax, 4
  19  jb short 0x77
  1b  and rax, 0xfffffffffffffffc
  1f  xor edx, edx
  21  xor ecx, ecx
  23  xor r8d, r8d
  26  nop [rax+rax]
  30  nop [rax+rax]
  3a  nop [rax+rax]
  40  lea r9d, [rdi+rcx]
  44  add edx, [r14+r9]  ; MemoryOutOfBounds
  48  add r8d, [r14+r9+0x10]  ; MemoryOutOfBounds
  4e  add edx, [r14+r9+0x20]  ; MemoryOutOfBounds
  54  add r8d, [r14+r9+0x30]  ; MemoryOutOfBounds
  5a  add ecx, 0x40
  5d  add rax, 0xfffffffffffffffc
  61  jne short 0x40
  63  lea eax, [rdx+r8]
  67  lea edx, [rdi+rcx]
  6a  add eax, [r14+rdx]  ; MemoryOutOfBounds
  6e  add ecx, 0x10
  71  cmp ecx, esi
  73  jb short 0x67
  75  pop rbp
  76  ret
  77  xor eax, eax
  79  xor ecx, ecx
  7b  jmp short 0x67

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  cmp w1, #0x10
   c  b.ls 0xa4
  10  sub w2, w1, #0x10
  14  sub w2, w2, #0x1
  18  lsr w2, w2, #0x4
  1c  add w2, w2, #0x1
  20  cmp x2, #0x4
  24  b.lo 0xa4
  28  and x2, x2, #0xfffffffffffffffc
  2c  mov w4, #0x0
  30  mov w3, #0x0
  34  mov w5, #0x0
  38  nop
  3c  nop
  40  add w6, w0, w3
  44  ldr w7, [x27, x6]  ; MemoryOutOfBounds
  48  add w7, w4, w7
  4c  add w8, w6, #0x10
  50  ldr w8, [x27, x8]  ; MemoryOutOfBounds
  54  add w8, w5, w8
  58  add w9, w6, #0x20
  5c  ldr w9, [x27, x9]  ; MemoryOutOfBounds
  60  add w4, w7, w9
  64  add w6, w6, #0x30
  68  ldr w6, [x27, x6]  ; MemoryOutOfBounds
  6c  add w5, w8, w6
  70  add w3, w3, #0x40
  74  sub x2, x2, #0x4
  78  cbnz x2, 0x40
  7c  add w2, w4, w5
  80  add w4, w0, w3
  84  ldr w4, [x27, x4]  ; MemoryOutOfBounds
  88  add w2, w2, w4
  8c  add w3, w3, #0x10
  90  cmp w3, w1
  94  b.lo 0x80
  98  mov x0, x2
  9c  ldp x29, x30, [sp], #0x10
  a0  ret
  a4  mov w2, #0x0
  a8  mov w3, #0x0
  ac  b 0x80
;)
