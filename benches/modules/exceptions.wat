;; Calls under a handler, every fourth of which throws from a few frames down.
(module
  (tag $failure (param i32))

  (func $descend (param $depth i32) (param $value i32) (result i32)
    (if (local.get $depth)
      (then
        (call $descend (i32.sub (local.get $depth) (i32.const 1)) (local.get $value))
        (return (i32.add (i32.const 1)))))
    (if (i32.eqz (i32.and (local.get $value) (i32.const 3))) (then (throw $failure (local.get $value))))
    (i32.const 0))

  (func (export "run") (param $turns i32) (result i32) (local $sum i32)
    (loop $again
      (block $caught (result i32)
        (try_table (result i32) (catch $failure $caught) (call $descend (i32.const 5) (local.get $turns))))
      (local.set $sum (i32.add (local.get $sum)))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $sum)))
