;; An indirect call checks the index and the key in the flat table, and leaves the rest to a stub.
;; run: all
(module
  (table 4 funcref)
  (func $f (param i32 i32) (result i32)
    (call_indirect (param i32) (result i32) (local.get 0) (local.get 1))))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  cmp rsp, [r15+8]
   8  jl short 0x49
   a  mov eax, esi
   c  cmp rax, 4
  10  jae short 0x29
  12  cmp dword ptr [r15+rax*8+0x200], 0xfffffffe
  1b  jne short 0x29
  1d  mov rax, [r15+rax*8+0x220]
  25  call qword ptr [rax]
  27  pop rbp
  28  ret
  29  mov r10, [r15+0x30]
  2d  cmp rax, [r10+8]
  31  jae short 0x4b
  33  mov r10, [r10]
  36  mov rax, [r10+rax*8]
  3a  mov r10d, 1
  40  call qword ptr [r15+0x108]
  47  jmp short 0x27
  49  ud2  ; StackOverflow
  4b  ud2  ; TableOutOfBounds

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  ldr x17, [x28, #0x8]
   c  cmp sp, x17
  10  b.lt 0x64
  14  mov x8, x1
  18  cmp x8, #0x4
  1c  b.hs 0x44
  20  add x17, x28, x8, lsl #3
  24  ldr w9, [x17, #0x200]
  28  cmn w9, #0x2
  2c  b.ne 0x44
  30  ldr x8, [x17, #0x220]
  34  ldr x17, [x8]
  38  blr x17
  3c  ldp x29, x30, [sp], #0x10
  40  ret
  44  ldr x17, [x28, #0x30]
  48  ldp x9, x17, [x17]
  4c  cmp x8, x17
  50  b.hs 0x68
  54  ldr x8, [x9, x8, lsl #3]
  58  mov w9, #0x1
  5c  ldr x17, [x28, #0x108]
  60  b 0x38
  64  udf #0x0  ; StackOverflow
  68  udf #0x0  ; TableOutOfBounds
;)
