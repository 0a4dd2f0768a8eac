;; A `br_table` loses its clamp only where its selector cannot be beyond the last arm.

(module
  (func $masked (param i32) (result i32)
    (block (block (block (block (block (block (br_table 0 1 2 3 4 5 (i32.and (local.get 0) (i32.const 7))))
      (return (i32.const 1))) (return (i32.const 10))) (return (i32.const 100))) (return (i32.const 1000)))
      (return (i32.const 10000)))
    (i32.const 100000))

  (func $exact (param i32) (result i32)
    (block (block (block (block (br_table 0 1 2 3 (i32.shr_u (local.get 0) (i32.const 30))))
      (return (i32.const 1))) (return (i32.const 10))) (return (i32.const 100)))
    (i32.const 1000))

  (func (export "sums") (param $turns i32) (result i32 i32) (local $masked i32) (local $exact i32)
    (loop $again
      (local.set $masked (i32.add (local.get $masked) (call $masked (local.get $turns))))
      (local.set $exact (i32.add (local.get $exact) (call $exact (i32.rotr (local.get $turns) (i32.const 2)))))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $masked) (local.get $exact)))

(assert_return (invoke "sums" (i32.const 4000)) (i32.const 155555500) (i32.const 1111000))
