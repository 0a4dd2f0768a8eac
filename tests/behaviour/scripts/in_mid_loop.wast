;; What other scripts do in straight code, here on every turn of a loop that changes tier.

(module
  (func (export "overwritten_on_one_path") (param $turns i32) (result i32) (local $x i32) (local $sum i32)
    (loop $again
      (local.get $x)
      (if (i32.eqz (i32.rem_u (local.get $turns) (i32.const 3))) (then (local.set $x (local.get $turns))))
      (i32.sub (local.get $x))
      (local.set $sum (i32.mul (i32.add (local.get $sum)) (i32.const 3)))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $sum))

  (func (export "tee_chain") (param $turns i32) (param $a i32) (param $b i32) (param $c i32) (result i32) (local $sum i32)
    (loop $again
      (local.get $a) (local.get $b) (local.get $c)
      (local.tee $a (local.tee $b (local.tee $c (i32.add (i32.add (local.get $a) (local.get $c)) (local.get $turns)))))
      (local.set $b (local.get $turns))
      (i32.sub) (i32.sub) (i32.sub)
      (local.set $sum (i32.add (i32.mul (local.get $sum) (i32.const 3))))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $sum))

  (func (export "comparison_in_an_earlier_block") (param $turns i32) (result i32) (local $x i32) (local $sum i32)
    (loop $again
      (i32.lt_s (local.get $x) (i32.const 10))
      (if (i32.and (local.get $turns) (i32.const 1)) (then (local.set $x (i32.rem_u (local.get $turns) (i32.const 20)))))
      (if (result i32) (then (local.get $x)) (else (i32.const -1)))
      (local.set $sum (i32.add (local.get $sum)))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $sum))

  ;; `$next + 2` is not `$a + 3` once `$a` has changed, and `$test` is no longer what its comparison made it.
  (func (export "stale_definitions") (param $turns i32) (result i32)
    (local $a i32) (local $next i32) (local $test i32) (local $sum i32)
    (loop $again
      (local.set $next (i32.add (local.tee $a (local.get $turns)) (i32.const 1)))
      (local.set $a (i32.mul (local.get $a) (i32.const 3)))
      (local.set $sum (i32.add (local.get $sum) (i32.xor (i32.add (local.get $next) (i32.const 2)) (local.get $a))))
      (local.set $test (i32.lt_u (local.get $turns) (i32.const 2500)))
      (if (i32.and (local.get $turns) (i32.const 2)) (then (local.set $test (i32.and (local.get $turns) (i32.const 1)))))
      (if (i32.eqz (i32.eqz (local.get $test))) (then (local.set $sum (i32.add (local.get $sum) (i32.const 7)))))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $sum))

  ;; The dividend is positive for as long as the profile is made.
  (func (export "signs_and_counts") (param $turns i32) (result i32 i32 i32)
    (local $x i32) (local $quotients i32) (local $remainders i32) (local $folded i32)
    (loop $again
      (local.set $x (i32.sub (local.get $turns) (i32.const 2500)))
      (local.set $quotients (i32.add (local.get $quotients) (i32.mul (i32.div_s (local.get $x) (i32.const 4)) (local.get $turns))))
      (local.set $remainders (i32.add (local.get $remainders) (i32.mul (i32.rem_s (local.get $x) (i32.const 8)) (local.get $turns))))
      (i32.add (local.get $folded) (i32.div_s (i32.const -7) (i32.const 2)))
      (i32.add (i32.shl (local.get $turns) (i32.const 33)))
      (local.set $folded (i32.add (i32.shr_s (i32.mul (local.get $turns) (i32.const -256)) (i32.const -28))))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $quotients) (local.get $remainders) (local.get $folded)))

(assert_return (invoke "overwritten_on_one_path" (i32.const 5000)) (i32.const 1771364539))
(assert_return (invoke "tee_chain" (i32.const 5000) (i32.const 1) (i32.const 2) (i32.const 3)) (i32.const 1823190981))
(assert_return (invoke "comparison_in_an_earlier_block" (i32.const 5000)) (i32.const 12499))
(assert_return (invoke "stale_definitions" (i32.const 5000)) (i32.const 31074125))
(assert_return (invoke "signs_and_counts" (i32.const 5000)) (i32.const -1691582296) (i32.const 21872508) (i32.const -175050000))
