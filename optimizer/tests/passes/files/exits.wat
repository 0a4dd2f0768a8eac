(module (memory 1)
  (func $checked (param $p i32) (result i32)
    (if (i32.eqz (local.get $p)) (then
      (i32.store (i32.const 1000) (i32.const 100000)) (i32.store (i32.const 1004) (i32.const 200000)) (unreachable)))
    (i32.load (local.get $p)))
  (func (param $p i32) (param $dead i32) (param $kept i32) (result i32)
    ;; This never ran, so only what tier 0 may still read is handed over.
    (if (local.get $dead) (then
      (local.set $dead (i32.mul (local.get $p) (i32.const 100000)))
      (i32.store (local.get $dead) (i32.const 200000)) (i32.store offset=4 (local.get $dead) (i32.const 300000))))
    ;; Nor did this, but it is smaller than an exit.
    (if (i32.gt_u (local.get $p) (i32.const 99)) (then (local.set $p (i32.const 99))))
    (i32.add (i32.mul (local.get $kept) (i32.const 3)) (call $checked (local.get $p)))))
;; counts: 0 9, 0 9
;; run: exits native inlining jump-threading block-merging

(; expected

;; exits native inlining jump-threading block-merging
function 1, locals 3
  inlined 0 @0x7e
  variable $0: i32, slot 1
  variable $2: i32, slot 0
  variable $3: i32, slot 2
  variable $10: i32
  variable $13: i32
b0:
  $2 = param[0]
  $0 = param[1]
  $3 = param[2]
  branch $0 -> b1, b2
b1:
  exit frame[1, 0x4b, 0, 2, 3] $2, $3, 1
b2:
  v5 = i32.gt_u $2, 99
  branch v5 -> b3, b4
b3:
  $2 = copy 99
  jump -> b4
b4:
  v7 = i32.mul $3, 3
  $10 = copy $2
  v11 = i32.eqz $10
  branch v11 -> b5, b6
b5:
  exit frame[1, 0x7e, 3] frame[0, 0x29, 1] v7, 1
b6:
  v12 = i32.load $10
  $13 = copy v12
  v8: i32 = copy $13
  v9 = i32.add v7, v8
  return v9
;)
