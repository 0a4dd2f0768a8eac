;; An index is scaled in the access only where that cannot wrap.
;; run: all
(module
  (memory 1)
  (func $f (param i32 i32) (result i32)
    (i32.add (i32.load offset=64 (i32.shl (i32.and (local.get 0) (i32.const 255)) (i32.const 2))) (i32.load (i32.shl (local.get 1) (i32.const 2))))))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  movzx eax, dil
   8  mov eax, [r14+rax*4+0x40]  ; MemoryOutOfBounds
   d  shl esi, 2
  10  add eax, [r14+rsi]  ; MemoryOutOfBounds
  14  pop rbp
  15  ret

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  and w0, w0, #0xff
   c  add x14, x27, x0, lsl #2
  10  ldr w0, [x14, #0x40]  ; MemoryOutOfBounds
  14  lsl w1, w1, #0x2
  18  ldr w1, [x27, x1]  ; MemoryOutOfBounds
  1c  add w0, w0, w1
  20  ldp x29, x30, [sp], #0x10
  24  ret
;)
