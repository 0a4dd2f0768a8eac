;; A frame in linear memory, whose slots other pointers reach.
(module
  (memory 1)
  (global $stack (export "stack") (mut i32) (i32.const 1024))
  (func (export "move") (param i32) (global.set $stack (local.get 0)))
  (func (export "peek") (param i32) (result i32) (i32.load (local.get 0)))
  (func $bump (param i32) (i32.store (local.get 0) (i32.add (i32.load (local.get 0)) (i32.const 1000))))
  (table funcref (elem $bump))

  ;; for (i = 0; i < 2000; i++) { sum += i; *p = 1; sum += step; }, with `sum` at 0, `i` at 4, `p` at 8 and `step` at 12.
  (func (export "bytes") (param $p i32) (result i32) (local $frame i32)
    (i32.store offset=12 (local.tee $frame (i32.sub (global.get $stack) (i32.const 16))) (i32.const 0))
    (i32.store offset=8 (local.get $frame) (local.get $p))
    (i32.store offset=4 (local.get $frame) (i32.const 0))
    (i32.store (local.get $frame) (i32.const 0))
    (loop
      (i32.store (local.get $frame) (i32.add (i32.load (local.get $frame)) (i32.load offset=4 (local.get $frame))))
      (i32.store8 (i32.load offset=8 (local.get $frame)) (i32.const 1))
      (i32.store (local.get $frame) (i32.add (i32.load (local.get $frame)) (i32.load offset=12 (local.get $frame))))
      (i32.store offset=4 (local.get $frame) (i32.add (i32.load offset=4 (local.get $frame)) (i32.const 1)))
      (br_if 0 (i32.lt_u (i32.load offset=4 (local.get $frame)) (i32.const 2000))))
    (i32.load (local.get $frame)))

  ;; The counter's address is passed on in one turn of 500, and a part of the sum is written in another.
  (func (export "escapes") (result i32) (local $frame i32)
    (i32.store offset=4 (local.tee $frame (i32.sub (global.get $stack) (i32.const 16))) (i32.const 0))
    (i32.store (local.get $frame) (i32.const 0))
    (loop
      (if (i32.eq (i32.load offset=4 (local.get $frame)) (i32.const 1500))
        (then (call_indirect (param i32) (i32.add (local.get $frame) (i32.const 4)) (i32.const 0))))
      (if (i32.eq (i32.load offset=4 (local.get $frame)) (i32.const 2900))
        (then (i32.store8 offset=7 (i32.sub (local.get $frame) (i32.const 4)) (i32.const 1))))
      (i32.store (local.get $frame) (i32.add (i32.load (local.get $frame)) (i32.const 1)))
      (i32.store offset=4 (local.get $frame) (i32.add (i32.load offset=4 (local.get $frame)) (i32.const 1)))
      (br_if 0 (i32.lt_u (i32.load offset=4 (local.get $frame)) (i32.const 3000))))
    (i32.load (local.get $frame)))

  ;; The slot at 12 is read only if $reads, and may be out of bounds.
  (func (export "edge") (param $reads i32) (result i32) (local $frame i32)
    (i32.store (local.tee $frame (i32.sub (global.get $stack) (i32.const 16))) (i32.const 0))
    (loop
      (if (local.get $reads) (then (drop (i32.load offset=12 (local.get $frame)))))
      (i32.store (local.get $frame) (i32.add (i32.load (local.get $frame)) (i32.const 1)))
      (br_if 0 (i32.lt_u (i32.load (local.get $frame)) (i32.const 2000))))
    (i32.load (local.get $frame))))

;; Above the frame, just above, on its last byte, on the lowest byte of `step`, and below it.
(assert_return (invoke "bytes" (i32.const 5000)) (i32.const 1999000))
(assert_return (invoke "bytes" (i32.const 1024)) (i32.const 1999000))
(assert_return (invoke "bytes" (i32.const 1023)) (i32.const 0xd01e8098))
(assert_return (invoke "bytes" (i32.const 1020)) (i32.const 2001000))
(assert_return (invoke "bytes" (i32.const 1007)) (i32.const 1999000))
;; The dead frame, and the frame at a trap.
(assert_return (invoke "peek" (i32.const 1012)) (i32.const 2000))
(assert_trap (invoke "bytes" (i32.const 65536)) "out of bounds memory access")
(assert_return (invoke "peek" (i32.const 1016)) (i32.const 65536))
(assert_return (invoke "escapes") (i32.const 0x010007d0))
(assert_return (invoke "edge" (i32.const 1)) (i32.const 2000))
(invoke "move" (i32.const 65540))
(assert_return (invoke "edge" (i32.const 0)) (i32.const 2000))
(assert_trap (invoke "edge" (i32.const 1)) "out of bounds memory access")
