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
;)
