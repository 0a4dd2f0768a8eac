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
;)
