;; In a memory of 4 GiB, an address just before 0 is at the other end.

(module
  (memory 65536)
  (func (export "swap") (param $a i32) (result i32) (local $first i32)
    (local.set $first (i32.load (local.get $a)))
    (i32.store (local.get $a) (i32.load (i32.add (local.get $a) (i32.const -8))))
    (i32.store (i32.add (local.get $a) (i32.const -8)) (i32.add (local.get $first) (i32.const 1)))
    (local.get $first))
  (func (export "next") (param $a i32) (result i32)
    (i32.add (i32.load8_u (local.get $a)) (i32.load (i32.add (local.get $a) (i32.const 12))))))

(assert_return (invoke "swap" (i32.const 4)) (i32.const 0))
(assert_return (invoke "swap" (i32.const 4)) (i32.const 0))
(assert_return (invoke "swap" (i32.const 4)) (i32.const 1))
(assert_return (invoke "swap" (i32.const 4)) (i32.const 1))
(assert_return (invoke "swap" (i32.const 4)) (i32.const 2))
(assert_trap (invoke "swap" (i32.const 6)) "out of bounds memory access")
(assert_return (invoke "next" (i32.const -8)) (i32.const 2))
(assert_return (invoke "next" (i32.const -4)) (i32.const 3))
(assert_trap (invoke "next" (i32.const -14)) "out of bounds memory access")
(assert_return (invoke "next" (i32.const -16)) (i32.const 3))
(assert_return (invoke "swap" (i32.const 4)) (i32.const 2))
