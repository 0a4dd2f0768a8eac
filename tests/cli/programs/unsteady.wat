;; Works for as long as its input and a random byte say, then prints a line and exits with the input's length.
(module
  (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  (memory (export "memory") 1)
  ;; Two buffers for input, the higher first, and one for output.
  (data (i32.const 0) "\50\00\00\00\01\00\00\00" "\40\00\00\00\08\00\00\00" "\20\00\00\00\05\00\00\00")
  (data (i32.const 32) "done\n")

  (func (export "_start")
    (drop (call $read (i32.const 0) (i32.const 0) (i32.const 2) (i32.const 24)))
    (drop (call $random (i32.const 28) (i32.const 2)))
    (call $by_input (i32.mul (i32.load8_u (i32.const 80)) (i32.load8_u (i32.const 64))))
    (call $by_chance (i32.add (i32.const 2000) (i32.load16_u (i32.const 28))))
    (drop (call $write (i32.const 1) (i32.const 16) (i32.const 1) (i32.const 28)))
    (call $exit (i32.load (i32.const 24))))

  (func $by_input (param $turns i32)
    (loop $again (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1))))))

  (func $by_chance (param $turns i32)
    (loop $again (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))))
