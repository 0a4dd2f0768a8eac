;; The first store and the first `global.set` go. The load between the last two stores may trap, which shows memory.
;; run: dead-stores
(memory 1)
(global $g (mut i32) (i32.const 0))
(func (param $p i32) (param $q i32)
  (global.set $g (i32.const 1))
  (global.set $g (i32.const 2))
  (i32.store (local.get $p) (i32.const 1))
  (i32.store (local.get $p) (i32.const 2))
  (drop (i32.load (local.get $q)))
  (i32.store (local.get $p) (i32.const 3)))

(; expected

;; dead-stores
function 0, locals 2
  variable $2: i32, slot 0
  variable $3: i32, slot 1
b0:
  $2 = param[0]
  $3 = param[1]
  jump -> b1
b1:
  global.set[0] 2
  i32.store $2, 2
  v4 = i32.load $3
  i32.store $2, 3
  return
;)
