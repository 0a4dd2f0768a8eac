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
;)
