;; A branch looks at zero, a sign or a bit by itself, and two comparisons share one.
;; run: all
(module
  (import "" "" (func $other))
  (func $f (param $a i32) (param $b i32) (param $c i64)
    (br_if 0 (i32.eqz (local.get $a)))
    (br_if 0 (i32.lt_s (local.get $b) (i32.const 0)))
    (br_if 0 (i64.eqz (i64.and (local.get $c) (i64.const 0x10000000000))))
    (br_if 0 (i32.and (i32.gt_u (local.get $a) (local.get $b)) (i64.ne (local.get $c) (i64.const 7))))
    (return_call $other)))
