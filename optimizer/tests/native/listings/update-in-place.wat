;; A load, an operation and a store of one place are one instruction.
;; run: all
(module
  (memory 1)
  (func $f (param i32 i32)
    (i32.store offset=8 (local.get 0) (i32.add (i32.load offset=8 (local.get 0)) (local.get 1)))))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  add [r14+rdi+8], esi  ; MemoryOutOfBounds
   9  pop rbp
   a  ret

   0  stp x29, x30, [sp, #-0x10]!
   4  mov x29, sp
   8  add x14, x27, x0
   c  ldr w2, [x14, #0x8]  ; MemoryOutOfBounds
  10  add w1, w2, w1
  14  str w1, [x14, #0x8]
  18  ldp x29, x30, [sp], #0x10
  1c  ret
;)
