;; Loads, stores and unpredictable branches: sorts up to 16,384 pseudo-random numbers, and returns the median.
(module
  (memory 1)

  (func (export "run") (param $count i32) (result i32) (local $at i32) (local $end i32) (local $random i32)
    (local.set $end (i32.shl (local.get $count) (i32.const 2)))
    (loop $fill
      (local.set $random (i32.add (i32.mul (local.get $random) (i32.const 1664525)) (i32.const 1013904223)))
      (i32.store (local.get $at) (local.get $random))
      (br_if $fill (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 4))) (local.get $end))))
    (call $quicksort (i32.const 0) (i32.sub (local.get $end) (i32.const 4)))
    (i32.load (i32.and (i32.shr_u (local.get $end) (i32.const 1)) (i32.const -4))))

  (func $quicksort (param $first i32) (param $last i32)
    (local $pivot i32) (local $at i32) (local $split i32) (local $value i32)
    (br_if 0 (i32.ge_s (local.get $first) (local.get $last)))
    (local.set $pivot (i32.load (local.get $last)))
    (local.set $at (local.tee $split (local.get $first)))
    (loop $partition
      (if (i32.le_s (local.tee $value (i32.load (local.get $at))) (local.get $pivot))
        (then
          (i32.store (local.get $at) (i32.load (local.get $split)))
          (i32.store (local.get $split) (local.get $value))
          (local.set $split (i32.add (local.get $split) (i32.const 4)))))
      (br_if $partition (i32.le_u (local.tee $at (i32.add (local.get $at) (i32.const 4))) (local.get $last))))
    (call $quicksort (local.get $first) (i32.sub (local.get $split) (i32.const 8)))
    (call $quicksort (local.get $split) (local.get $last))))
