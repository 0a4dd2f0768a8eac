;; What is live at the entry patchpoint is fixed even without a phi, and a patchpoint's state may be a constant.
;; run: all profiling at-loop
;; run: all profiling
(func (param $count i32) (result i32) (local $step i32)
  (local.set $step (i32.const 3))
  (loop $again
    (br_if $again (local.tee $count (i32.sub (local.get $count) (local.get $step)))))
  (local.get $step))

(; expected

;; all profiling at-loop
function 0, locals 2, entry 0x1f
  variable $8: i32, slot 0, has_phi, at_patchpoint
  variable $9: i32, slot 1, at_patchpoint
b0:
  $8 = param[0]
  $9 = param[1]
  jump -> b1
b1:
  patchpoint[0x1f, 1, 0] $9, $8
  $8 = i32.sub $8, $9
  branch $8 -> b1, b2
b2:
  return $9

;; all profiling
function 0, locals 2
  variable $10: i32, slot 0, has_phi
b0:
  $10 = param[0]
  jump -> b1
b1:
  patchpoint[0x1f, 1, 0] 3, $10
  $10 = i32.add $10, -3
  branch $10 -> b1, b2
b2:
  return 3
;)
