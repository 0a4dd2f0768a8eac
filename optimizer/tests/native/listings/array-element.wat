;; An element is read after a null check and a bounds check.
;; run: all
(module
  (type $list (array (mut i64)))
  (func $f (param (ref null $list) i32) (result i64)
    (array.get $list (local.get 0) (local.get 1))))

(; expected

;; all
   0  push rbp
   1  mov rbp, rsp
   4  test rdi, rdi
   7  je short 0x15
   9  cmp esi, [rdi+8]
   c  jae short 0x17
   e  mov rax, [rdi+rsi*8+0x10]
  13  pop rbp
  14  ret
  15  ud2  ; NullReference
  17  ud2  ; ArrayOutOfBounds
;)
