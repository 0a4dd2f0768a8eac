;; A sum of a base, a scaled index and a constant is one instruction.
;; run: all
(module
  (func $f (param i32 i32) (result i32)
    (i32.add (i32.add (local.get 0) (i32.shl (local.get 1) (i32.const 2))) (i32.const 12))))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  lea eax, [rdi+rsi*4+0xc]
   8  pop rbp
   9  ret

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  add w0, w0, w1, lsl #2
   c  add w0, w0, #0xc
  10  ldp x29, x30, [sp], #0x10
  14  ret
;)
