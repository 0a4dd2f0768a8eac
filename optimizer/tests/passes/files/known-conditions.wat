;; Each arm knows how the second test ends, so the flag disappears.
;; run: known-conditions
;; run: all
(import "host" "use" (func $use (param i32)))
(func (param $x i32) (local $flag i32)
  (if (local.get $x) (then (call $use (i32.const 1)) (local.set $flag (i32.const 5))))
  (if (i32.eq (local.get $flag) (i32.const 5)) (then (call $use (i32.const 2)))))

(; expected

;; known-conditions
function 1, locals 2
  variable $0: i32, slot 0
  variable $3: i32, slot 1
b0:
  $0 = param[0]
  $3 = copy 0
  jump -> b1
b1:
  branch $0 -> b2, b4
b2:
  call[0] 1
  $3 = copy 5
  jump -> b3
b3:
  call[0] 2
  jump -> b6
b4:
  jump -> b5
b5:
  jump -> b6
b6:
  return

;; all
function 1, locals 2
b0:
  v7: i32 = param[0]
  branch v7 -> b1, b2
b1:
  call[0] 1
  call[0] 2
  return
b2:
  return
;)
