;; A read that a loop repeats may be made before the loop, but not before what writes on the way into it.

(module (memory 1)
  (global $step (mut i32) (i32.const 0))
  (global $set (mut (ref null $setter)) (ref.func $set))
  (type $setter (func))
  (func $set (type $setter) (global.set $step (i32.const 7)))

  ;; Both the arm and the branch around it lead straight to the loop's header.
  (func (export "after an arm") (param $sets i32) (param $turns i32) (result i32) (local $sum i32)
    (global.set $step (i32.const 1))
    (if (local.get $sets) (then (global.set $step (i32.const 7))))
    (loop $again
      (local.set $sum (i32.add (local.get $sum) (global.get $step)))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $sum))

  ;; The call ends its block, and returns straight to the header.
  (func (export "after a call in a try") (param $turns i32) (result i32) (local $sum i32)
    (global.set $step (i32.const 1))
    (block $caught
      (try_table (catch_all $caught)
        (call_ref $setter (global.get $set))
        (loop $again
          (local.set $sum (i32.add (local.get $sum) (global.get $step)))
          (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))))
    (local.get $sum))

  (func (export "memory after an arm") (param $sets i32) (param $turns i32) (result i32) (local $sum i32)
    (i32.store (i32.const 0) (i32.const 1))
    (if (local.get $sets) (then (i32.store (i32.const 0) (i32.const 7))))
    (loop $again
      (local.set $sum (i32.add (local.get $sum) (i32.load (i32.const 0))))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $sum)))

(assert_return (invoke "after an arm" (i32.const 1) (i32.const 3000)) (i32.const 21000))
(assert_return (invoke "after an arm" (i32.const 0) (i32.const 3000)) (i32.const 3000))
(assert_return (invoke "after an arm" (i32.const 1) (i32.const 3000)) (i32.const 21000))
(assert_return (invoke "after a call in a try" (i32.const 3000)) (i32.const 21000))
(assert_return (invoke "after a call in a try" (i32.const 3000)) (i32.const 21000))
(assert_return (invoke "memory after an arm" (i32.const 1) (i32.const 3000)) (i32.const 21000))
(assert_return (invoke "memory after an arm" (i32.const 0) (i32.const 3000)) (i32.const 3000))
