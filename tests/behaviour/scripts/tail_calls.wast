;; Tail calls take no stack, whatever the tiers, signatures and instances of caller and callee.

(module
  (type $narrow (func (param i32 i64) (result i64)))
  (table funcref (elem $first))

  (func $first (export "ring") (type $narrow)
    (if (i32.eqz (local.get 0)) (then (return (local.get 1))))
    (return_call $second (i32.sub (local.get 0) (i32.const 1)) (local.get 1)
      (i64.const 1) (i64.const 2) (i64.const 3) (i64.const 4) (i64.const 5) (i64.const 6) (i64.const 7)
      (f64.const 8) (i64.const 9)))
  (func $second (param i32 i64 i64 i64 i64 i64 i64 i64 i64 f64 i64) (result i64)
    (return_call $third (i64.add (local.get 1) (i64.sub (local.get 10) (local.get 8))) (local.get 9) (local.get 0)))
  (func $third (param i64 f64 i32) (result i64) (local i64 i64 i64 i64 i64 i64 i64 i64)
    (return_call_indirect (type $narrow)
      (local.get 2) (i64.add (i64.add (local.get 0) (local.get 10)) (i64.trunc_f64_s (local.get 1))) (i32.const 0)))

  ;; Each argument comes from the place that another goes to.
  (func $permute (export "permute") (param $turns i32) (param $a i32) (param $b i32) (param $c i32) (result i32 i32 i32)
    (if (i32.eqz (local.get $turns)) (then (return (local.get $a) (local.get $b) (local.get $c))))
    (return_call $permute (i32.sub (local.get $turns) (i32.const 1)) (local.get $b) (local.get $c) (local.get $a)))

  (func $fresh_local (export "fresh_local") (param $turns i32) (result i32) (local $dirty i32)
    (if (i32.eqz (local.get $turns)) (then (return (local.get $dirty))))
    (local.set $dirty (i32.const 1))
    (return_call $fresh_local (i32.sub (local.get $turns) (local.get $dirty))))

  ;; The caller's own values outlive a chain of calls that replace one another below it.
  (func (export "below_a_caller") (param $turns i32) (result i64) (local $sum i64)
    (loop $again
      (local.set $sum (i64.add (local.get $sum) (call $first (i32.and (local.get $turns) (i32.const 3)) (i64.const 1))))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $sum)))

(assert_return (invoke "below_a_caller" (i32.const 5000)) (i64.const 80000))
(assert_return (invoke "ring" (i32.const 1000000) (i64.const 0)) (i64.const 10000000))
(assert_return (invoke "permute" (i32.const 1000000) (i32.const 1) (i32.const 2) (i32.const 3))
  (i32.const 2) (i32.const 3) (i32.const 1))
(assert_return (invoke "fresh_local" (i32.const 5000)) (i32.const 0))

;; Two instances hand control back and forth. Each must see its own memory and globals, and so must the caller after.
(module $left
  (type $step (func (param i32 i32) (result i32)))
  (table (export "table") 1 funcref)
  (memory 1)
  (data (i32.const 0) "\01")
  (global $own (mut i32) (i32.const 2))
  (func (export "step") (type $step)
    (if (i32.eqz (local.get 0)) (then (return (local.get 1))))
    (return_call_indirect (type $step)
      (i32.sub (local.get 0) (i32.const 1))
      (i32.add (local.get 1) (i32.add (i32.load8_u (i32.const 0)) (global.get $own)))
      (i32.const 0))))
(register "left" $left)

(module
  (import "left" "step" (func $left (param i32 i32) (result i32)))
  (import "left" "table" (table 1 funcref))
  (import "spectest" "print_i32" (func $host (param i32)))
  (memory 1)
  (data (i32.const 0) "\0a")
  (global $own (mut i32) (i32.const 20))
  (elem (i32.const 0) $step)
  (func $step (export "step") (param i32 i32) (result i32)
    (return_call $left (local.get 0) (i32.add (local.get 1) (i32.add (i32.load8_u (i32.const 0)) (global.get $own)))))
  (func $to_host (param i32) (return_call $host (local.get 0)))

  (func (export "own_memory_afterwards") (param $turns i32) (result i32) (local $sum i32)
    (loop $again
      (local.set $sum (call $step (i32.const 0) (local.get $sum)))
      (call $to_host (local.get $sum))
      (local.set $sum (i32.add (local.get $sum) (i32.add (i32.load8_u (i32.const 0)) (global.get $own))))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $sum)))

(assert_return (invoke "own_memory_afterwards" (i32.const 5000)) (i32.const 300000))
(assert_return (invoke "step" (i32.const 1000000) (i32.const 0)) (i32.const 33000030))
