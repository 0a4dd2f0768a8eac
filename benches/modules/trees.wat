;; Short-lived binary trees of the depths 4, 8, 12 and 16, beside one of the given depth that lives throughout.
(module
  (type $node (struct (field $left (ref null $node)) (field $right (ref null $node))))

  (func $make (param $depth i32) (result (ref $node))
    (if (result (ref $node)) (local.get $depth)
      (then
        (struct.new $node
          (call $make (i32.sub (local.get $depth) (i32.const 1)))
          (call $make (i32.sub (local.get $depth) (i32.const 1)))))
      (else (struct.new_default $node))))

  (func $count (param $tree (ref null $node)) (result i32)
    (if (result i32) (ref.is_null (struct.get $node $left (local.get $tree)))
      (then (i32.const 1))
      (else
        (i32.add (i32.const 1)
          (i32.add
            (call $count (struct.get $node $left (local.get $tree)))
            (call $count (struct.get $node $right (local.get $tree))))))))

  (func (export "run") (param $greatest i32) (result i32)
    (local $lasting (ref $node)) (local $depth i32) (local $left i32) (local $nodes i32)
    (local.set $lasting (call $make (local.get $greatest)))
    (loop $depths
      (local.set $depth (i32.add (local.get $depth) (i32.const 4)))
      (local.set $left (i32.shr_u (i32.shl (i32.const 16) (local.get $greatest)) (local.get $depth)))
      (loop $trees
        (local.set $nodes (i32.add (local.get $nodes) (call $count (call $make (local.get $depth)))))
        (br_if $trees (local.tee $left (i32.sub (local.get $left) (i32.const 1)))))
      (br_if $depths (i32.lt_u (local.get $depth) (i32.const 16))))
    (i32.add (local.get $nodes) (call $count (local.get $lasting)))))
