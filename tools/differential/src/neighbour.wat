;; What generated programs import. In our engine, the host stands in for `mix` and `relay`.
(module
  (type $callback (func (param i32) (result i32)))
  (memory 1)

  (func (export "mix") (param i32 i64 f64 i32 i64 f32 i32 i64 i32) (result i64 f64)
    (i64.add (i64.xor (local.get 1) (i64.mul (local.get 4) (local.get 7)))
      (i64.extend_i32_u (i32.sub (i32.xor (local.get 0) (local.get 3)) (i32.mul (local.get 6) (local.get 8)))))
    (f64.add (local.get 2) (f64.promote_f32 (local.get 5))))

  (func (export "relay") (param i32 funcref) (result i32)
    (i32.add (call_ref $callback (local.get 0) (ref.cast (ref $callback) (local.get 1))) (i32.const 1)))

  ;; It uses its own memory around a call, or before a tail call.
  (func (export "visit") (param i32 funcref) (result i32)
    (i32.store (i32.const 8) (i32.add (i32.load (i32.const 8)) (local.get 0)))
    (if (i32.and (i32.load (i32.const 8)) (i32.const 2))
      (then (return_call_ref $callback (local.get 0) (ref.cast (ref $callback) (local.get 1)))))
    (i32.xor (call_ref $callback (local.get 0) (ref.cast (ref $callback) (local.get 1))) (i32.load (i32.const 8)))))
