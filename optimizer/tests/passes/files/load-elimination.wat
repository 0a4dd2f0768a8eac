;; Values pass a store to other bytes of the same base, but not one through another pointer, nor a call.
;; run: ssa load-elimination dead-code
(import "host" "use" (func $use (param i32 i32 i32 i32)))
(memory 1)
(global $g (mut i32) (i32.const 0))
(func (param $p i32) (param $q i32) (result i32)
  (global.set $g (local.get $q))
  (i32.store (local.get $p) (local.get $q))
  (i32.store8 offset=4 (local.get $p) (local.get $q))
  (i32.load (local.get $p))
  (i32.load8_s offset=4 (local.get $p))
  (i32.store (local.get $q) (i32.const 0))
  (i32.load (local.get $p))
  (global.get $g)
  (call $use)
  (global.get $g))

(; expected

;; ssa load-elimination dead-code
function 1, locals 2
b0:
  v8: i32 = param[0]
  v9: i32 = param[1]
  jump -> b1
b1:
  global.set[0] v9
  i32.store v8, v9
  i32.store8[4] v8, v9
  v3 = i32.extend8_s v9
  i32.store v9, 0
  v5 = i32.load v8
  call[0] v9, v3, v5, v9
  v7: i32 = global.get[0]
  return v7
;)
