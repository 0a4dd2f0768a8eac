;; The counter stays in its frame and is a variable too. The store through it has a guard, and the bound is loaded once.
;; run: ssa copy-propagation shadow-frames
(module
  (memory 1)
  (global $stack (mut i32) (i32.const 1024))
  (func (local $frame i32)
    (i32.store offset=8 (local.tee $frame (i32.sub (global.get $stack) (i32.const 16))) (i32.const 2000))
    (loop
      (i32.store (i32.load offset=8 (local.get $frame)) (i32.const 7))
      (i32.store offset=8 (local.get $frame) (i32.add (i32.load offset=8 (local.get $frame)) (i32.const 4)))
      (br_if 0 (i32.lt_u (i32.load offset=8 (local.get $frame)) (i32.load offset=4 (local.get $frame)))))))

(; expected

;; ssa copy-propagation shadow-frames
function 0, locals 1
  variable $16: i32
  variable $17: i32
b0:
  v14: i32 = copy 0
  jump -> b1
b1:
  v0: i32 = global.get[0]
  v15 = i32.sub v0, 16
  v18: i32 = copy v15
  v19 = i32.add v18, 11
  i32.store[8] v15, 2000
  $17 = copy 2000
  $16 = i32.load[4] v18
  jump -> b2
b2:
  v5: i32 = copy $17
  i32.store v5, 7
  v24 = i32.le_u v5, v19
  branch v24 -> b3, b4
b3:
  $16 = i32.load[4] v18
  $17 = i32.load[8] v18
  jump -> b4
b4:
  v7: i32 = copy $17
  v9 = i32.add v7, 4
  i32.store[8] v15, v9
  $17 = copy v9
  v10: i32 = copy $17
  v11: i32 = copy $16
  v12 = i32.lt_u v10, v11
  branch v12 -> b2, b5
b5:
  return
;)
