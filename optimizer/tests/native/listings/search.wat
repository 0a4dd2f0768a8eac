;; A loop that ends at a zero has a vector loop before it, which finds the turn.
;; run: all
(module
  (memory 1)
  (func (param $at i32) (result i32)
    (loop $again
      (br_if $again (i32.load8_u (local.tee $at (i32.add (local.get $at) (i32.const 1))))))
    (local.get $at)))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  lea eax, [rdi+1]
   7  mov rcx, [r15+0x10]
   b  sub rcx, rax
   e  add rcx, 0xfffffffffffffff0
  12  test rcx, rcx
  15  jl short 0x47
  17  xor edx, edx
  19  lea rsi, [rax+rdx]
  1d  vmovups xmm0, [r14+rsi]  ; MemoryOutOfBounds
  23  vpcmpeqb xmm0, xmm0, [0x60]
  2b  vpmovmskb esi, xmm0
  2f  test esi, esi
  31  jne short 0x3e
  33  add rdx, 0x10
  37  cmp rdx, rcx
  3a  jbe short 0x19
  3c  jmp short 0x45
  3e  tzcnt esi, esi
  42  add rdx, rsi
  45  add edi, edx
  47  add edi, 1
  4a  cmp byte ptr [r14+rdi], 0  ; MemoryOutOfBounds
  4f  jne short 0x47
  51  mov eax, edi
  53  pop rbp
  54  ret
  60  0x00000000000000000000000000000000
;)
