;; One local, three webs: `$x` is free before the loop, fixed in it, and out of SSA where the handler reads it.
;; run: ssa
;; run: ssa native
(import "host" "work" (func $work (param i32)))
(func (param $x i32) (result i32)
  (call $work (local.get $x))
  (local.set $x (i32.const 10))
  (loop $again
    (br_if $again (local.tee $x (i32.sub (local.get $x) (i32.const 1)))))
  (block $caught
    (try_table (catch_all $caught)
      (call $work (local.tee $x (i32.const 1)))
      (call $work (local.tee $x (i32.const 2)))))
  (local.get $x))

(; expected

;; ssa
function 1, locals 1
  variable $14: i32, slot 0, has_phi
  variable $15: i32, slot 0, in_handler
b0:
  v6: i32 = param[0]
  jump -> b1
b1:
  call[0] v6
  $14.7 = copy 10
  jump -> b2
b2:
  $14.8 = phi b1 $14.7, b2 $14.9
  $14.9 = i32.sub $14.8, 1
  branch $14.9 -> b2, b3
b3:
  $15 = copy 1
  invoke[0] $15 -> b4, b6
b4:
  $15 = copy 2
  invoke[0] $15 -> b5, b6
b5:
  jump -> b7
b6: landing
  v5 = exception.caught
  jump -> b7
b7:
  return $15

;; ssa native
function 1, locals 1
  variable $14: i32, slot 0, in_handler
b0:
  v6: i32 = param[0]
  jump -> b1
b1:
  call[0] v6
  v7: i32 = copy 10
  jump -> b2
b2:
  v8: i32 = phi b1 v7, b2 v9
  v9 = i32.sub v8, 1
  branch v9 -> b2, b3
b3:
  $14 = copy 1
  invoke[0] $14 -> b4, b6
b4:
  $14 = copy 2
  invoke[0] $14 -> b5, b6
b5:
  jump -> b7
b6: landing
  v5 = exception.caught
  jump -> b7
b7:
  return $14
;)
