;; The store reaches the bytes up to 259, so the first load leaves the loop and the second stays.
;; run: ssa copy-propagation dead-code hoisting
(module
  (memory 1)
  (func (param $n i32)
    (loop $again
      (i32.store (i32.and (local.get $n) (i32.const 256)) (i32.add (i32.load (i32.const 260)) (i32.load (i32.const 259))))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))))

(; expected

;; ssa copy-propagation dead-code hoisting
function 0, locals 1
  variable $13: i32, slot 0, has_phi
b0:
  $13.10 = param[0]
  jump -> b1
b1:
  v4 = i32.load 260
  jump -> b2
b2:
  $13.11 = phi b1 $13.10, b2 $13.12
  v2 = i32.and $13.11, 256
  v6 = i32.load 259
  v7 = i32.add v4, v6
  i32.store v2, v7
  $13.12 = i32.sub $13.11, 1
  branch $13.12 -> b2, b3
b3:
  return
;)
