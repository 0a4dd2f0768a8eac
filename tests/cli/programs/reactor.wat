;; A library whose exports work only after `_initialize`, which must run exactly once.
(module
  (global $one (mut i32) (i32.const 0))
  (func (export "_initialize")
    (if (global.get $one) (then (unreachable)))
    (global.set $one (i32.const 1)))

  (func (export "successor") (param i32) (result i32) (i32.add (local.get 0) (global.get $one)))

  (func (export "echo") (param i32 i64 f32 f64) (result i32 i64 f32 f64)
    (local.get 0) (local.get 1) (local.get 2) (local.get 3))

  (func $depth (export "depth") (param i32) (result i32)
    (if (i32.eqz (local.get 0)) (then (return (i32.const 0))))
    (i32.add (call $depth (i32.sub (local.get 0) (i32.const 1))) (global.get $one))))
