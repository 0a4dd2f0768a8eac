;; A byte needs no mask, and indexes a table without wrapping. `$p + 4` cannot wrap once `$p + 8` was read, but
;; `$p + 16` might. Two bits need no clamp.
;; run: ssa ranges dead-code
(memory 1)
(func (param $p i32) (result i32) (local $byte i32)
  (local.set $byte (i32.and (i32.load8_u offset=8 (local.get $p)) (i32.const 255)))
  (i32.store (i32.add (local.get $p) (i32.const 4)) (i32.extend16_s (local.get $byte)))
  (i32.store (i32.add (local.get $p) (i32.const 16)) (i32.load8_u (i32.add (local.get $byte) (i32.const 1024))))
  (block (block (br_table 0 1 0 1 (i32.and (local.get $byte) (i32.const 3))))
    (if (i32.lt_u (local.get $p) (i32.const 10)) (then (return (i32.lt_s (local.get $p) (i32.const 20))))))
  (i32.const 0))

(; expected

;; ssa ranges dead-code
function 0, locals 2
b0:
  v20: i32 = param[0]
  jump -> b1
b1:
  v1 = i32.load8_u[8] v20
  i32.store[4] v20, v1
  v9 = i32.add v20, 16
  v12 = i32.load8_u[1024] v1
  i32.store v9, v12
  v14 = i32.and v1, 3
  switch.bounded[0, 1, 0, 1] v14 -> b2, b5
b2:
  v16 = i32.lt_u v20, 10
  branch v16 -> b3, b4
b3:
  return 1
b4:
  jump -> b5
b5:
  return 0
;)
