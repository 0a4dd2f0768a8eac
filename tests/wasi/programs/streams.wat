;; Things to do with the standard streams, each an export for `--invoke`.
(module
  (import "wasi_snapshot_preview1" "fd_read" (func $fd_read (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_filestat_get" (func $fd_filestat_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_fdstat_get" (func $fd_fdstat_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_fdstat_set_flags" (func $fd_fdstat_set_flags (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_unlink_file" (func $path_unlink_file (param i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll_oneoff (param i32 i32 i32 i32) (result i32)))

  ;; 0: an iovec. 8: a count. 16: text. 64: a result. 128: subscriptions. 1024: a buffer.
  (memory (export "memory") 1)
  (data (i32.const 16) "yes\nfile")

  (func $iovec (param $address i32) (param $len i32) (result i32 i32 i32)
    (i32.store (i32.const 0) (local.get $address))
    (i32.store (i32.const 4) (local.get $len))
    (i32.const 0) (i32.const 1) (i32.const 8))

  (func $write (param $address i32) (param $len i32)
    (if (call $fd_write (i32.const 1) (call $iovec (local.get $address) (local.get $len))) (then (unreachable)))
    (if (i32.ne (i32.load (i32.const 8)) (local.get $len)) (then (unreachable))))

  (func $copy_once (export "copy_once") (param $len i32)
    (if (call $fd_read (i32.const 0) (call $iovec (i32.const 1024) (local.get $len))) (then (unreachable)))
    (call $write (i32.const 1024) (i32.load (i32.const 8))))

  (func (export "copy_all")
    (loop $again (call $copy_once (i32.const 5000)) (br_if $again (i32.load (i32.const 8)))))

  (func (export "write_for_ever") (loop $again (call $write (i32.const 16) (i32.const 4)) (br $again)))

  (func (export "write_from_new_memory") (local $address i32)
    (call $write (i32.const 16) (i32.const 4))
    (loop $again (br_if $again (i32.lt_u (memory.grow (i32.const 1)) (i32.const 20))))
    (drop (memory.grow (i32.const 1000)))
    (local.set $address (i32.const 60_000_000))
    (memory.copy (local.get $address) (i32.const 20) (i32.const 4))
    (call $write (local.get $address) (i32.const 4)))

  ;; The error, the type and the size.
  (func (export "filestat") (param $fd i32) (result i32 i32 i64)
    (call $fd_filestat_get (local.get $fd) (i32.const 64))
    (i32.load8_u (i32.const 80))
    (i64.load (i32.const 96)))

  ;; As the C library decides it: a character device with neither the right to seek nor to tell.
  (func (export "isatty") (param $fd i32) (result i32)
    (if (call $fd_fdstat_get (local.get $fd) (i32.const 64)) (then (unreachable)))
    (i32.and
      (i32.eq (i32.load8_u (i32.const 64)) (i32.const 2))
      (i32.eqz (i32.and (i32.load (i32.const 72)) (i32.const 0x24)))))

  (func (export "unlink_through_standard_input") (result i32)
    (call $path_unlink_file (i32.const 0) (i32.const 20) (i32.const 4)))

  ;; As Go reads: without blocking, and after AGAIN by waiting for an event. It prints "yes" when it starts to wait.
  (func (export "read_without_blocking")
    (if (call $fd_fdstat_set_flags (i32.const 0) (i32.const 4)) (then (unreachable)))
    (if (i32.ne (call $fd_read (i32.const 0) (call $iovec (i32.const 1024) (i32.const 100))) (i32.const 6))
      (then (unreachable)))
    (call $write (i32.const 16) (i32.const 4))
    (i32.store8 (i32.const 136) (i32.const 1))
    (if (call $poll_oneoff (i32.const 128) (i32.const 64) (i32.const 1) (i32.const 8)) (then (unreachable)))
    (call $copy_once (i32.load (i32.const 80)))))
