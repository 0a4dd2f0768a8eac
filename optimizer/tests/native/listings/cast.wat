;; A cast to a final type is one comparison.
;; run: all
(module
  (type $box (struct (field i32)))
  (func $f (param anyref) (result i32)
    (struct.get $box 0 (ref.cast (ref $box) (local.get 0)))))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  test rdi, rdi
   7  je short 0x28
   9  test dil, 1
   d  jne short 0x28
   f  mov rax, [rdi]
  12  mov rcx, [r15+0x20]
  16  mov rcx, [rcx]
  19  cmp rax, rcx
  1c  jne short 0x2d
  1e  test rdi, rdi
  21  je short 0x2f
  23  mov eax, [rdi+8]
  26  pop rbp
  27  ret
  28  mov rax, [r15]
  2b  jmp short 0x12
  2d  ud2  ; CastFailure
  2f  ud2  ; NullReference

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  cbz x0, 0x34
   c  tbnz w0, #0x0, 0x34
  10  ldr x1, [x0]
  14  ldr x2, [x28, #0x20]
  18  ldr x2, [x2]
  1c  cmp x1, x2
  20  b.ne 0x3c
  24  cbz x0, 0x40
  28  ldr w0, [x0, #0x8]
  2c  ldp x29, x30, [sp], #0x10
  30  ret
  34  ldr x1, [x28]
  38  b 0x14
  3c  udf #0x0  ; CastFailure
  40  udf #0x0  ; NullReference
;)
