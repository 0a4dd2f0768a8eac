;; With SSA the zeroing of `$late`, the unread counter and the unused parameter go. The load may trap, and stays.
;; run: ssa dead-code leave-ssa
;; run: dead-code no-ssa
(memory 1)
(func $get (result i32) (i32.const 1))
(func (param $p i32) (param $unused i32) (result i32) (local $late i32) (local $counter i32)
  (loop $again
    (local.set $counter (i32.add (local.get $counter) (local.get $unused)))
    (local.set $late (call $get))
    (drop (call $get))
    (drop (i32.load (local.get $p)))
    (br_if $again (local.get $late)))
  (local.get $late))

(; expected

;; ssa dead-code leave-ssa
function 1, locals 4
b0:
  v9: i32 = param[0]
  jump -> b1
b1:
  jump -> b2
b2:
  v15: i32 = call[0]
  call[0]
  v7 = i32.load v9
  branch v15 -> b2, b3
b3:
  return v15

;; dead-code no-ssa
function 1, locals 4
  variable $4: i32, slot 2
  variable $6: i32, slot 0
b0:
  $6 = param[0]
  $4 = copy 0
  jump -> b1
b1:
  jump -> b2
b2:
  $4 = call[0]
  call[0]
  v7 = i32.load $6
  branch $4 -> b2, b3
b3:
  return $4
;)
