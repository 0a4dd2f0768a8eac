;; Each export runs some functions of the table in threads of their own.
(module
  (import "wasi" "thread-spawn" (func $spawn (param i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_read" (func $fd_read (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func $proc_exit (param i32)))
  (memory (export "memory") (import "env" "memory") 1 1000 shared)
  (table funcref (elem $greet $wait $spin $read $exit $crash))
  (data $greeting "\70\00\00\00\06\00\00\00\00\00\00\00hello\n")

  (func (export "wasi_thread_start") (param $number i32) (param $function i32)
    (call_indirect (local.get $function))
    (drop (i32.atomic.rmw.add (i32.const 0) (i32.const 1)))
    (drop (memory.atomic.notify (i32.const 0) (i32.const 1))))

  (func $greet (drop (call $fd_write (i32.const 1) (i32.const 100) (i32.const 1) (i32.const 108))))
  (func $wait (drop (memory.atomic.wait32 (i32.const 4) (i32.const 0) (i64.const -1))))
  (func $spin (loop (br 0)))
  (func $read
    (i64.store (i32.const 200) (i64.const 0x1_0000_0100))
    (loop (drop (call $fd_read (i32.const 0) (i32.const 200) (i32.const 1) (i32.const 208))) (br 0)))
  (func $exit (call $proc_exit (i32.const 42)))
  (func $crash (unreachable))

  ;; Greets from three threads, and waits for them.
  (func (export "_start") (local $ended i32)
    (memory.init $greeting (i32.const 100) (i32.const 0) (i32.const 18))
    (drop (call $spawn (i32.const 0)))
    (drop (call $spawn (i32.const 0)))
    (drop (call $spawn (i32.const 0)))
    (loop $again
      (br_if 1 (i32.eq (local.tee $ended (i32.atomic.load (i32.const 0))) (i32.const 3)))
      (drop (memory.atomic.wait32 (i32.const 0) (local.get $ended) (i64.const -1)))
      (br $again)))

  ;; Runs one function in another thread, and one in this.
  (func (export "beside") (param $other i32) (param $own i32)
    (drop (call $spawn (local.get $other)))
    (call_indirect (local.get $own)))

  ;; Gives how many threads can wait at once.
  (func (export "most") (result i32) (local $count i32)
    (loop $again
      (if (i32.gt_s (call $spawn (i32.const 1)) (i32.const 0))
        (then (local.set $count (i32.add (local.get $count) (i32.const 1))) (br $again))))
    (local.get $count)))
