;; A cheap value that only a rare path needs is computed there.
;; run: all
;; run: without rematerialization
;; counts: 1 1000
(module
  (memory 1)
  (func $f (param i32 i32) (result i32) (local i32)
    (local.set 2 (i32.mul (local.get 0) (i32.const 77)))
    (if (i32.load (local.get 1)) (then (i32.store (local.get 1) (local.get 2))))
    (local.get 0)))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  cmp dword ptr [r14+rsi], 0  ; MemoryOutOfBounds
   9  jne short 0xf
   b  mov eax, edi
   d  pop rbp
   e  ret
   f  imul eax, edi, 0x4d
  12  mov [r14+rsi], eax  ; MemoryOutOfBounds
  16  mov eax, edi
  18  pop rbp
  19  ret

;; without rematerialization
   0  push rbp
   1  mov rbp, rsp
   4  cmp dword ptr [r14+rsi], 0  ; MemoryOutOfBounds
   9  jne short 0xf
   b  mov eax, edi
   d  pop rbp
   e  ret
   f  imul eax, edi, 0x4d
  12  mov [r14+rsi], eax  ; MemoryOutOfBounds
  16  mov eax, edi
  18  pop rbp
  19  ret
;)
