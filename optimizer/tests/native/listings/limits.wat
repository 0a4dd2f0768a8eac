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
   8  jl short 0x2c
   a  sub r13, 4
   e  jl short 0x2e
  10  sub r13, 3
  14  jl short 0x30
  16  mov edi, [r14+rdi]  ; MemoryOutOfBounds
  1a  test edi, edi
  1c  jne short 0xa
  1e  sub r13, 1
  22  jl short 0x32
  24  sub r13, 1
  28  jl short 0x34
  2a  pop rbp
  2b  ret
  2c  ud2  ; OutOfFuel
  2e  ud2  ; OutOfFuel
  30  ud2  ; OutOfFuel
  32  ud2  ; OutOfFuel
  34  ud2  ; OutOfFuel

;; with-deadline
   0  push rbp
   1  mov rbp, rsp
   4  mov rax, [r15+0x38]
   8  mov rax, [rax]
   b  cmp rax, [r15+0x48]
   f  jae short 0x28
  11  mov rax, [r15+0x38]
  15  mov rax, [rax]
  18  cmp rax, [r15+0x48]
  1c  jae short 0x2a
  1e  mov edi, [r14+rdi]  ; MemoryOutOfBounds
  22  test edi, edi
  24  jne short 0x11
  26  pop rbp
  27  ret
  28  ud2  ; Interrupt
  2a  ud2  ; Interrupt
;)
