;; Without SSA a copy is known until its block ends or either side is assigned.
;; run: copy-propagation no-ssa
(import "host" "use" (func $use (param i32)))
(func (param $x i32) (local $c i32)
  (local.set $c (local.get $x))
  (call $use (local.get $c))
  (local.set $x (i32.const 1))
  (call $use (local.get $c))
  (call $use (local.get $x))
  (if (local.get $c) (then (call $use (local.get $x)))))

(; expected

;; copy-propagation no-ssa
function 1, locals 2
  variable $0: i32, slot 0
  variable $1: i32, slot 1
b0:
  $0 = param[0]
  $1 = copy 0
  jump -> b1
b1:
  $1 = copy $0
  call[0] $0
  $0 = copy 1
  call[0] $1
  call[0] 1
  branch $1 -> b2, b3
b2:
  call[0] $0
  jump -> b4
b3:
  jump -> b4
b4:
  return
;)
