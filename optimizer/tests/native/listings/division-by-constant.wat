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

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  ldr x1, 0x20
   c  umulh x0, x0, x1
  10  lsr x0, x0, #0x3
  14  ldp x29, x30, [sp], #0x10
  18  ret
  1c  00000000 cccccccd cccccccc
;)
