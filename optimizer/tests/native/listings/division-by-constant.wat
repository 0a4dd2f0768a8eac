;; A division by a constant is a multiplication.
;; run: all
(module
  (func $f (param i64) (result i64)
    (i64.div_u (local.get 0) (i64.const 10))))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  mov rax, 0xcccccccccccccccd
   e  mul rdi
  11  mov rax, rdx
  14  shr rax, 3
  18  pop rbp
  19  ret
;)
