;; The state that a running call takes with it when it changes tier at a loop header.

(module
  (memory 1)
  (global $ticks (mut i32) (i32.const 0))

  (func $tick (result i32)
    (global.set $ticks (i32.add (global.get $ticks) (i32.const 1)))
    (global.get $ticks))

  ;; Calls further up are still in the old tier when the innermost one moves, and each then moves in its own loop.
  (func $recursive (export "recursive") (param $depth i32) (result i32) (local $turns i32) (local $sum i32)
    (local.set $turns (i32.const 3))
    (loop $again
      (local.set $sum (i32.add (i32.mul (local.get $sum) (i32.const 3)) (local.get $turns)))
      (if (local.get $depth)
        (then (local.set $sum (i32.add (local.get $sum) (call $recursive (i32.sub (local.get $depth) (i32.const 1)))))))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $sum))

  (func (export "operands_below") (param $turns i32) (param $reference externref)
    (result i32 i64 f32 f64 externref i32 i32)
    (i32.const 7)
    (i64.mul (i64.extend_i32_u (local.get $turns)) (i64.const 0x1_0000_0001))
    (f32.convert_i32_s (local.get $turns))
    (f64.const -0)
    (local.get $reference)
    (call $tick)
    (local.get $turns)
    (local.set $reference (ref.null extern))
    (loop $again
      (drop (call $tick))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1))))))

  (func (export "loop_parameters") (param $turns i32) (result i64 f64 i32) (local $float f64) (local $integer i32)
    (i64.const 1000)
    (i64.const 0) (f64.const 0) (i32.const 0)
    (loop $again (param i64 f64 i32) (result i64 f64 i32)
      (local.set $integer) (local.set $float)
      (i64.add (i64.const 3))
      (f64.add (local.get $float) (f64.const 0.5))
      (i32.sub (local.get $integer) (i32.const 1))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.set $integer) (local.set $float)
    (i64.add) (local.get $float) (local.get $integer))

  ;; The outer loops have operands waiting, and are resumed from an entry in the innermost.
  (func (export "nested") (result i32) (local $outer i32) (local $middle i32) (local $inner i32) (local $sum i32)
    (loop $outers
      (i32.mul (local.get $outer) (i32.const 1000))
      (local.set $middle (i32.const 0))
      (loop $middles
        (i32.mul (local.get $middle) (local.get $sum))
        (local.set $inner (i32.const 0))
        (loop $inners
          (local.set $sum (i32.add (local.get $sum) (i32.xor (local.get $inner) (local.get $outer))))
          (br_if $inners (i32.lt_u (local.tee $inner (i32.add (local.get $inner) (i32.const 1))) (i32.const 23))))
        (local.set $sum (i32.xor (local.get $sum)))
        (br_if $middles (i32.lt_u (local.tee $middle (i32.add (local.get $middle) (i32.const 1))) (i32.const 17))))
      (local.set $sum (i32.add (local.get $sum)))
      (br_if $outers (i32.lt_u (local.tee $outer (i32.add (local.get $outer) (i32.const 1))) (i32.const 13))))
    (local.get $sum))

  ;; Optimized code entered at its start knows these to be a constant, a copy and an address that it has computed
  ;; already. Code entered at the loop has computed nothing.
  (func (export "known_before_the_loop") (param $turns i32) (param $base i32) (result i32)
    (local $constant i32) (local $copy i32) (local $sum i32)
    (local.set $constant (i32.const 5))
    (local.set $copy (local.get $base))
    (i32.store (i32.add (local.get $base) (i32.const 64)) (i32.const 11))
    (loop $again
      (local.set $sum (i32.add (local.get $sum) (i32.add (local.get $constant) (local.get $copy))))
      (local.set $sum (i32.add (local.get $sum) (i32.load (i32.add (local.get $base) (i32.const 64)))))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $sum))

  ;; The original is dead in the loop, so its slot holds nothing that the copy could be read from.
  (func (export "copy_of_a_dead_local") (param $turns i32) (param $original i32) (result i32)
    (local $copy i32) (local $sum i32)
    (local.set $copy (local.get $original))
    (local.set $original (i32.const -1))
    (loop $again
      (local.set $sum (i32.add (local.get $sum) (local.get $copy)))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $sum))

  ;; One local holds an unrelated value in each loop.
  (func (export "one_loop_after_another") (param $count i32) (result i32 i32) (local $turns i32) (local $shared i32)
    (local.set $turns (local.get $count))
    (loop $again
      (local.set $shared (i32.add (local.get $shared) (i32.const 2)))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $shared)
    (local.set $shared (i32.const 1))
    (local.set $turns (local.get $count))
    (loop $again
      (local.set $shared (i32.sub (local.get $shared) (i32.const 3)))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $shared))

  ;; A state machine as Go emits it. Threading its jumps gives a loop with two entries.
  (func (export "state_machine") (param $state i32) (param $turns i32) (result i32) (local $sum i32)
    (loop $dispatch
      (block $done (block $third (block $second (block $first
        (br_table $first $second $third $done (local.get $state)))
        (local.set $sum (i32.add (local.get $sum) (i32.const 1)))
        (local.set $state (i32.const 2))
        (br_if $dispatch (i32.and (local.get $sum) (i32.const 2))))
        (local.set $sum (i32.mul (local.get $sum) (i32.const 3)))
        (local.set $state (i32.const 0))
        (br_if $dispatch (i32.and (local.get $sum) (i32.const 8))))
        (local.set $state (i32.const 1))
        (local.set $sum (i32.add (local.get $sum) (local.get $turns)))
        (br_if $dispatch (local.tee $turns (i32.sub (local.get $turns) (i32.const 1))))
        (local.set $state (i32.const 3))
        (br $dispatch)))
    (local.get $sum))

  ;; The path taken at the end was never taken while the profile was made.
  (func (export "cold_until_late") (param $turns i32) (result i64) (local $sum i64)
    (loop $again
      (if (i32.lt_u (local.get $turns) (i32.const 10))
        (then (local.set $sum (i64.shl (local.get $sum) (i64.const 1))))
        (else (local.set $sum (i64.add (local.get $sum) (i64.const 1)))))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $sum))

  (func $grow (drop (memory.grow (i32.const 1))))
  (func (export "growing_memory") (param $turns i32) (result i32 i32) (local $last i32) (local $sum i32)
    (loop $again
      (if (i32.eqz (i32.rem_u (local.get $turns) (i32.const 100))) (then (call $grow)))
      (local.set $last (i32.sub (i32.shl (memory.size) (i32.const 16)) (i32.const 4)))
      (i32.store (local.get $last) (i32.add (i32.load (local.get $last)) (i32.const 1)))
      (local.set $sum (i32.add (local.get $sum) (i32.load (local.get $last))))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $sum) (memory.size)))

