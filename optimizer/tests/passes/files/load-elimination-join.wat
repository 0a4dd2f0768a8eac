;; One arm writes `$p + 4`, so after the join only `$p` is still known.
;; run: ssa load-elimination dead-code
(memory 1)
(func (param $p i32) (result i32 i32)
  (i32.store (local.get $p) (i32.const 1))
  (i32.store offset=4 (local.get $p) (i32.const 2))
  (if (local.get $p) (then (i32.store offset=4 (local.get $p) (i32.const 3))))
  (i32.load (local.get $p))
  (i32.load offset=4 (local.get $p)))

(; expected

;; ssa load-elimination dead-code
function 0, locals 1
b0:
  v6: i32 = param[0]
  jump -> b1
b1:
  i32.store v6, 1
  i32.store[4] v6, 2
  branch v6 -> b2, b3
b2:
  i32.store[4] v6, 3
  jump -> b4
b3:
  jump -> b4
b4:
  v5 = i32.load[4] v6
  return 1, v5
;)
