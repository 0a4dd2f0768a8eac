;; A memory whose pages are single bytes ends where no guard page begins, so its bounds must be checked to the byte.

(module $bytes
  (memory (export "memory") 100 70000 (pagesize 1))
  (func $walk (export "walk") (param $end i32) (result i32) (local $at i32) (local $sum i32)
    (loop
      (i32.store8 (local.get $at) (i32.const 1))
      (local.set $sum (i32.add (local.get $sum) (i32.load8_u (local.get $at))))
      (br_if 0 (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (local.get $end))))
    (local.get $sum))
  (func (export "creep") (param $turns i32) (result i32)
    (loop
      (i32.store8 (memory.grow (i32.const 1)) (i32.const 2))
      (br_if 0 (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (memory.size))
  (func (export "load") (param i32) (result i64) (i64.load offset=1 (local.get 0)))
  (func (export "vector") (param i32) (v128.store (local.get 0) (v128.load (local.get 0))))
  (func (export "fill") (param i32) (memory.fill (local.get 0) (i32.const 3) (i32.const 16)))
  (func (export "copy") (param i32 i32) (memory.copy (local.get 0) (local.get 1) (i32.const 16)))
  (func (export "grow") (param i32) (result i32) (memory.grow (local.get 0))))

(assert_return (invoke "walk" (i32.const 100)) (i32.const 100))
(assert_trap (invoke "walk" (i32.const 101)) "out of bounds memory access")
(assert_return (invoke "load" (i32.const 91)) (i64.const 0x0101010101010101))
(assert_trap (invoke "load" (i32.const 92)) "out of bounds memory access")
(assert_trap (invoke "load" (i32.const -1)) "out of bounds memory access")
(assert_return (invoke "vector" (i32.const 84)))
(assert_trap (invoke "vector" (i32.const 85)) "out of bounds memory access")
(assert_trap (invoke "fill" (i32.const 85)) "out of bounds memory access")
(assert_trap (invoke "copy" (i32.const 85) (i32.const 0)) "out of bounds memory access")
(assert_trap (invoke "copy" (i32.const 0) (i32.const 85)) "out of bounds memory access")
(assert_return (invoke "load" (i32.const 91)) (i64.const 0x0101010101010101))
(assert_return (invoke "fill" (i32.const 84)))

;; What growth adds is zero, and it crosses the system's pages a byte at a time.
(assert_return (invoke "grow" (i32.const 63900)) (i32.const 100))
(assert_return (invoke "load" (i32.const 95)) (i64.const 0x03030303))
(assert_return (invoke "creep" (i32.const 3000)) (i32.const 67000))
(assert_return (invoke "walk" (i32.const 67000)) (i32.const 67000))
(assert_trap (invoke "walk" (i32.const 67001)) "out of bounds memory access")
(assert_return (invoke "grow" (i32.const 3001)) (i32.const -1))

;; Compact imports, in both forms. The importer sees the memory grow.
(register "bytes" $bytes)
(module
  (import "bytes" (item "memory" (memory 1 (pagesize 1))) (item "load" (func $load (param i32) (result i64))))
  (import "bytes" (item "grow") (item "walk") (func (param i32) (result i32)))
  (func (export "last") (param i32) (result i32)
    (i32.load8_u (i32.add (call 1 (i32.const 1)) (local.get 0)))))

(assert_return (invoke "last" (i32.const 0)) (i32.const 0))
(assert_trap (invoke "last" (i32.const 1)) "out of bounds memory access")
