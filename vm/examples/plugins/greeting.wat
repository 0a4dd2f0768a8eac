;; Has a plug-in turn a line into capitals, and prints it.
(module
  (import "host" "shout" (func $shout (param i32 i32)))
  (import "host" "mean" (func $mean (param i64 f32) (result f64)))
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1)
  (data (i32.const 0) "\10\00\00\00\0f\00\00\00")
  (data (i32.const 16) "hello, plug-in\n")
  (func (export "shout") (param i32 i32) (call $shout (local.get 0) (local.get 1)))
  (func (export "mean") (param i64 f32) (result f64) (call $mean (local.get 0) (local.get 1)))
  (func (export "_start")
    (call $shout (i32.const 16) (i32.const 14))
    (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))))
