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
;)
