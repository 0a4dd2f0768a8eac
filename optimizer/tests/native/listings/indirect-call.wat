;; An indirect call checks the entry's instance and type, and leaves the rest to a stub.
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
   8  jl short 0x43
   a  mov rax, [r15+0x30]
   e  cmp rsi, [rax+8]
  12  jae short 0x45
  14  mov rax, [rax]
  17  mov rax, [rax+rsi*8]
  1b  test rax, rax
  1e  je short 0x34
  20  cmp r15, [rax+8]
  24  jne short 0x34
  26  cmp dword ptr [rax+0x18], 1
  2a  jne short 0x34
  2c  mov rax, [rax+0x10]
  30  call qword ptr [rax]
  32  pop rbp
  33  ret
  34  mov r10d, 1
  3a  call qword ptr [r15+0x108]
  41  jmp short 0x32
  43  ud2  ; StackOverflow
  45  ud2  ; TableOutOfBounds
;)
