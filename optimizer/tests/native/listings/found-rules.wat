;; A rule of selection clears the lowest bit.
;; run: all
;; run: without found-rules
(module
  (func $f (param i32 i32) (result i32)
    (i32.and (local.get 0) (i32.add (local.get 0) (i32.const -1)))))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  blsr eax, edi
   9  pop rbp
   a  ret

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  sub w1, w0, #0x1
   c  and w0, w0, w1
  10  ldp x29, x30, [sp], #0x10
  14  ret

;; without found-rules
   0  push rbp
   1  mov rbp, rsp
   4  lea eax, [rdi-1]
   7  and eax, edi
   9  pop rbp
   a  ret

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  sub w1, w0, #0x1
   c  and w0, w0, w1
  10  ldp x29, x30, [sp], #0x10
  14  ret
;)
