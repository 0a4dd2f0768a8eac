;; The first load and the product leave the loop. The second load is not sure to run, and might trap.
;; run: ssa hoisting dead-code
(memory 1)
(func (param $p i32) (param $n i32) (result i32) (local $sum i32)
  (loop $again
    (local.set $sum (i32.add (local.get $sum) (i32.mul (i32.load (local.get $p)) (local.get $p))))
    (if (local.get $sum) (then (local.set $sum (i32.load offset=4 (local.get $p)))))
    (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
  (local.get $sum))

(; expected

;; ssa hoisting dead-code
function 0, locals 3
  variable $19: i32, slot 1, has_phi
  variable $20: i32, slot 2, has_phi
b0:
  v10: i32 = param[0]
  $19.11 = param[1]
  $20.12 = copy 0
  jump -> b1
b1:
  v2 = i32.load v10
  v3 = i32.mul v2, v10
  jump -> b2
b2:
  $20.13 = phi b1 $20.12, b5 $20.17
  $19.14 = phi b1 $19.11, b5 $19.18
  $20.15 = i32.add $20.13, v3
  branch $20.15 -> b3, b4
b3:
  $20.16 = i32.load[4] v10
  jump -> b5
b4:
  jump -> b5
b5:
  $20.17 = phi b3 $20.16, b4 $20.15
  $19.18 = i32.sub $19.14, 1
  branch $19.18 -> b2, b6
b6:
  return $20.17
;)
