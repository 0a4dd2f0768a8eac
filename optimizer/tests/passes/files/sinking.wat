;; `$a` is only an address, so each access gets a sum of its own. `$b` is read after `$p` has changed, and stays.
;; run: ssa dead-code sinking
(memory 1)
(func (param $p i32) (param $i i32) (local $a i32) (local $b i32)
  (loop $again
    (local.set $a (i32.add (local.get $p) (local.get $i)))
    (local.set $b (i32.add (local.get $p) (i32.const 8)))
    (i32.store (local.get $a) (i32.load offset=4 (local.get $a)))
    (local.set $p (i32.load (local.get $b)))
    (br_if $again (i32.load offset=4 (local.get $b)))))

(; expected

;; ssa dead-code sinking
function 0, locals 4
  variable $19: i32, slot 0, has_phi
b0:
  $19.11 = param[0]
  v12: i32 = param[1]
  jump -> b1
b1:
  jump -> b2
b2:
  $19.15 = phi b1 $19.11, b2 $19.18
  v17 = i32.add $19.15, 8
  v20 = i32.add $19.15, v12
  v7 = i32.load[4] v20
  v21 = i32.add $19.15, v12
  i32.store v21, v7
  $19.18 = i32.load v17
  v9 = i32.load[4] v17
  branch v9 -> b2, b3
b3:
  return
;)
