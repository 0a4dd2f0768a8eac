;; A value that outlives many calls gets a callee-save.
;; run: all
;; counts: 1000 10
(module
  (import "host" "other" (func $other (param i32) (result i32)))
  (func $f (param $n i32) (result i32) (local $i i32) (local $sum i32)
    (loop $again
      (local.set $sum (i32.add (local.get $sum) (call $other (local.get $i))))
      (br_if $again (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n))))
    (local.get $sum)))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  sub rsp, 0x20
   8  cmp rsp, [r15+8]
   c  jl short 0x69
   e  mov [rbp-8], rbx
  12  mov [rbp-0x10], r11
  16  mov [rbp-0x18], r12
  1a  mov r12d, edi
  1d  xor ebx, ebx
  1f  xor r11d, r11d
  22  nop [rax+rax]
  2c  nop [rax+rax]
  36  nop [rax+rax]
  40  mov rax, [r15+0x40]
  44  mov edi, r11d
  47  call qword ptr [r15+0x100]
  4e  add ebx, eax
  50  add r11d, 1
  54  cmp r11d, r12d
  57  jb short 0x40
  59  mov eax, ebx
  5b  mov rbx, [rbp-8]
  5f  mov r11, [rbp-0x10]
  63  mov r12, [rbp-0x18]
  67  leave
  68  ret
  69  ud2  ; StackOverflow

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  sub sp, sp, #0x20
   c  ldr x17, [x28, #0x8]
  10  cmp sp, x17
  14  b.lt 0x68
  18  stp x20, x19, [x29, #-0x10]
  1c  stur x21, [x29, #-0x18]
  20  mov x21, x0
  24  mov w19, #0x0
  28  mov w20, #0x0
  2c  nop
  30  ldr x8, [x28, #0x40]
  34  mov x0, x20
  38  ldr x17, [x28, #0x100]
  3c  blr x17
  40  add w19, w19, w0
  44  add w20, w20, #0x1
  48  cmp w20, w21
  4c  b.lo 0x30
  50  mov x0, x19
  54  ldp x20, x19, [x29, #-0x10]
  58  ldur x21, [x29, #-0x18]
  5c  mov sp, x29
  60  ldp x29, x30, [sp], #0x10
  64  ret
  68  udf #0x0  ; StackOverflow
;)
