;; Folding masks a shift count and rounds toward zero, and leaves a division that traps.
;; run: all
(func (result i32 i32 i32)
  (i32.shl (i32.const 1) (i32.const 33))
  (i32.div_s (i32.const -7) (i32.const 2))
  (drop (i32.div_s (i32.const 0x80000000) (i32.const -1)))
  (i32.rem_s (i32.const 0x80000000) (i32.const -1)))

(; expected

;; all
function 0, locals 0
b0:
  v8 = i32.div_s -2147483648, -1
  return 2, -3, 0
;)
