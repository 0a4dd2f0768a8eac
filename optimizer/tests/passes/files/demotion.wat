;; With no allowance, the parameter that lives across all the forks stays in the frame. A short life costs nothing.
;; run: native ssa copy-propagation dead-code jump-threading block-merging huge demotion
(module (memory 1)
  (func (param $long i32) (result i32)
    (block (br_if 0 (i32.load (i32.const 0))) (i32.store (i32.const 0) (i32.const 0)))
    (block (br_if 0 (i32.load (i32.const 4))) (i32.store (i32.const 0) (i32.const 1)))
    (block (br_if 0 (i32.load (i32.const 8))) (i32.store (i32.const 0) (i32.const 2)))
    (block (br_if 0 (i32.load (i32.const 12))) (i32.store (i32.const 0) (i32.const 3)))
    (block (br_if 0 (i32.load (i32.const 16))) (i32.store (i32.const 0) (i32.const 4)))
    (block (br_if 0 (i32.load (i32.const 20))) (i32.store (i32.const 0) (i32.const 5)))
    (local.get $long)))

(; expected

;; native ssa copy-propagation dead-code jump-threading block-merging huge demotion
function 0, locals 1, lowered
  variable $17: i32, slot 0
b0:
  $17 = param[0]
  v1 = i32.load 0
  branch v1 -> b2, b1
b1:
  i32.store 0, 0
  jump -> b2
b2:
  v3 = i32.load 4
  branch v3 -> b4, b3
b3:
  i32.store 0, 1
  jump -> b4
b4:
  v6 = i32.load 8
  branch v6 -> b6, b5
b5:
  i32.store 0, 2
  jump -> b6
b6:
  v9 = i32.load 12
  branch v9 -> b8, b7
b7:
  i32.store 0, 3
  jump -> b8
b8:
  v12 = i32.load 16
  branch v12 -> b10, b9
b9:
  i32.store 0, 4
  jump -> b10
b10:
  v14 = i32.load 20
  branch v14 -> b12, b11
b11:
  i32.store 0, 5
  jump -> b12
b12:
  return $17
;)
