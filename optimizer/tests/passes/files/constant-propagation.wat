;; `$x` is 1 only if the arm is never taken, and the arm is never taken only if `$x` is 1.
;; run: ssa constant-propagation trivial-phis dead-code block-merging
(func (param $count i32) (result i32) (local $x i32)
  (local.set $x (i32.const 1))
  (loop $again
    (if (i32.ne (local.get $x) (i32.const 1)) (then (local.set $x (i32.const 2))))
    (br_if $again (local.tee $count (i32.sub (local.get $count) (local.get $x)))))
  (local.get $x))

(; expected

;; ssa constant-propagation trivial-phis dead-code block-merging
function 0, locals 2
  variable $15: i32, slot 0, has_phi
b0:
  $15.7 = param[0]
  jump -> b1
b1:
  $15.11 = phi b0 $15.7, b1 $15.14
  $15.14 = i32.sub $15.11, 1
  branch $15.14 -> b1, b2
b2:
  return 1
;)
