;; The path that makes no call saves no register.
;; run: all
;; counts: 1 1000
(module
  (import "host" "other" (func $other (param i32) (result i32)))
  (func $f (param i32 i32) (result i32)
    (if (local.get 0) (then (drop (call $other (local.get 1))) (drop (call $other (local.get 1))) (drop (call $other (local.get 1)))))
    (local.get 1)))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  sub rsp, 0x10
   8  cmp rsp, [r15+8]
   c  jl short 0x4d
   e  test edi, edi
  10  jne short 0x16
  12  mov eax, esi
  14  leave
  15  ret
  16  mov rax, [r15+0x40]
  1a  mov [rbp-8], rbx
  1e  mov ebx, esi
  20  mov edi, esi
  22  call qword ptr [r15+0x100]
  29  mov rax, [r15+0x40]
  2d  mov edi, ebx
  2f  call qword ptr [r15+0x100]
  36  mov rax, [r15+0x40]
  3a  mov edi, ebx
  3c  call qword ptr [r15+0x100]
  43  mov esi, ebx
  45  mov rbx, [rbp-8]
  49  mov eax, esi
  4b  leave
  4c  ret
  4d  ud2  ; StackOverflow

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  sub sp, sp, #0x10
   c  ldr x17, [x28, #0x8]
  10  cmp sp, x17
  14  b.lt 0x7c
  18  cbnz w0, 0x2c
  1c  mov x0, x1
  20  mov sp, x29
  24  ldp x29, x30, [sp], #0x10
  28  ret
  2c  ldr x8, [x28, #0x40]
  30  stur x19, [x29, #-0x8]
  34  mov x0, x1
  38  mov x19, x1
  3c  ldr x17, [x28, #0x100]
  40  blr x17
  44  ldr x8, [x28, #0x40]
  48  mov x0, x19
  4c  ldr x17, [x28, #0x100]
  50  blr x17
  54  ldr x8, [x28, #0x40]
  58  mov x0, x19
  5c  ldr x17, [x28, #0x100]
  60  blr x17
  64  mov x1, x19
  68  ldur x19, [x29, #-0x8]
  6c  mov x0, x1
  70  mov sp, x29
  74  ldp x29, x30, [sp], #0x10
  78  ret
  7c  udf #0x0  ; StackOverflow
;)
