;; A legacy clause keeps its exception below its operands, where it must survive a change of tier.

(module
  (tag $number (param i32))
  (tag $other)

  (func $throw (param i32) (throw $number (local.get 0)))

  (func (export "rethrown_after_a_loop") (param $turns i32) (result i32) (local $sum i32)
    (i32.const 1000000000)
    (try (result i32)
      (do
        (try (result i32)
          (do (call $throw (i32.const 7)) (i32.const -1))
          (catch $other (i32.const -2))
          (catch $number
            (loop $again
              (try (do (throw $other)) (catch_all (local.set $sum (i32.add (local.get $sum) (i32.const 10)))))
              (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
            (rethrow 0))))
      (catch $number (i32.add (local.get $sum))))
    (i32.add))

  ;; The two kinds of handler catch each other's exceptions, and `delegate` passes over both.
  (func (export "mixed") (param $delegates i32) (result i32)
    (try $outer (result i32)
      (do
        (block $caught (result i32)
          (try_table (catch $number $caught)
            (if (local.get $delegates) (then (try (do (call $throw (i32.const 1))) (delegate $outer))))
            (try (do (call $throw (i32.const 2))) (catch $other)))
          (i32.const -1)))
      (catch $number (i32.add (i32.const 100))))))

(assert_return (invoke "rethrown_after_a_loop" (i32.const 3000)) (i32.const 1000030007))
(assert_return (invoke "mixed" (i32.const 0)) (i32.const 2))
(assert_return (invoke "mixed" (i32.const 1)) (i32.const 101))
