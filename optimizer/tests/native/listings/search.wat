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

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  add w1, w0, #0x1
   c  ldr x2, [x28, #0x10]
  10  sub x2, x2, x1
  14  sub x2, x2, #0x10
  18  tbnz x2, #0x3f, 0x70
  1c  movi v0.2d, #0x0
  20  mov w3, #0x0
  24  add x4, x1, x3
  28  ldr q1, [x27, x4]
  2c  cmeq v1.16b, v1.16b, v0.16b
  30  cmlt v1.16b, v1.16b, #0x0
  34  ldr q2, 0x90
  38  and v1.16b, v1.16b, v2.16b
  3c  ext v2.16b, v1.16b, v1.16b, #0x8
  40  zip1 v1.16b, v1.16b, v2.16b
  44  addv h1, v1.8h
  48  fmov w4, s1
  4c  cbnz w4, 0x60
  50  add x3, x3, #0x10
  54  cmp x3, x2
  58  b.ls 0x24
  5c  b 0x6c
  60  rbit w1, w4
  64  clz w1, w1
  68  add x3, x3, x1
  6c  add w0, w0, w3
  70  add w0, w0, #0x1
  74  ldrb w1, [x27, x0]  ; MemoryOutOfBounds
  78  cbnz w1, 0x70
  7c  ldp x29, x30, [sp], #0x10
  80  ret
  84  00000000 00000000 00000000 08040201
  94  80402010 08040201 80402010
;)
