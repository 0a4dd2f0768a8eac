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
;)
