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
;)
