;; Young objects that only old ones refer to. The modes that collect at every allocation find any write that has no barrier.

(module
  (type $box (struct (field i32)))
  (type $holder (struct (field $first (mut (ref null $box))) (field $second (mut (ref null $box)))))
  (type $boxes (array (mut (ref null $box))))
  (global $holder (ref $holder) (struct.new_default $holder))
  (global $short (ref $boxes) (array.new_default $boxes (i32.const 400)))
  (global $long (ref $boxes) (array.new_default $boxes (i32.const 3000)))

  (func $box (param i32) (result (ref $box)) (struct.new $box (local.get 0)))
  (func $open (param (ref null $box)) (result i32) (drop (call $box (i32.const -1))) (struct.get $box 0 (local.get 0)))

  (func (export "fields") (param $n i32) (result i32) (local $new (ref $holder))
    (struct.set $holder $first (global.get $holder) (call $box (local.get $n)))
    (struct.set $holder $second (global.get $holder) (call $box (i32.const 10)))
    ;; It is old by the time of the write.
    (local.set $new (struct.new_default $holder))
    (struct.set $holder $first (local.get $new) (struct.new $box (i32.const 100)))
    (drop (call $box (i32.const -1)))
    (i32.add (call $open (struct.get $holder $first (local.get $new)))
      (i32.add (call $open (struct.get $holder $first (global.get $holder)))
        (call $open (struct.get $holder $second (global.get $holder))))))

  (func (export "elements") (param $is_long i32) (param $at i32) (param $count i32) (result i32)
    (local $array (ref $boxes)) (local $sum i32) (local $last i32)
    (local.set $array (select (result (ref $boxes)) (global.get $long) (global.get $short) (local.get $is_long)))
    (local.set $last (i32.sub (i32.add (local.get $at) (local.get $count)) (i32.const 1)))
    (array.set $boxes (local.get $array) (local.get $last) (call $box (i32.const 1)))
    (local.set $sum (call $open (call $at (local.get $array) (local.get $last))))
    (array.fill $boxes (local.get $array) (local.get $at) (call $box (i32.const 10)) (local.get $count))
    (local.set $sum (i32.add (local.get $sum) (call $open (call $at (local.get $array) (local.get $last)))))
    (array.copy $boxes $boxes (local.get $array) (local.get $at) (call $ending (local.get $count)) (i32.const 0) (local.get $count))
    (i32.add (local.get $sum) (call $open (call $at (local.get $array) (local.get $last)))))

  ;; It collects before it looks.
  (func $at (param $array (ref $boxes)) (param $index i32) (result (ref null $box))
    (drop (array.new_default $boxes (local.get $index)))
    (array.get $boxes (local.get $array) (local.get $index)))

  ;; So many elements, of which only the last is set.
  (func $ending (param $count i32) (result (ref $boxes)) (local $array (ref $boxes))
    (local.set $array (array.new_default $boxes (local.get $count)))
    (array.set $boxes (local.get $array) (i32.sub (local.get $count) (i32.const 1)) (call $box (i32.const 100)))
    (local.get $array)))

(assert_return (invoke "fields" (i32.const 1)) (i32.const 111))
(assert_return (invoke "fields" (i32.const 2)) (i32.const 112))
(assert_return (invoke "elements" (i32.const 0) (i32.const 0) (i32.const 1)) (i32.const 111))
(assert_return (invoke "elements" (i32.const 0) (i32.const 399) (i32.const 1)) (i32.const 111))
(assert_return (invoke "elements" (i32.const 0) (i32.const 100) (i32.const 300)) (i32.const 111))
(assert_return (invoke "elements" (i32.const 1) (i32.const 0) (i32.const 1)) (i32.const 111))
(assert_return (invoke "elements" (i32.const 1) (i32.const 2999) (i32.const 1)) (i32.const 111))
(assert_return (invoke "elements" (i32.const 1) (i32.const 126) (i32.const 3)) (i32.const 111))
(assert_return (invoke "elements" (i32.const 1) (i32.const 500) (i32.const 2000)) (i32.const 111))
