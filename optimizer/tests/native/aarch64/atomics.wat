;; Without LSE, an atomic change is a loop.
;; run: all
;; run: with-lse
(module
  (memory 1)
  (func $f (param $p i32) (param $a i32) (result i32)
    (i32.atomic.store (local.get $p) (i32.atomic.rmw.and offset=4 (local.get $p) (local.get $a)))
    (atomic.fence)
    (i32.atomic.rmw8.cmpxchg_u (local.get $p) (i32.atomic.load8_u (local.get $a)) (local.get $a))))
