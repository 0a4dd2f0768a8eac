;; An element is read after a null check and a bounds check.
;; run: all
(module
  (type $list (array (mut i64)))
  (func $f (param (ref null $list) i32) (result i64)
    (array.get $list (local.get 0) (local.get 1))))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  test rdi, rdi
   7  je short 0x15
   9  cmp esi, [rdi+8]
   c  jae short 0x17
   e  mov rax, [rdi+rsi*8+0x10]
  13  pop rbp
  14  ret
  15  ud2  ; NullReference
  17  ud2  ; ArrayOutOfBounds

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  cbz x0, 0x28
   c  ldr w2, [x0, #0x8]
  10  cmp w1, w2
  14  b.hs 0x2c
  18  add x14, x0, x1, lsl #3
  1c  ldr x0, [x14, #0x10]
  20  ldp x29, x30, [sp], #0x10
  24  ret
  28  udf #0x0  ; NullReference
  2c  udf #0x0  ; ArrayOutOfBounds
;)
