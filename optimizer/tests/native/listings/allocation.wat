;; An object is taken from a free run inline.
;; run: all
(module
  (type $pair (struct (field i32) (field anyref)))
  (func $f (param i32 anyref) (result anyref)
    (struct.new $pair (local.get 0) (local.get 1))))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  cmp rsp, [r15+8]
   8  jl short 0x46
   a  mov rax, [r15+0x28]
   e  mov rdx, [rax+0x30]
  12  lea rcx, [rdx+0x18]
  16  cmp rcx, [rax+0x38]
  1a  ja short 0x36
  1c  mov [rax+0x30], rcx
  20  mov rax, [r15+0x20]
  24  mov rax, [rax]
  27  mov [rdx], rax
  2a  mov [rdx+8], edi
  2d  mov [rdx+0x10], rsi
  31  mov rax, rdx
  34  pop rbp
  35  ret
  36  mov dword ptr [r15], 0x18
  3d  call qword ptr [r15+0x120]
  44  jmp short 0xe
  46  ud2  ; StackOverflow

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  ldr x17, [x28, #0x8]
   c  cmp sp, x17
  10  b.lt 0x60
  14  ldr x2, [x28, #0x28]
  18  ldp x4, x17, [x2, #0x30]
  1c  add x3, x4, #0x18
  20  cmp x3, x17
  24  b.hi 0x4c
  28  str x3, [x2, #0x30]
  2c  ldr x2, [x28, #0x20]
  30  ldr x2, [x2]
  34  str x2, [x4]
  38  str w0, [x4, #0x8]
  3c  str x1, [x4, #0x10]
  40  mov x0, x4
  44  ldp x29, x30, [sp], #0x10
  48  ret
  4c  mov w17, #0x18
  50  str w17, [x28]
  54  ldr x17, [x28, #0x120]
  58  blr x17
  5c  b 0x18
  60  udf #0x0  ; StackOverflow
;)