(assert_return (invoke "recursive" (i32.const 7)) (i32.const -1983730256))
(assert_return (invoke "operands_below" (i32.const 5000) (ref.extern 9))
  (i32.const 7) (i64.const 0x1388_0000_1388) (f32.const 5000) (f64.const -0) (ref.extern 9)
  (i32.const 1) (i32.const 5000))
(assert_return (invoke "loop_parameters" (i32.const 5000)) (i64.const 16000) (f64.const 2500) (i32.const -5000))
(assert_return (invoke "nested") (i32.const 1312211530))
(assert_return (invoke "known_before_the_loop" (i32.const 5000) (i32.const 100)) (i32.const 580000))
(assert_return (invoke "known_before_the_loop" (i32.const 10) (i32.const 4)) (i32.const 200))
(assert_return (invoke "copy_of_a_dead_local" (i32.const 5000) (i32.const 3)) (i32.const 15000))
(assert_return (invoke "one_loop_after_another" (i32.const 2)) (i32.const 4) (i32.const -5))
(assert_return (invoke "one_loop_after_another" (i32.const 1500)) (i32.const 3000) (i32.const -4499))
(assert_return (invoke "state_machine" (i32.const 0) (i32.const 5000)) (i32.const 75691413))
(assert_return (invoke "state_machine" (i32.const 1) (i32.const 50)) (i32.const -1214679498))
(assert_return (invoke "state_machine" (i32.const 9) (i32.const 50)) (i32.const 0))
(assert_return (invoke "cold_until_late" (i32.const 500009)) (i64.const 256000000))
(assert_return (invoke "growing_memory" (i32.const 5000)) (i32.const 252500) (i32.const 51))
