;; What a handler reads is in the frame during the call.
;; run: all
(module
  (import "host" "other" (func $other (param i32) (result i32)))
  (func $f (param i32 i32) (result i32)
    (block $caught (try_table (catch_all $caught)
      (local.set 1 (call $other (local.get 0)))
      (local.set 1 (call $other (local.get 1)))))
    (local.get 1)))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  sub rsp, 0x30
   8  cmp rsp, [r15+8]
   c  jl short 0x6f
   e  mov [rbp-8], rbx
  12  mov [rbp-0x10], r11
  16  mov [rbp-0x18], r12
  1a  mov [rbp-0x20], r13
  1e  mov [rbp-0x28], esi
  21  mov rax, [r15+0x40]
  25  call qword ptr [r15+0x100]  ; lands at 0x47
  2c  mov [rbp-0x28], eax
  2f  mov rcx, [r15+0x40]
  33  mov edi, eax
  35  mov rax, rcx
  38  call qword ptr [r15+0x100]  ; lands at 0x47
  3f  mov [rbp-0x28], eax
  42  mov eax, [rbp-0x28]
  45  leave
  46  ret
  47  lea rsp, [rbp-0x30]
  4b  mov eax, 0x1a
  50  xor r9d, r9d
  53  call qword ptr [r15+0x118]
  5a  mov rbx, [rbp-8]
  5e  mov r11, [rbp-0x10]
  62  mov r12, [rbp-0x18]
  66  mov r13, [rbp-0x20]
  6a  mov eax, [rbp-0x28]
  6d  leave
  6e  ret
  6f  ud2  ; StackOverflow

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  sub sp, sp, #0x50
   c  ldr x17, [x28, #0x8]
  10  cmp sp, x17
  14  b.lt 0x90
  18  stp x20, x19, [x29, #-0x10]
  1c  stp x22, x21, [x29, #-0x20]
  20  stp x24, x23, [x29, #-0x30]
  24  stp x26, x25, [x29, #-0x40]
  28  stur w1, [x29, #-0x48]
  2c  ldr x8, [x28, #0x40]
  30  ldr x17, [x28, #0x100]
  34  blr x17  ; lands at 0x5c
  38  stur w0, [x29, #-0x48]
  3c  ldr x8, [x28, #0x40]
  40  ldr x17, [x28, #0x100]
  44  blr x17  ; lands at 0x5c
  48  stur w0, [x29, #-0x48]
  4c  ldur w0, [x29, #-0x48]
  50  mov sp, x29
  54  ldp x29, x30, [sp], #0x10
  58  ret
  5c  sub sp, x29, #0x50
  60  mov w5, #0x0
  64  mov w8, #0x1a
  68  ldr x17, [x28, #0x118]
  6c  blr x17
  70  ldp x20, x19, [x29, #-0x10]
  74  ldp x22, x21, [x29, #-0x20]
  78  ldp x24, x23, [x29, #-0x30]
  7c  ldp x26, x25, [x29, #-0x40]
  80  ldur w0, [x29, #-0x48]
  84  mov sp, x29
  88  ldp x29, x30, [sp], #0x10
  8c  ret
  90  udf #0x0  ; StackOverflow
;)
