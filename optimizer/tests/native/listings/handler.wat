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
;)
