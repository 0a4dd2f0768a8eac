;; A cold arm of a loop goes last, and pays for its own call.
;; run: all
;; counts: 1 100000, 100000 10
(module
  (import "host" "other" (func $other (param i32) (result i32))) (memory 1)
  (func $f (param $a i32) (param $n i32) (result i32) (local $i i32) (local $sum i32)
    (loop $again
      (if (i32.load8_u (local.get $i)) (then (local.set $sum (call $other (local.get $sum)))))
      (local.set $sum (i32.add (local.get $sum) (local.get $a)))
      (br_if $again (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n))))
    (local.get $sum)))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  sub rsp, 0x20
   8  cmp rsp, [r15+8]
   c  jl short 0x5d
   e  xor eax, eax
  10  xor ecx, ecx
  12  nop [rax+rax]
  1c  nop [rax]
  20  cmp byte ptr [r14+rax], 0  ; MemoryOutOfBounds
  25  jne short 0x34
  27  add ecx, edi
  29  add eax, 1
  2c  cmp eax, esi
  2e  jb short 0x20
  30  mov eax, ecx
  32  leave
  33  ret
  34  mov rdx, [r15+0x40]
  38  mov [rbp-0x10], rdi
  3c  mov [rbp-8], rax
  40  mov [rbp-0x18], rsi
  44  mov rax, rdx
  47  mov edi, ecx
  49  call qword ptr [r15+0x100]
  50  mov esi, [rbp-0x18]
  53  mov edi, [rbp-0x10]
  56  mov ecx, eax
  58  mov eax, [rbp-8]
  5b  jmp short 0x27
  5d  ud2  ; StackOverflow

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  sub sp, sp, #0x20
   c  ldr x17, [x28, #0x8]
  10  cmp sp, x17
  14  b.lt 0x74
  18  mov w2, #0x0
  1c  mov w3, #0x0
  20  ldrb w4, [x27, x2]  ; MemoryOutOfBounds
  24  cbnz w4, 0x48
  28  add w3, w3, w0
  2c  add w2, w2, #0x1
  30  cmp w2, w1
  34  b.lo 0x20
  38  mov x0, x3
  3c  mov sp, x29
  40  ldp x29, x30, [sp], #0x10
  44  ret
  48  ldr x8, [x28, #0x40]
  4c  stp x0, x2, [x29, #-0x10]
  50  stur x1, [x29, #-0x18]
  54  mov x0, x3
  58  ldr x17, [x28, #0x100]
  5c  blr x17
  60  ldur x1, [x29, #-0x18]
  64  ldur x2, [x29, #-0x8]
  68  mov x3, x0
  6c  ldur x0, [x29, #-0x10]
  70  b 0x28
  74  udf #0x0  ; StackOverflow
;)
