;; A `br_table` whose arms are alike is a jump table.
;; run: all
;; counts: 10 10 10 10 10 10 10 10 10
(module
  (func $f (param i32 i32) (result i32)
    (block (block (block (block (block (block (block (block (block (br_table 0 1 2 3 4 5 6 7 8 (local.get 0)))
    (return (i32.mul (local.get 1) (i32.const 7))))
    (return (i32.mul (local.get 1) (i32.const 11))))
    (return (i32.mul (local.get 1) (i32.const 15))))
    (return (i32.mul (local.get 1) (i32.const 19))))
    (return (i32.mul (local.get 1) (i32.const 23))))
    (return (i32.mul (local.get 1) (i32.const 27))))
    (return (i32.mul (local.get 1) (i32.const 31))))
    (return (i32.mul (local.get 1) (i32.const 35))))
    (return (i32.mul (local.get 1) (i32.const 39)))))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  cmp edi, 4
   7  jb short 0x21
   9  cmp edi, 6
   c  jb short 0x1a
   e  cmp edi, 7
  11  jb short 0x55
  13  cmp edi, 8
  16  jb short 0x5a
  18  jmp short 0x5f
  1a  cmp edi, 5
  1d  jb short 0x4b
  1f  jmp short 0x50
  21  cmp edi, 2
  24  jae short 0x2d
  26  cmp edi, 1
  29  jb short 0x37
  2b  jmp short 0x3c
  2d  cmp edi, 3
  30  jb short 0x41
  32  imul eax, esi, 0x13
  35  pop rbp
  36  ret
  37  imul eax, esi, 7
  3a  pop rbp
  3b  ret
  3c  imul eax, esi, 0xb
  3f  pop rbp
  40  ret
  41  imul eax, esi, 0xf
  44  pop rbp
  45  ret
  46  imul eax, esi, 0x13
  49  pop rbp
  4a  ret
  4b  imul eax, esi, 0x17
  4e  pop rbp
  4f  ret
  50  imul eax, esi, 0x1b
  53  pop rbp
  54  ret
  55  imul eax, esi, 0x1f
  58  pop rbp
  59  ret
  5a  imul eax, esi, 0x23
  5d  pop rbp
  5e  ret
  5f  imul eax, esi, 0x27
  62  pop rbp
  63  ret

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  cmp w0, #0x8
   c  b.hs 0xa0
  10  adr x17, 0xb0
  14  ldrsw x2, [x17, x0, lsl #2]
  18  add x17, x17, x2
  1c  br x17
  20  mov w0, #0x7
  24  mul w0, w1, w0
  28  ldp x29, x30, [sp], #0x10
  2c  ret
  30  mov w0, #0xb
  34  mul w0, w1, w0
  38  ldp x29, x30, [sp], #0x10
  3c  ret
  40  mov w0, #0xf
  44  mul w0, w1, w0
  48  ldp x29, x30, [sp], #0x10
  4c  ret
  50  mov w0, #0x13
  54  mul w0, w1, w0
  58  ldp x29, x30, [sp], #0x10
  5c  ret
  60  mov w0, #0x17
  64  mul w0, w1, w0
  68  ldp x29, x30, [sp], #0x10
  6c  ret
  70  mov w0, #0x1b
  74  mul w0, w1, w0
  78  ldp x29, x30, [sp], #0x10
  7c  ret
  80  mov w0, #0x1f
  84  mul w0, w1, w0
  88  ldp x29, x30, [sp], #0x10
  8c  ret
  90  mov w0, #0x23
  94  mul w0, w1, w0
  98  ldp x29, x30, [sp], #0x10
  9c  ret
  a0  mov w0, #0x27
  a4  mul w0, w1, w0
  a8  ldp x29, x30, [sp], #0x10
  ac  ret
  b0  ffffff70 ffffff80 ffffff90 ffffffa0
  c0  ffffffb0 ffffffc0 ffffffd0 ffffffe0
;)
