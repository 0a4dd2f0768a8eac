;; A run of ones is a mask, a sum of 24 bits takes two steps, and a long constant is loaded.
;; run: all
(module
  (func $f (param $a i64) (result i64)
    (local.set $a (i64.and (local.get $a) (i64.const 0x0ff00ff00ff00ff0)))
    (local.set $a (i64.add (local.get $a) (i64.const -0x123456)))
    (local.set $a (i64.xor (local.get $a) (i64.const 0x12345)))
    (i64.mul (local.get $a) (i64.const 0x123456789abcdef1))))
