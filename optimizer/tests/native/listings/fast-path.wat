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
;)
