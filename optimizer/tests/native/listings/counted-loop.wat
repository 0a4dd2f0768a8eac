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
;)
