;; A sum on vectors: the checks, long rounds, short rounds, and the original loop.
;; run: all
;; counts: 10000 10
(module
  (memory 1)
  (func $f (param $a i32) (param $n i32) (result i32) (local $i i32) (local $sum i32)
    (loop $again
      (local.set $sum (i32.add (local.get $sum) (i32.load (i32.add (local.get $a) (local.get $i)))))
      (br_if $again (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 4))) (local.get $n))))
    (local.get $sum)))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  cmp esi, 4
   7  jbe 0x12f
   d  lea eax, [rsi-4]
  10  add eax, 0xffffffff
  13  shr eax, 2
  16  add eax, 1
  19  add rax, 1
  1d  cmp rax, 8
  21  jb 0x12f
  27  and rax, 0xfffffffffffffff8
  2b  lea rcx, [rax*4]
  33  add rcx, rdi
  36  mov rdx, [r15+0x10]
  3a  cmp rcx, rdx
  3d  ja 0x12f
  43  vmovups ymm0, [0x140]
  4b  mov rcx, rax
  4e  and rcx, 0xffffffffffffffe0
  52  je 0x138
  58  mov r8d, edi
  5b  xor edx, edx
  5d  vmovaps ymm1, ymm0
  61  vmovaps ymm2, ymm0
  65  vmovaps ymm3, ymm0
  69  nop [rax+rax]
  73  nop [rax+rax]
  7d  nop [rax]
  80  vpaddd ymm0, ymm0, [r14+rdi]  ; MemoryOutOfBounds
  86  vpaddd ymm1, ymm1, [r14+rdi+0x20]  ; MemoryOutOfBounds
  8d  vpaddd ymm2, ymm2, [r14+rdi+0x40]  ; MemoryOutOfBounds
  94  vpaddd ymm3, ymm3, [r14+rdi+0x60]  ; MemoryOutOfBounds
  9b  add rdi, 0x80
  a2  add rdx, 0x20
  a6  cmp rdx, rcx
  a9  jne short 0x80
  ab  vpaddd ymm0, ymm0, ymm1
  af  vpaddd ymm0, ymm0, ymm2
  b3  vpaddd ymm0, ymm0, ymm3
  b7  cmp rcx, rax
  ba  je short 0xda
  bc  lea rdx, [rcx*4]
  c4  add rdx, r8
  c7  vpaddd ymm0, ymm0, [r14+rdx]  ; MemoryOutOfBounds
  cd  add rdx, 0x20
  d1  add rcx, 8
  d5  cmp rcx, rax
  d8  jne short 0xc7
  da  vmovups xmm1, xmm0
  de  vextracti128 xmm0, ymm0, 1
  e4  vpaddd xmm0, xmm1, xmm0
  e8  vpshufb xmm1, xmm0, [0x160]
  f1  vpaddd xmm0, xmm0, xmm1
  f5  vpshufb xmm1, xmm0, [0x170]
  fe  vpaddd xmm0, xmm0, xmm1
 102  vpextrd ecx, xmm0, 0
 108  vzeroupper
 10b  lea rdx, [rax-1]
 10f  shl edx, 2
 112  add edx, 4
 115  cmp edx, esi
 117  jae short 0x12b
 119  shl eax, 2
 11c  lea edx, [r8+rax]
 120  add ecx, [r14+rdx]  ; MemoryOutOfBounds
 124  add eax, 4
 127  cmp eax, esi
 129  jb short 0x11c
 12b  mov eax, ecx
 12d  pop rbp
 12e  ret
 12f  mov r8d, edi
 132  xor ecx, ecx
 134  xor eax, eax
 136  jmp short 0x11c
 138  mov r8d, edi
 13b  jmp 0xb7
 140  0x00000000000000000000000000000000
 150  0x00000000000000000000000000000000
 160  0x07060504030201000f0e0d0c0b0a0908
 170  0x0b0a09080f0e0d0c0302010007060504

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  cmp w1, #0x4
   c  b.ls 0x124
  10  sub w2, w1, #0x4
  14  sub w2, w2, #0x1
  18  lsr w2, w2, #0x2
  1c  add w2, w2, #0x1
  20  add x2, x2, #0x1
  24  cmp x2, #0x4
  28  b.lo 0x124
  2c  and x2, x2, #0xfffffffffffffffc
  30  lsl x3, x2, #0x2
  34  add x3, x0, x3
  38  ldr x4, [x28, #0x10]
  3c  cmp x3, x4
  40  b.hi 0x124
  44  movi v0.2d, #0x0
  48  and x3, x2, #0xfffffffffffffff0
  4c  cbz x3, 0x134
  50  mov x5, x0
  54  mov w4, #0x0
  58  mov v1.16b, v0.16b
  5c  mov v2.16b, v0.16b
  60  mov v3.16b, v0.16b
  64  nop
  68  nop
  6c  nop
  70  ldr q4, [x27, x0]
  74  add v0.4s, v0.4s, v4.4s
  78  add x14, x27, x0
  7c  ldr q4, [x14, #0x10]
  80  add v1.4s, v1.4s, v4.4s
  84  ldr q4, [x14, #0x20]
  88  add v2.4s, v2.4s, v4.4s
  8c  ldr q4, [x14, #0x30]
  90  add v3.4s, v3.4s, v4.4s
  94  add x0, x0, #0x40
  98  add x4, x4, #0x10
  9c  cmp x4, x3
  a0  b.ne 0x70
  a4  add v0.4s, v0.4s, v1.4s
  a8  add v0.4s, v0.4s, v2.4s
  ac  add v0.4s, v0.4s, v3.4s
  b0  cmp x3, x2
  b4  b.eq 0xd8
  b8  lsl x0, x3, #0x2
  bc  add x0, x5, x0
  c0  ldr q1, [x27, x0]
  c4  add v0.4s, v0.4s, v1.4s
  c8  add x0, x0, #0x10
  cc  add x3, x3, #0x4
  d0  cmp x3, x2
  d4  b.ne 0xc0
  d8  ext v1.16b, v0.16b, v0.16b, #0x8
  dc  add v0.4s, v0.4s, v1.4s
  e0  rev64 v1.4s, v0.4s
  e4  add v0.4s, v0.4s, v1.4s
  e8  mov w0, v0.s[0]
  ec  sub x3, x2, #0x1
  f0  lsl w3, w3, #0x2
  f4  add w3, w3, #0x4
  f8  cmp w3, w1
  fc  b.hs 0x11c
 100  lsl w2, w2, #0x2
 104  add w3, w5, w2
 108  ldr w3, [x27, x3]  ; MemoryOutOfBounds
 10c  add w0, w0, w3
 110  add w2, w2, #0x4
 114  cmp w2, w1
 118  b.lo 0x104
 11c  ldp x29, x30, [sp], #0x10
 120  ret
 124  mov x5, x0
 128  mov w0, #0x0
 12c  mov w2, #0x0
 130  b 0x104
 134  mov x5, x0
 138  b 0xb0
;)
