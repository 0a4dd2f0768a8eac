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
;)
