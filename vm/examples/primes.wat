;; Counts the primes below ten million with the sieve of Eratosthenes, and prints the answer through WASI.
;;
;;     vm vm/examples/primes.wat
;;
;; `$count_primes` is called once, so it can leave the first tier only in the middle of its loops. To see that it did,
;; add `--stats /dev/stdout` before the file's name.
(module
  (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))

  ;; 0: the arguments of `fd_write`. 16: room for digits. 32: text. 64 and up: the sieve, a byte for each number.
  (memory (export "memory") 153)
  (data (i32.const 32) " primes below ten million\n")

  (func (export "_start")
    (call $print (call $format (call $count_primes (i32.const 10_000_000)) (i32.const 32)) (i32.const 58)))

  (func $count_primes (param $limit i32) (result i32)
    (local $number i32) (local $multiple i32) (local $count i32)
    (local.set $number (i32.const 2))
    (loop $numbers
      (if (i32.eqz (i32.load8_u offset=64 (local.get $number)))
        (then
          (local.set $count (i32.add (local.get $count) (i32.const 1)))
          (local.set $multiple (local.get $number))
          (loop $multiples
            (i32.store8 offset=64 (local.get $multiple) (i32.const 1))
            (local.set $multiple (i32.add (local.get $multiple) (local.get $number)))
            (br_if $multiples (i32.lt_u (local.get $multiple) (local.get $limit))))))
      (local.set $number (i32.add (local.get $number) (i32.const 1)))
      (br_if $numbers (i32.lt_u (local.get $number) (local.get $limit))))
    (local.get $count))

  ;; Writes the decimal digits of `$value` so that they end at `$at`, and returns where they begin.
  (func $format (param $value i32) (param $at i32) (result i32)
    (loop $digits
      (local.set $at (i32.sub (local.get $at) (i32.const 1)))
      (i32.store8 (local.get $at) (i32.add (i32.const 48) (i32.rem_u (local.get $value) (i32.const 10))))
      (br_if $digits (local.tee $value (i32.div_u (local.get $value) (i32.const 10)))))
    (local.get $at))

  ;; Writes the bytes from `$start` up to `$end` to standard output.
  (func $print (param $start i32) (param $end i32)
    (i32.store (i32.const 0) (local.get $start))
    (i32.store (i32.const 4) (i32.sub (local.get $end) (local.get $start)))
    (drop (call $fd_write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))))
