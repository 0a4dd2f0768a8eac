;; A load becomes an operand, unless a store lies between.
;; run: all
(module
  (memory 1)
  (func $f (param i32 i32) (result i32)
    (i32.mul (i32.load (local.get 0)) (block (result i32) (i32.store (local.get 1) (i32.const 0)) (i32.add (local.get 1) (i32.load offset=4 (local.get 0)))))))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  mov eax, [r14+rdi]  ; MemoryOutOfBounds
   8  mov dword ptr [r14+rsi], 0  ; MemoryOutOfBounds
  10  add esi, [r14+rdi+4]  ; MemoryOutOfBounds
  15  imul eax, esi
  18  pop rbp
  19  ret
;)
