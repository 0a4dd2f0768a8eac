;; Accesses from one address share its sum, also past a branch. Neighbours are paired only where that can move no trap: not the first two
;; loads, of which the second reaches farther.
;; run: all
(module
  (memory 1)
  (func $f (param $p i32) (param $q i32) (result i32)
    (local $a i32) (local $b i32)
    (local.set $a (i32.load offset=4 (local.get $p)))
    (local.set $b (i32.load offset=8 (local.get $p)))
    (if (i32.lt_u (local.get $a) (local.get $b)) (then (return (i32.load offset=0x12344 (local.get $q)))))
    (local.set $q (i32.mul (i32.load offset=28 (local.get $p)) (i32.load offset=24 (local.get $p))))
    (i32.store offset=12 (local.get $p) (local.get $a))
    (i32.store offset=16 (local.get $p) (local.get $b))
    (local.get $q)))
