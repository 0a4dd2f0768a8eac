;; The first load needs no copy of the pointer. The second pointer's old value is also returned.
;; run: ssa leave-ssa dead-code old-values
(memory 1)
(func (param $p i32) (param $q i32) (result i32 i32 i32) (local $old i32) (local $other i32)
  (local.set $old (local.get $p))
  (local.set $p (i32.add (local.get $p) (i32.const 4)))
  (i32.load (local.get $old))
  (local.set $other (local.get $q))
  (local.set $q (i32.add (local.get $q) (i32.const 4)))
  (i32.load (local.get $other))
  (local.get $other))

(; expected

;; ssa leave-ssa dead-code old-values
function 0, locals 4
b0:
  v10: i32 = param[0]
  v11: i32 = param[1]
  jump -> b1
b1:
  v14: i32 = copy v10
  v4 = i32.load v14
  v16: i32 = copy v11
  v8 = i32.load v16
  return v4, v8, v16
;)
