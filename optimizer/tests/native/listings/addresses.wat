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
;)
