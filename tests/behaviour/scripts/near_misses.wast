;; Expressions that look equal and are not.
;;
;; Each loop compares one load with its accumulator, and then takes a second load of the same place. That is a minimum or a
;; maximum only if nothing changed the place in between.

(module (memory 1)
  (type $list (array (mut i32)))
  (global $global (mut i32) (i32.const 0))

  ;; Zeros, which every turn takes, and from `$end` on a number that none does. So what the unrolled turns leave is the result.
  (func $fill (param $end i32) (param $loser i64)
    (memory.fill (i32.const 0) (i32.const 0) (i32.const 4096))
    (i64.store (local.get $end) (local.get $loser)))

  ;; A stride of two elements, so it could only be unrolled.
  (func (export "minimum") (param $a i32) (param $b i32) (param $n i32) (result i32)
    (local $i i32) (local $best i32) (local $takes i32)
    (call $fill (i32.const 800) (i64.const 0x7f000000))
    (local.set $best (i32.const 1))
    (loop $again
      (local.set $takes (i32.lt_s (i32.load (local.get $a)) (local.get $best)))
      (i32.store (local.get $b) (i32.add (local.get $i) (i32.const 1)))
      (local.set $best (select (i32.load (local.get $a)) (local.get $best) (local.get $takes)))
      (local.set $a (i32.add (local.get $a) (i32.const 8)))
      (local.set $b (i32.add (local.get $b) (i32.const 8)))
      (br_if $again (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n))))
    (local.get $best))

  ;; The same for a maximum.
  (func (export "maximum") (param $a i32) (param $b i32) (param $n i32) (result i32)
    (local $i i32) (local $best i32) (local $takes i32)
    (call $fill (i32.const 800) (i64.const -1000))
    (local.set $best (i32.const -1))
    (loop $again
      (local.set $takes (i32.gt_s (i32.load (local.get $a)) (local.get $best)))
      (i32.store (local.get $b) (i32.sub (i32.const -50) (local.get $i)))
      (local.set $best (select (i32.load (local.get $a)) (local.get $best) (local.get $takes)))
      (local.set $a (i32.add (local.get $a) (i32.const 8)))
      (local.set $b (i32.add (local.get $b) (i32.const 8)))
      (br_if $again (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n))))
    (local.get $best))

  ;; An unsigned test of 64 bits.
  (func (export "unsigned") (param $a i32) (param $b i32) (param $n i32) (result i64)
    (local $i i32) (local $best i64) (local $takes i32)
    (call $fill (i32.const 1600) (i64.const -1000))
    (local.set $best (i64.const 1))
    (loop $again
      (local.set $takes (i64.le_u (i64.load (local.get $a)) (local.get $best)))
      (i64.store (local.get $b) (i64.extend_i32_u (local.get $i)))
      (local.set $best (select (i64.load (local.get $a)) (local.get $best) (local.get $takes)))
      (local.set $a (i32.add (local.get $a) (i32.const 16)))
      (local.set $b (i32.add (local.get $b) (i32.const 16)))
      (br_if $again (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n))))
    (local.get $best))

  ;; The store changes one byte of the element.
  (func (export "partly") (param $a i32) (param $b i32) (param $n i32) (result i32)
    (local $i i32) (local $best i32) (local $takes i32)
    (call $fill (i32.const 800) (i64.const 0x7f000000))
    (local.set $best (i32.const 1))
    (loop $again
      (local.set $takes (i32.lt_s (i32.load (local.get $a)) (local.get $best)))
      (i32.store8 offset=1 (local.get $b) (i32.add (local.get $i) (i32.const 1)))
      (local.set $best (select (i32.load (local.get $a)) (local.get $best) (local.get $takes)))
      (local.set $a (i32.add (local.get $a) (i32.const 8)))
      (local.set $b (i32.add (local.get $b) (i32.const 8)))
      (br_if $again (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n))))
    (local.get $best))

  ;; Floats.
  (func (export "floats") (param $a i32) (param $b i32) (param $n i32) (result f32)
    (local $i i32) (local $best f32) (local $takes i32)
    (call $fill (i32.const 800) (i64.const 0x7f000000))
    (local.set $best (f32.const 1))
    (loop $again
      (local.set $takes (f32.lt (f32.load (local.get $a)) (local.get $best)))
      (f32.store (local.get $b) (f32.convert_i32_s (i32.add (local.get $i) (i32.const 1))))
      (local.set $best (select (f32.load (local.get $a)) (local.get $best) (local.get $takes)))
      (local.set $a (i32.add (local.get $a) (i32.const 8)))
      (local.set $b (i32.add (local.get $b) (i32.const 8)))
      (br_if $again (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n))))
    (local.get $best))

  ;; Element after element, so vectors take it where the store is elsewhere.
  (func (export "dense") (param $a i32) (param $b i32) (param $n i32) (result i32)
    (local $i i32) (local $best i32) (local $takes i32)
    (call $fill (i32.const 400) (i64.const 0x7f000000))
    (local.set $best (i32.const 1))
    (loop $again
      (local.set $takes (i32.lt_s (i32.load (local.get $a)) (local.get $best)))
      (i32.store (local.get $b) (i32.add (local.get $i) (i32.const 1)))
      (local.set $best (select (i32.load (local.get $a)) (local.get $best) (local.get $takes)))
      (local.set $a (i32.add (local.get $a) (i32.const 4)))
      (local.set $b (i32.add (local.get $b) (i32.const 4)))
      (br_if $again (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n))))
    (local.get $best))

  ;; Both loads see the store.
  (func (export "stores first") (param $a i32) (param $b i32) (param $n i32) (result i32)
    (local $i i32) (local $best i32) (local $takes i32)
    (call $fill (i32.const 800) (i64.const 0x7f000000))
    (local.set $best (i32.const 1))
    (loop $again
      (i32.store (local.get $b) (i32.sub (i32.const -50) (local.get $i)))
      (local.set $takes (i32.lt_s (i32.load (local.get $a)) (local.get $best)))
      (local.set $best (select (i32.load (local.get $a)) (local.get $best) (local.get $takes)))
      (local.set $a (i32.add (local.get $a) (i32.const 8)))
      (local.set $b (i32.add (local.get $b) (i32.const 8)))
      (br_if $again (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n))))
    (local.get $best))

  ;; Neither load sees the store.
  (func (export "stores last") (param $a i32) (param $b i32) (param $n i32) (result i32)
    (local $i i32) (local $best i32) (local $takes i32)
    (call $fill (i32.const 800) (i64.const 0x7f000000))
    (local.set $best (i32.const 1))
    (loop $again
      (local.set $takes (i32.lt_s (i32.load (local.get $a)) (local.get $best)))
      (local.set $best (select (i32.load (local.get $a)) (local.get $best) (local.get $takes)))
      (i32.store (local.get $b) (i32.sub (i32.const -50) (local.get $i)))
      (local.set $a (i32.add (local.get $a) (i32.const 8)))
      (local.set $b (i32.add (local.get $b) (i32.const 8)))
      (br_if $again (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n))))
    (local.get $best))

  ;; The place that is loaded does not move.
  (func (export "fixed place") (param $a i32) (param $b i32) (param $n i32) (result i32)
    (local $i i32) (local $best i32) (local $takes i32)
    (call $fill (i32.const 800) (i64.const 0x7f000000))
    (local.set $best (i32.const 2000))
    (loop $again
      (local.set $takes (i32.lt_s (i32.load (local.get $a)) (local.get $best)))
      (i32.store (local.get $b) (i32.add (local.get $i) (i32.const 1)))
      (local.set $best (select (i32.load (local.get $a)) (local.get $best) (local.get $takes)))
      (local.set $b (i32.add (local.get $b) (i32.const 8)))
      (br_if $again (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n))))
    (local.get $best))

  ;; The place is a global.
  (func (export "global") (param $n i32) (result i32) (local $i i32) (local $best i32) (local $takes i32)
    (loop $again
      (global.set $global (i32.sub (i32.const -1) (local.get $i)))
      (local.set $takes (i32.lt_s (global.get $global) (local.get $best)))
      (global.set $global (local.get $i))
      (local.set $best (select (global.get $global) (local.get $best) (local.get $takes)))
      (br_if $again (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (local.get $n))))
    (local.get $best))

  ;; The place is in an array, which two references name.
  (global $first (mut (ref null $list)) (ref.null $list))
  (global $second (mut (ref null $list)) (ref.null $list))
  (func $share
    (global.set $first (array.new_default $list (i32.const 300)))
    (array.fill $list (global.get $first) (i32.const 200) (i32.const 1000) (i32.const 100))
    (global.set $second (global.get $first)))
  (func (export "array") (param $n i32) (result i32)
    (local $a (ref null $list)) (local $b (ref null $list)) (local $i i32) (local $best i32) (local $takes i32)
    (call_ref $procedure (global.get $share))
    (local.set $a (global.get $first)) (local.set $b (global.get $second)) (local.set $best (i32.const 1))
    (loop $again
      (local.set $takes (i32.lt_s (array.get $list (local.get $a) (local.get $i)) (local.get $best)))
      (array.set $list (local.get $b) (local.get $i) (i32.add (local.get $i) (i32.const 1)))
      (local.set $best (select (array.get $list (local.get $a) (local.get $i)) (local.get $best) (local.get $takes)))
      (br_if $again (i32.lt_s (local.tee $i (i32.add (local.get $i) (i32.const 2))) (local.get $n))))
    (local.get $best))
  (type $procedure (func))
  (global $share (mut (ref $procedure)) (ref.func $share))

  ;; Four stores that look like one that was unrolled: of `(i - 1) | 1`, then `i + 1`, `i + 2` and `i + 3`. The second is
  ;; the first one element later, and each of the others is so to the one before it. Yet `(i + 1) | 1` is not `i + 2`.
  (func (export "chain") (param $a i32) (param $n i32) (result i32) (local $i i32)
    (loop $again
      (i32.store (local.get $a) (i32.or (i32.sub (local.get $i) (i32.const 1)) (i32.const 1)))
      (i32.store offset=4 (local.get $a) (i32.add (local.get $i) (i32.const 1)))
      (i32.store offset=8 (local.get $a) (i32.add (local.get $i) (i32.const 2)))
      (i32.store offset=12 (local.get $a) (i32.add (local.get $i) (i32.const 3)))
      (local.set $a (i32.add (local.get $a) (i32.const 16)))
      (br_if $again (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 4))) (local.get $n))))
    (i32.load (i32.const 168))))

