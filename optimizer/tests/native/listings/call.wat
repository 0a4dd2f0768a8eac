;; A value that outlives one call waits in its slot.
;; run: all
(module
  (import "host" "other" (func $other (param i32) (result i32)))
  (func $f (param i32 i32) (result i32)
    (i32.add (call $other (local.get 0)) (local.get 1))))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  sub rsp, 0x10
   8  cmp rsp, [r15+8]
   c  jl short 0x24
   e  mov [rbp-8], rsi
  12  mov rax, [r15+0x40]
  16  call qword ptr [r15+0x100]
  1d  mov esi, [rbp-8]
  20  add eax, esi
  22  leave
  23  ret
  24  ud2  ; StackOverflow

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  sub sp, sp, #0x10
   c  ldr x17, [x28, #0x8]
  10  cmp sp, x17
  14  b.lt 0x3c
  18  stur x1, [x29, #-0x8]
  1c  ldr x8, [x28, #0x40]
  20  ldr x17, [x28, #0x100]
  24  blr x17
  28  ldur x1, [x29, #-0x8]
  2c  add w0, w0, w1
  30  mov sp, x29
  34  ldp x29, x30, [sp], #0x10
  38  ret
  3c  udf #0x0  ; StackOverflow
;)
