;; Ways of never ending, if nothing is written to standard input and nothing is read from standard output.
(module
  (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_read" (func $fd_read (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))

  ;; 0: an iovec of 2 MiB. 64: a subscription to the monotonic clock, for a very long time. 128: results.
  (memory (export "memory") 32)
  (data (i32.const 4) "\00\00\20\00")
  (data (i32.const 80) "\01\00\00\00\00\00\00\00\ff\ff\ff\ff\ff\ff\ff\0f")

  (func $spin (export "spin") (loop (br 0)))
  (func $sleep (export "sleep") (drop (call $poll (i32.const 64) (i32.const 136) (i32.const 1) (i32.const 128))))
  (func $read (export "read") (drop (call $fd_read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 128))))
  (func $write (export "write") (drop (call $fd_write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 128)))))
