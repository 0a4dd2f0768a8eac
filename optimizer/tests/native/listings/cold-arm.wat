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
;)
