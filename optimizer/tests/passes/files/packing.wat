;; The loads and the stores go down, so the first of each traps if any does.
;; run: native ssa copy-propagation dead-code packing
(module
  (memory 1)
  (func (param $from i32) (param $to i32) (param $k f64) (local $high f64) (local $low f64)
    (local.set $high (f64.load offset=8 (local.get $from)))
    (local.set $low (f64.load (local.get $from)))
    (f64.store offset=8 (local.get $to) (f64.mul (local.get $high) (local.get $k)))
    (f64.store (local.get $to) (f64.mul (local.get $low) (local.get $k)))))

(; expected

;; native ssa copy-propagation dead-code packing
function 0, locals 5
b0:
  v10: i32 = param[0]
  v11: i32 = param[1]
  v12: f64 = param[2]
  jump -> b1
b1:
  v17 = v128.load v10
  v18 = f64x2.splat v12
  v19 = f64x2.mul v17, v18
  v128.store v11, v19
  return
;)
