;; Calls, traps and stack overflow through frames of different tiers and instances.

(module
  (memory 1)
  (table 4 funcref)
  (elem (i32.const 0) $first $wrong_type)

  ;; Goes `$depth` times round these three, then does as `$ending` says.
  (func $first (export "descend") (param $depth i32) (param $ending i32) (result i32)
    (if (i32.eqz (local.get $depth)) (then (return (call $end (local.get $ending)))))
    (i32.add (call $second (local.get $ending) (f64.const 2) (local.get $depth)) (local.get $depth)))
  (func $second (param $ending i32) (param $float f64) (param $depth i32) (result i32)
    (call $third (i64.extend_i32_u (local.get $depth)) (local.get $ending))
    (i32.add (i32.trunc_f64_s (f64.mul (local.get $float)))))
  (func $third (param $depth i64) (param $ending i32) (result i32 f64)
    (call_indirect (param i32 i32) (result i32)
      (i32.wrap_i64 (i64.sub (local.get $depth) (i64.const 1))) (local.get $ending) (i32.const 0))
    (f64.const 1.5))

  (func $end (param $ending i32) (result i32)
    (block $return (block $table (block $overflow (block $divide (block $load (block $unreachable
      (br_table $return $unreachable $load $divide $overflow $table (local.get $ending)))
      (unreachable))
      (return (i32.load (i32.shl (local.get $ending) (i32.const 15)))))
      (return (i32.rem_u (i32.const 1) (i32.sub (local.get $ending) (i32.const 3)))))
      (return (i32.trunc_f32_s (f32.mul (f32.convert_i32_s (local.get $ending)) (f32.const 1e10)))))
      (return (call_indirect (result i32) (i32.sub (local.get $ending) (i32.const 4)))))
    (i32.const 1000))
  (func $wrong_type (result i64) (i64.const 0))

  ;; All that was stored before a trap stays, and nothing after it is stored.
  (func (export "store_until_the_end") (local $at i32)
    (loop $again
      (i32.store (i32.const 0) (local.get $at))
      (i64.store offset=4 (local.get $at) (i64.const -1))
      (local.set $at (i32.add (local.get $at) (i32.const 8)))
      (br $again)))
  (func (export "load") (param i32) (result i32) (i32.load (local.get 0)))

  (func (export "catch_overflow")
    (block $caught (try_table (catch_all $caught) (drop (call $first (i32.const -1) (i32.const 0)))))))

(assert_return (invoke "descend" (i32.const 200) (i32.const 0)) (i32.const 21700))
(assert_trap (invoke "descend" (i32.const 200) (i32.const 1)) "unreachable")
(assert_trap (invoke "descend" (i32.const 200) (i32.const 2)) "out of bounds memory access")
(assert_trap (invoke "descend" (i32.const 200) (i32.const 3)) "integer divide by zero")
(assert_trap (invoke "descend" (i32.const 200) (i32.const 4)) "integer overflow")
(assert_trap (invoke "descend" (i32.const 200) (i32.const 5)) "indirect call type mismatch")
(assert_trap (invoke "descend" (i32.const 200) (i32.const 6)) "uninitialized element")
(assert_trap (invoke "descend" (i32.const 200) (i32.const 8)) "undefined element")
(assert_exhaustion (invoke "descend" (i32.const -1) (i32.const 0)) "call stack exhausted")
(assert_exhaustion (invoke "catch_overflow") "call stack exhausted")
(assert_return (invoke "descend" (i32.const 200) (i32.const 0)) (i32.const 21700))

(assert_trap (invoke "store_until_the_end") "out of bounds memory access")
(assert_return (invoke "load" (i32.const 0)) (i32.const 65528))
(assert_return (invoke "load" (i32.const 65528)) (i32.const -1))
(assert_return (invoke "load" (i32.const 65532)) (i32.const 0))

;; Recursion between two instances, which calls the host at every level and so also with the stack nearly full.
(module $inner
  (import "spectest" "print_i32" (func $host (param i32)))
  (table (export "table") 1 funcref)
  (memory 1)
  (data (i32.const 0) "\01")
  (func (export "descend") (param $depth i32) (result i32)
    (call $host (local.get $depth))
    (if (i32.eqz (local.get $depth)) (then (return (i32.const 0))))
    (call_indirect (param i32) (result i32) (i32.sub (local.get $depth) (i32.const 1)) (i32.const 0))
    (i32.add (i32.load8_u (i32.const 0)))))
(register "inner" $inner)

(module
  (import "inner" "descend" (func $inner (param i32) (result i32)))
  (import "inner" "table" (table 1 funcref))
  (memory 1)
  (data (i32.const 0) "\64")
  (elem (i32.const 0) $descend)
  (func $descend (export "descend") (param i32) (result i32)
    (i32.add (call $inner (local.get 0)) (i32.load8_u (i32.const 0)))))

(assert_return (invoke "descend" (i32.const 200)) (i32.const 20300))
(assert_exhaustion (invoke "descend" (i32.const -1)) "call stack exhausted")
(assert_return (invoke "descend" (i32.const 200)) (i32.const 20300))

;; Instances of one module share its code, in whichever tier the first has left it, but nothing else.
(module definition $counter
  (memory 1)
  (global $calls (mut i32) (i32.const 0))
  (func (export "count") (param $turns i32) (result i32 i32)
    (global.set $calls (i32.add (global.get $calls) (i32.const 1)))
    (loop $again
      (i32.store (i32.const 0) (i32.add (i32.load (i32.const 0)) (i32.const 1)))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (i32.load (i32.const 0)) (global.get $calls)))
(module instance $one $counter)
(module instance $two $counter)
(assert_return (invoke $one "count" (i32.const 5000)) (i32.const 5000) (i32.const 1))
(assert_return (invoke $two "count" (i32.const 7)) (i32.const 7) (i32.const 1))
(assert_return (invoke $one "count" (i32.const 1)) (i32.const 5001) (i32.const 2))

;; An indirect call that has had one target for a long time gets another.
(module
  (table funcref (elem $one))
  (elem declare func $hundred)
  (func $one (result i32) (i32.const 1))
  (func $hundred (result i32) (i32.const 100))
  (func (export "retargeted") (param $turns i32) (result i32) (local $sum i32)
    (loop $again
      (if (i32.eq (local.get $turns) (i32.const 10)) (then (table.set (i32.const 0) (ref.func $hundred))))
      (local.set $sum (i32.add (local.get $sum) (call_indirect (result i32) (i32.const 0))))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $sum)))

(assert_return (invoke "retargeted" (i32.const 5000)) (i32.const 5990))
