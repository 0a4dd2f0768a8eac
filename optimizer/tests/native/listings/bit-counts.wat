;; Counting bits.
;; run: all
(module
  (func $f (param i64) (result i64)
    (i64.add (i64.clz (local.get 0)) (i64.sub (i64.popcnt (local.get 0)) (i64.ctz (local.get 0))))))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  lzcnt rax, rdi
   9  popcnt rcx, rdi
   e  tzcnt rdi, rdi
  13  sub rcx, rdi
  16  add rax, rcx
  19  pop rbp
  1a  ret

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  clz x1, x0
   c  fmov d0, x0
  10  cnt v0.16b, v0.16b
  14  addv b0, v0.16b
  18  fmov w2, s0
  1c  rbit x0, x0
  20  clz x0, x0
  24  sub x0, x2, x0
  28  add x0, x1, x0
  2c  ldp x29, x30, [sp], #0x10
  30  ret
;)
