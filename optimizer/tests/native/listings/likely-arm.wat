;; The likeliest arm of a `br_table` is tested for first.
;; run: all
;; counts: 1 1 1000 1 1 1
(module
  (func $f (param i32 i32) (result i32)
    (block (block (block (block (block (block (br_table 0 1 2 3 4 5 (local.get 0)))
    (return (i32.mul (local.get 1) (i32.const 7))))
    (return (i32.mul (local.get 1) (i32.const 11))))
    (return (i32.mul (local.get 1) (i32.const 15))))
    (return (i32.mul (local.get 1) (i32.const 19))))
    (return (i32.mul (local.get 1) (i32.const 23))))
    (return (i32.mul (local.get 1) (i32.const 27)))))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  cmp edi, 2
   7  je short 0x24
   9  cmp edi, 3
   c  jb short 0x1a
   e  cmp edi, 4
  11  jb short 0x33
  13  cmp edi, 5
  16  jb short 0x38
  18  jmp short 0x3d
  1a  cmp edi, 1
  1d  jb short 0x29
  1f  imul eax, esi, 0xb
  22  pop rbp
  23  ret
  24  imul eax, esi, 0xf
  27  pop rbp
  28  ret
  29  imul eax, esi, 7
  2c  pop rbp
  2d  ret
  2e  imul eax, esi, 0xb
  31  pop rbp
  32  ret
  33  imul eax, esi, 0x13
  36  pop rbp
  37  ret
  38  imul eax, esi, 0x17
  3b  pop rbp
  3c  ret
  3d  imul eax, esi, 0x1b
  40  pop rbp
  41  ret

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  cmp w0, #0x5
   c  b.hs 0x70
  10  adr x17, 0x80
  14  ldrsw x2, [x17, x0, lsl #2]
  18  add x17, x17, x2
  1c  br x17
  20  mov w0, #0xf
  24  mul w0, w1, w0
  28  ldp x29, x30, [sp], #0x10
  2c  ret
  30  mov w0, #0x7
  34  mul w0, w1, w0
  38  ldp x29, x30, [sp], #0x10
  3c  ret
  40  mov w0, #0xb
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
  80  ffffffb0 ffffffc0 ffffffa0 ffffffd0
  90  ffffffe0
;)
