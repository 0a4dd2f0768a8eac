;; A short branch that goes both ways becomes a conditional move.
;; run: all
;; run: without choices
;; counts: 500 500
(module
  (func $f (param i32 i32) (result i32)
    (if (result i32) (i32.gt_u (local.get 0) (local.get 1)) (then (i32.sub (local.get 0) (local.get 1))) (else (i32.add (local.get 1) (i32.const 3))))))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  mov eax, edi
   6  sub eax, esi
   8  lea ecx, [rsi+3]
   b  cmp edi, esi
   d  cmovbe eax, ecx
  10  pop rbp
  11  ret

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  sub w2, w0, w1
   c  add w3, w1, #0x3
  10  cmp w0, w1
  14  csel w0, w2, w3, hi
  18  ldp x29, x30, [sp], #0x10
  1c  ret

;; without choices
   0  push rbp
   1  mov rbp, rsp
   4  cmp edi, esi
   6  jbe short 0xe
   8  mov eax, edi
   a  sub eax, esi
   c  pop rbp
   d  ret
   e  lea eax, [rsi+3]
  11  pop rbp
  12  ret

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  cmp w0, w1
   c  b.ls 0x1c
  10  sub w0, w0, w1
  14  ldp x29, x30, [sp], #0x10
  18  ret
  1c  add w0, w1, #0x3
  20  ldp x29, x30, [sp], #0x10
  24  ret
;)
