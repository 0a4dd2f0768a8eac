;; The product is reused with its operands exchanged, and the inner test is the negation of the outer.
;; run: ssa value-numbering dead-code
(func (param $a i32) (param $b i32) (result i32) (local $product i32)
  (local.set $product (i32.mul (local.get $a) (local.get $b)))
  (if (i32.lt_s (local.get $a) (local.get $b)) (then
    (if (i32.le_s (local.get $b) (local.get $a)) (then unreachable))
    (return (i32.mul (local.get $b) (local.get $a)))))
  (local.get $product))

(; expected

;; ssa value-numbering dead-code
function 0, locals 3
b0:
  v8: i32 = param[0]
  v9: i32 = param[1]
  jump -> b1
b1:
  v11 = i32.mul v8, v9
  v4 = i32.lt_s v8, v9
  branch v4 -> b2, b4
b2:
  jump -> b3
b3:
  return v11
b4:
  return v11
;)
