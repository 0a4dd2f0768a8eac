;; The extension and the wrap change no bit, and the handler's variable is read and written only by copies.
;; run: native ssa lowering
(module
  (import "host" "work" (func $work (param i64)))
  (memory 1)
  (func (param $x i32) (result i32)
    (block $caught
      (try_table (catch_all $caught)
        (call $work (i64.extend_i32_u (local.get $x)))
        (local.set $x (i32.wrap_i64 (i64.load16_u (local.get $x))))
        (call $work (i64.const 1))))
    (local.get $x)))

(; expected

;; native ssa lowering
function 1, locals 1, lowered
  variable $10: i32, slot 0, in_handler
b0:
  v11: i32 = param[0]
  $10 = copy v11
  jump -> b1
b1:
  v12: i32 = copy $10
  invoke[0] v12 -> b2, b4
b2:
  v13: i32 = copy $10
  v2 = i64.load16_u v13
  $10 = copy v2
  invoke[0] 1_i64 -> b3, b4
b3:
  jump -> b5
b4: landing
  v5 = exception.caught
  jump -> b5
b5:
  v15: i32 = copy $10
  return v15
;)
