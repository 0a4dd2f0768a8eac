;; A division has fixed registers, and two ways to trap.
;; run: all
(module
  (func $f (param i32 i32) (result i32)
    (i32.add (i32.div_s (local.get 0) (local.get 1)) (local.get 0))))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  mov eax, edi
   6  cmp esi, 0xffffffff
   9  je short 0x12
   b  cdq
   c  idiv esi  ; DivisionByZero
   e  add eax, edi
  10  pop rbp
  11  ret
  12  neg eax
  14  jo short 0x18
  16  jmp short 0xe
  18  ud2  ; IntegerOverflow

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  cbz w1, 0x28
   c  cmn w1, #0x1
  10  ccmp w0, #0x1, #0x0, eq
  14  b.vs 0x2c
  18  sdiv w1, w0, w1
  1c  add w0, w1, w0
  20  ldp x29, x30, [sp], #0x10
  24  ret
  28  udf #0x0  ; DivisionByZero
  2c  udf #0x0  ; IntegerOverflow
;)
