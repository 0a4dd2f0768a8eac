;; The runtime grows a memory.
;; run: all
(module
  (memory 1)
  (func $f (param i32) (result i32)
    (memory.grow (local.get 0))))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  cmp rsp, [r15+8]
   8  jl short 0x1b
   a  mov eax, 1
   f  xor r9d, r9d
  12  call qword ptr [r15+0x118]
  19  pop rbp
  1a  ret
  1b  ud2  ; StackOverflow

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  ldr x17, [x28, #0x8]
   c  cmp sp, x17
  10  b.lt 0x2c
  14  mov w5, #0x0
  18  mov w8, #0x1
  1c  ldr x17, [x28, #0x118]
  20  blr x17
  24  ldp x29, x30, [sp], #0x10
  28  ret
  2c  udf #0x0  ; StackOverflow
;)
