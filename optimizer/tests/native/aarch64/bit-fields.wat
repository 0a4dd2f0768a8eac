;; A shift and a mask, or two shifts, are one instruction.
;; run: all
(module
  (memory 1)
  (func $f (param $a i32) (param $b i32) (param $c i32)
    (i32.store (i32.const 0) (i32.and (i32.shr_u (local.get $a) (i32.const 7)) (i32.const 0xff)))
    (i32.store (i32.const 8) (i32.shl (i32.and (local.get $b) (i32.const 31)) (i32.const 9)))
    (i32.store (i32.const 16) (i32.shr_s (i32.shl (local.get $c) (i32.const 4)) (i32.const 20)))))
