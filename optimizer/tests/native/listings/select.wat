;; A select repeats its comparison.
;; run: all
(module
  (func $f (param i32 i32) (result i32)
    (select (local.get 0) (local.get 1) (i32.lt_s (local.get 0) (local.get 1)))))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  cmp edi, esi
   6  mov eax, esi
   8  cmovl eax, edi
   b  pop rbp
   c  ret

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  cmp w0, w1
   c  csel w0, w0, w1, lt
  10  ldp x29, x30, [sp], #0x10
  14  ret
;)
