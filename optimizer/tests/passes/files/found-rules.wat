;; `algebra` applies the rules in `found.rules` too: a negated difference, a mask that a shift makes, and a bound.
;; run: ssa algebra found-rules dead-code
(func (param $x i32) (param $y i32) (result i32 i32 i32)
  (i32.sub (i32.const 0) (i32.sub (local.get $x) (local.get $y)))
  (i32.and (i32.shr_s (local.get $x) (i32.const 24)) (i32.const 255))
  (i32.ne (local.get $y) (i32.and (local.get $y) (i32.const 0xffff))))

(; expected

;; ssa algebra found-rules dead-code
function 0, locals 2
b0:
  v12: i32 = param[0]
  v13: i32 = param[1]
  jump -> b1
b1:
  v4 = i32.sub v13, v12
  v8 = i32.shr_u v12, 24
  v11 = i32.gt_u v13, 65535
  return v4, v8, v11
;)
