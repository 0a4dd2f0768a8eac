;; Objects that only one kind of root keeps alive. The modes that collect at every allocation find any that is missed.

(module
  (type $box (struct (field i32)))
  (type $node (struct (field (ref null $node)) (field (ref null $node))))
  (type $boxes (array (mut (ref null $box))))
  (tag $boxed (param f64 (ref $box)))
  (global $global (mut (ref null $box)) (struct.new $box (i32.const 1)))
  (global $hidden (mut externref) (extern.convert_any (struct.new $box (i32.const 2))))
  (global $caught (mut exnref) (ref.null exn))
  (table $table 1 (ref null $box) (struct.new $box (i32.const 4)))
  (elem $segment (ref $box) (item (struct.new $box (i32.const 8))))

  (func $box (param i32) (result (ref $box)) (struct.new $box (local.get 0)))
  (func $open (param (ref null $box)) (result i32) (drop (call $box (i32.const -1))) (struct.get $box 0 (local.get 0)))

  ;; The left half is only an operand while the right is made.
  (func $tree (param $depth i32) (result (ref null $node))
    (if (result (ref null $node)) (local.get $depth)
      (then (struct.new $node
        (call $tree (i32.sub (local.get $depth) (i32.const 1))) (call $tree (i32.sub (local.get $depth) (i32.const 1)))))
      (else (ref.null $node))))
  (func $count (param $tree (ref null $node)) (result i32)
    (block $empty
      (return (i32.add (i32.const 1) (i32.add
        (call $count (struct.get $node 0 (br_on_null $empty (local.get $tree))))
        (call $count (struct.get $node 1 (local.get $tree)))))))
    (i32.const 0))
  (func (export "tree") (result i32) (call $count (call $tree (i32.const 8))))

  ;; More references than registers, and floats, all live across an allocation and a call.
  (func $nine (param (ref $box) (ref $box) (ref $box) (ref $box) (ref $box) (ref $box) (ref $box) (ref $box) (ref $box))
    (result (ref $box) (ref $box))
    (struct.new $box (i32.const 0))
    (i32.add (call $open (local.get 0)) (call $open (local.get 1)))
    (i32.add (call $open (local.get 2))) (i32.add (call $open (local.get 3))) (i32.add (call $open (local.get 4)))
    (i32.add (call $open (local.get 5))) (i32.add (call $open (local.get 6))) (i32.add (call $open (local.get 7)))
    (i32.add (call $open (local.get 8)))
    (call $box))
  (func (export "registers") (param $n i32) (result i32 f64 i64) (local $sum (ref $box)) (local $x f64) (local $v v128)
    (local.set $sum (call $box (i32.const 0)))
    (loop $again
      (local.set $x (f64.add (local.get $x) (f64.const 0.25)))
      (local.set $v (i64x2.add (local.get $v) (v128.const i64x2 1 2)))
      (call $nine (local.get $sum) (struct.new $box (i32.const 1)) (struct.new $box (i32.const 2))
        (struct.new $box (i32.const 3)) (struct.new $box (i32.const 4)) (struct.new $box (i32.const 5))
        (struct.new $box (i32.const 6)) (struct.new $box (i32.const 7)) (struct.new $box (i32.const 8)))
      (local.set $sum)
      (if (call $open) (then (unreachable)))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (call $open (local.get $sum)) (local.get $x) (i64x2.extract_lane 1 (local.get $v)))

  ;; Arrays of every class of size, and large ones, whose first value is held only by the instruction that makes them.
  (func (export "sizes") (result i32) (local $length i32) (local $sum i32) (local $old (ref $boxes)) (local $new (ref $boxes))
    (local.set $old (array.new_fixed $boxes 1 (call $box (i32.const 0))))
    (loop $again
      (local.set $length (i32.add (local.get $length) (i32.const 3)))
      (local.set $new (array.new $boxes (call $box (local.get $length)) (local.get $length)))
      (local.set $sum (i32.add (local.get $sum)
        (call $open (array.get $boxes (local.get $old) (i32.sub (array.len (local.get $old)) (i32.const 1))))))
      (local.set $old (local.get $new))
      (br_if $again (i32.lt_u (local.get $length) (i32.const 600))))
    (local.get $sum))

  (func $throw (param i32) (throw $boxed (f64.const 1) (call $box (local.get 0))))
  (func (export "keep")
    (global.set $caught (block (result exnref) (try_table (catch_all_ref 0) (call $throw (i32.const 16))) (unreachable))))
  (func (export "roots") (result i32) (local $across (ref $box)) (local $payload (ref $box))
    (local.set $across (call $box (i32.const 32)))
    (block (result f64 (ref $box))
      (try_table (catch $boxed 0) (drop (call $tree (i32.const 3))) (throw_ref (global.get $caught)))
      (unreachable))
    (local.set $payload) (drop)
    (i32.add (call $open (global.get $global)) (call $open (ref.cast (ref $box) (any.convert_extern (global.get $hidden)))))
    (i32.add (call $open (table.get $table (i32.const 0))))
    (i32.add (call $open (array.get $boxes (array.new_elem $boxes $segment (i32.const 0) (i32.const 1)) (i32.const 0))))
    (i32.add (call $open (local.get $payload)))
    (i32.add (call $open (local.get $across)))))
(assert_return (invoke "keep"))
(assert_return (invoke "tree") (i32.const 255))
(assert_return (invoke "registers" (i32.const 120)) (i32.const 4320) (f64.const 30) (i64.const 240))
(assert_return (invoke "sizes") (i32.const 59700))
(assert_return (invoke "roots") (i32.const 63))