(assert_return (invoke "minimum" (i32.const 0) (i32.const 0) (i32.const 101)) (i32.const 100))
(assert_return (invoke "minimum" (i32.const 0) (i32.const 2048) (i32.const 101)) (i32.const 0))
(assert_return (invoke "maximum" (i32.const 0) (i32.const 0) (i32.const 101)) (i32.const -149))
(assert_return (invoke "maximum" (i32.const 0) (i32.const 2048) (i32.const 101)) (i32.const 0))
(assert_return (invoke "unsigned" (i32.const 0) (i32.const 0) (i32.const 101)) (i64.const 99))
(assert_return (invoke "unsigned" (i32.const 0) (i32.const 2048) (i32.const 101)) (i64.const 0))
(assert_return (invoke "partly" (i32.const 0) (i32.const 0) (i32.const 101)) (i32.const 25600))
(assert_return (invoke "partly" (i32.const 0) (i32.const 2048) (i32.const 101)) (i32.const 0))
(assert_return (invoke "floats" (i32.const 0) (i32.const 0) (i32.const 101)) (f32.const 100))
(assert_return (invoke "floats" (i32.const 0) (i32.const 2048) (i32.const 101)) (f32.const 0))
(assert_return (invoke "dense" (i32.const 0) (i32.const 0) (i32.const 101)) (i32.const 100))
(assert_return (invoke "dense" (i32.const 0) (i32.const 2048) (i32.const 101)) (i32.const 0))
(assert_return (invoke "stores first" (i32.const 0) (i32.const 0) (i32.const 101)) (i32.const -150))
(assert_return (invoke "stores first" (i32.const 0) (i32.const 2048) (i32.const 101)) (i32.const 0))
(assert_return (invoke "stores last" (i32.const 0) (i32.const 0) (i32.const 101)) (i32.const 0))
(assert_return (invoke "stores last" (i32.const 0) (i32.const 2048) (i32.const 101)) (i32.const 0))
(assert_return (invoke "fixed place" (i32.const 0) (i32.const 0) (i32.const 101)) (i32.const 1))
(assert_return (invoke "fixed place" (i32.const 0) (i32.const 2048) (i32.const 101)) (i32.const 0))
(assert_return (invoke "fixed place" (i32.const 200) (i32.const 0) (i32.const 101)) (i32.const 0))
(assert_return (invoke "global" (i32.const 101)) (i32.const 100))
(assert_return (invoke "array" (i32.const 231)) (i32.const 199))
(assert_return (invoke "chain" (i32.const 0) (i32.const 400)) (i32.const 42))
