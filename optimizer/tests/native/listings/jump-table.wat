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
;)
