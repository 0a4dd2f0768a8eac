;; Prints all that it was given: its arguments, its variables and the names of its directories, each followed by a
;; zero byte.
(module
  (import "wasi_snapshot_preview1" "args_sizes_get" (func $args_sizes_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "args_get" (func $args_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "environ_sizes_get" (func $environ_sizes_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "environ_get" (func $environ_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_prestat_get" (func $fd_prestat_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_prestat_dir_name" (func $fd_prestat_dir_name (param i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))

  ;; 0: an iovec, into whose length each call puts its size. 16: pointers. 1024: text.
  (memory (export "memory") 1)

  (func $print
    (i32.store (i32.const 0) (i32.const 1024))
    (drop (call $fd_write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))
    (memory.fill (i32.const 1024) (i32.const 0) (i32.load (i32.const 4))))

  (func (export "_start") (local $fd i32)
    (drop (call $args_sizes_get (i32.const 0) (i32.const 4)))
    (drop (call $args_get (i32.const 16) (i32.const 1024)))
    (call $print)
    (drop (call $environ_sizes_get (i32.const 0) (i32.const 4)))
    (drop (call $environ_get (i32.const 16) (i32.const 1024)))
    (call $print)
    (local.set $fd (i32.const 3))
    (loop $directories
      (br_if 1 (call $fd_prestat_get (local.get $fd) (i32.const 0)))
      (drop (call $fd_prestat_dir_name (local.get $fd) (i32.const 1024) (i32.load (i32.const 4))))
      (i32.store (i32.const 4) (i32.add (i32.load (i32.const 4)) (i32.const 1)))
      (call $print)
      (local.set $fd (i32.add (local.get $fd) (i32.const 1)))
      (br $directories))))
