;; A stretch costs a subtraction in a register. The deadline is looked at on entry and in a loop, but not in an inlined call.
;; run: with-fuel
;; run: with-deadline
(module
  (memory 1)
  (func $next (param i32) (result i32) (i32.load (local.get 0)))
  (func $f (param i32)
    (loop (br_if 0 (local.tee 0 (call $next (local.get 0)))))))

(; expected

;; with-fuel
   0  push rbp
   1  mov rbp, rsp
   4  sub r13, 1
   8  jl short 0x58
   a  sub r13, 4
   e  jl short 0x4d
  10  sub r13, 3
  14  jl short 0x42
  16  mov edi, [r14+rdi]  ; MemoryOutOfBounds
  1a  test edi, edi
  1c  jne short 0xa
  1e  sub r13, 1
  22  jl short 0x37
  24  sub r13, 1
  28  jl short 0x2c
  2a  pop rbp
  2b  ret
  2c  add rsp, 0xffffffffffffff80
  30  call qword ptr [r15]
  33  ud2  ; OutOfFuel
  35  jmp short 0x2a
  37  add rsp, 0xffffffffffffff80
  3b  call qword ptr [r15]
  3e  ud2  ; OutOfFuel
  40  jmp short 0x24
  42  add rsp, 0xffffffffffffff80
  46  call qword ptr [r15]
  49  ud2  ; OutOfFuel
  4b  jmp short 0x16
  4d  add rsp, 0xffffffffffffff80
  51  call qword ptr [r15]
  54  ud2  ; OutOfFuel
  56  jmp short 0x10
  58  add rsp, 0xffffffffffffff80
  5c  call qword ptr [r15]
  5f  ud2  ; OutOfFuel
  61  jmp short 0xa

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  subs x26, x26, #0x1
   c  b.lt 0x80
  10  subs x26, x26, #0x4
  14  b.lt 0x70
  18  subs x26, x26, #0x3
  1c  b.lt 0x60
  20  ldr w0, [x27, x0]  ; MemoryOutOfBounds
  24  cbnz w0, 0x10
  28  subs x26, x26, #0x1
  2c  b.lt 0x50
  30  subs x26, x26, #0x1
  34  b.lt 0x40
  38  ldp x29, x30, [sp], #0x10
  3c  ret
  40  ldr x17, [x28]
  44  blr x17
  48  udf #0x0  ; OutOfFuel
  4c  b 0x38
  50  ldr x17, [x28]
  54  blr x17
  58  udf #0x0  ; OutOfFuel
  5c  b 0x30
  60  ldr x17, [x28]
  64  blr x17
  68  udf #0x0  ; OutOfFuel
  6c  b 0x20
  70  ldr x17, [x28]
  74  blr x17
  78  udf #0x0  ; OutOfFuel
  7c  b 0x18
  80  ldr x17, [x28]
  84  blr x17
  88  udf #0x0  ; OutOfFuel
  8c  b 0x10

;; with-deadline
   0  push rbp
   1  mov rbp, rsp
   4  mov rax, [r15+0x38]
   8  mov rax, [rax]
   b  cmp rax, [r15+0x48]
   f  jae short 0x33
  11  mov rax, [r15+0x38]
  15  mov rax, [rax]
  18  cmp rax, [r15+0x48]
  1c  jae short 0x28
  1e  mov edi, [r14+rdi]  ; MemoryOutOfBounds
  22  test edi, edi
  24  jne short 0x11
  26  pop rbp
  27  ret
  28  add rsp, 0xffffffffffffff80
  2c  call qword ptr [r15]
  2f  ud2  ; Interrupt
  31  jmp short 0x1e
  33  add rsp, 0xffffffffffffff80
  37  call qword ptr [r15]
  3a  ud2  ; Interrupt
  3c  jmp short 0x11

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  ldr x1, [x28, #0x38]
   c  ldr x1, [x1]
  10  ldr x2, [x28, #0x48]
  14  cmp x1, x2
  18  b.hs 0x50
  1c  ldr x1, [x28, #0x38]
  20  ldr x1, [x1]
  24  ldr x2, [x28, #0x48]
  28  cmp x1, x2
  2c  b.hs 0x40
  30  ldr w0, [x27, x0]  ; MemoryOutOfBounds
  34  cbnz w0, 0x1c
  38  ldp x29, x30, [sp], #0x10
  3c  ret
  40  ldr x17, [x28]
  44  blr x17
  48  udf #0x0  ; Interrupt
  4c  b 0x30
  50  ldr x17, [x28]
  54  blr x17
  58  udf #0x0  ; Interrupt
  5c  b 0x1c
;)
