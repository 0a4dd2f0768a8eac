;; An `i32` has zeros above it, so extending it costs nothing.
;; run: all
;; run: without lowering
(module
  (memory 1)
  (func $f (param i32 i64) (result i64)
    (i64.add (i64.extend_i32_u (i32.load8_s (local.get 0))) (i64.extend_i32_s (i32.wrap_i64 (local.get 1))))))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  movsx eax, byte ptr [r14+rdi]  ; MemoryOutOfBounds
   9  movsxd rcx, esi
   c  add rax, rcx
   f  pop rbp
  10  ret

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  ldrsb w0, [x27, x0]  ; MemoryOutOfBounds
   c  add x0, x0, w1, sxtw
  10  ldp x29, x30, [sp], #0x10
  14  ret

;; without lowering
   0  push rbp
   1  mov rbp, rsp
   4  movsx eax, byte ptr [r14+rdi]  ; MemoryOutOfBounds
   9  mov eax, eax
   b  movsxd rcx, esi
   e  add rax, rcx
  11  pop rbp
  12  ret

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  ldrsb w0, [x27, x0]  ; MemoryOutOfBounds
   c  mov w0, w0
  10  add x0, x0, w1, sxtw
  14  ldp x29, x30, [sp], #0x10
  18  ret
;)
