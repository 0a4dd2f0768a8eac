;; A conversion that can trap has its rare cases out of line.
;; run: all
(module
  (func $f (param f64) (result f32)
    (f32.convert_i64_u (i64.trunc_f64_s (local.get 0)))))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  vcvttsd2si rax, xmm0
   9  cmp rax, 1
   d  jo short 0x36
   f  vxorps xmm0, xmm0, xmm0
  13  test rax, rax
  16  js short 0x1f
  18  vcvtsi2ss xmm0, xmm0, rax
  1d  pop rbp
  1e  ret
  1f  mov rcx, rax
  22  shr rcx, 1
  25  jae short 0x2b
  27  or rcx, 1
  2b  vcvtsi2ss xmm0, xmm0, rcx
  30  vaddss xmm0, xmm0, xmm0
  34  jmp short 0x1d
  36  vucomisd xmm0, [0x60]
  3e  ja short 0x4a
  40  vucomisd xmm0, [0x70]
  48  jae short 0xf
  4a  vucomisd xmm0, xmm0
  4e  jp short 0x52
  50  ud2  ; IntegerOverflow
  52  ud2  ; BadConversion
  60  0x00000000000000000000000000000000
  70  0x0000000000000000c3e0000000000000

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  ldr d1, 0x40
   c  ldr d2, 0x48
  10  fcmp d0, d1
  14  fccmp d0, d2, #0x0, gt
  18  b.pl 0x2c
  1c  fcvtzs x0, d0
  20  ucvtf s0, x0
  24  ldp x29, x30, [sp], #0x10
  28  ret
  2c  fcmp d0, d0
  30  b.vs 0x38
  34  udf #0x0  ; IntegerOverflow
  38  udf #0x0  ; BadConversion
  3c  00000000 00000001 c3e00000 00000000
  4c  43e00000
;)
