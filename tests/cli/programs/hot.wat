;; One call with a long loop, which ends as its argument says: 0 returns, 1 traps, 2 exits with status 7.
(module
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  (memory 1)

  (func $spin (export "spin") (param $ending i32) (result i32) (local $turn i32) (local $sum i32)
    (loop $again
      (local.set $sum (call $step (local.get $sum) (local.get $turn)))
      (br_if $again (i32.lt_u (local.tee $turn (i32.add (local.get $turn) (i32.const 1))) (i32.const 10000))))
    (call $middle (local.get $ending))
    (local.get $sum))

  (func $step (param i32 i32) (result i32) (i32.add (local.get 0) (local.get 1)))

  (func $middle (param $ending i32)
    (if (i32.eq (local.get $ending) (i32.const 2)) (then (call $exit (i32.const 7))))
    (drop (call $innermost (local.get $ending))))

  (func $innermost (param $ending i32) (result i32) (i32.load (i32.shl (local.get $ending) (i32.const 16))))

  (func $never_called (export "never_called")))
