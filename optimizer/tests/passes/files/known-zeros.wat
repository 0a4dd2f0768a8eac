;; `$next` is zero only where `$flag` is, so the two become one variable and the loop has no copy.
;; run: jump-threading ssa dead-code known-zeros
;; run: all
(import "host" "poll" (func $poll (result i32)))
(func (param $flag i32) (local $next i32)
  (loop $again
    (local.set $next (i32.const 0))
    (if (local.get $flag) (then (local.set $next (call $poll))))
    (local.set $flag (local.get $next))
    (br_if $again (call $poll))))

(; expected

;; jump-threading ssa dead-code known-zeros
function 1, locals 2
  variable $12: i32, slot 0, has_phi
  variable $13: i32, slot 1, has_phi
b0:
  $12.5 = param[0]
  jump -> b1
b1:
  $12.7 = phi b0 $12.5, b3 $12.11
  $13.8 = copy $12.7
  branch $12.7 -> b2, b3
b2:
  $13.9 = call[0]
  jump -> b3
b3:
  $13.10 = phi b1 $13.8, b2 $13.9
  $12.11 = copy $13.10
  v4: i32 = call[0]
  branch v4 -> b1, b4
b4:
  return

;; all
function 1, locals 2
  variable $13: i32, slot 1, has_phi
b0:
  $13 = param[0]
  jump -> b1
b1:
  branch $13 -> b2, b3
b2:
  $13 = call[0]
  jump -> b3
b3:
  v4: i32 = call[0]
  branch v4 -> b1, b4
b4:
  return
;)
