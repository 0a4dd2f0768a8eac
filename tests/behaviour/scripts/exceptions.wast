;; Exceptions through frames of different tiers and instances, and locals that handlers read.

(module $thrower
  (tag $number (export "number") (param i32))
  (memory 1)
  (data (i32.const 0) "\01")
  (func (export "throw") (param i32) (throw $number (i32.add (local.get 0) (i32.load8_u (i32.const 0))))))
(register "thrower" $thrower)

(module
  (tag $number (param i32))
  (tag $other (param i32))
  (tag $wide (param i32 i64 f32 f64 externref i64 i64 i64 i64 f64))
  (global $cleanups (mut i32) (i32.const 0))
  (global $saved (mut exnref) (ref.null exn))

  (func $throw_if (param $condition i32) (param $value i32)
    (if (local.get $condition) (then (throw $number (local.get $value)))))

  ;; Has values of its own in callee-saved registers when the exception passes through.
  (func $pass_through (param $condition i32) (param $value i32) (result i32)
    (i32.mul (local.get $value) (i32.const 3)) (i32.mul (local.get $value) (i32.const 5))
    (i32.mul (local.get $value) (i32.const 7)) (i32.mul (local.get $value) (i32.const 9))
    (call $throw_if (local.get $condition) (local.get $value))
    (i32.xor) (i32.xor) (i32.xor))

  (func $clean_up (param $condition i32) (param $value i32) (result i32)
    (block $caught (result exnref)
      (try_table (catch_all_ref $caught) (return (call $pass_through (local.get $condition) (local.get $value))))
      (unreachable))
    (global.set $cleanups (i32.add (global.get $cleanups) (i32.const 1)))
    (throw_ref))

  (func $catch (param $condition i32) (param $value i32) (result i32)
    (block $wrong (result i32)
      (block $caught (result i32)
        (try_table (catch $other $wrong) (catch $number $caught)
          (return (call $clean_up (local.get $condition) (local.get $value))))
        (unreachable))
      (return (i32.sub (local.get $value) (i32.const 1)) (i32.mul)))
    (unreachable))

  ;; Neither catches nor throws, and its registers must survive both.
  (func (export "through_frames") (param $turns i32) (result i32 i32 i32 i64 f64 i32)
    (local $a i32) (local $b i32) (local $c i32) (local $d i64) (local $e f64)
    (loop $again
      (local.set $a
        (i32.add (local.get $a) (call $catch (i32.and (local.get $turns) (i32.const 1)) (local.get $turns))))
      (local.set $b (i32.add (local.get $b) (i32.const 2)))
      (local.set $c (i32.xor (local.get $c) (local.get $a)))
      (local.set $d (i64.sub (local.get $d) (i64.const 3)))
      (local.set $e (f64.add (local.get $e) (f64.const 0.25)))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $a) (local.get $b) (local.get $c) (local.get $d) (local.get $e) (global.get $cleanups))

  ;; Only the handler reads the first two stores.
  (func (export "last_store_before_the_throw") (param $stage i32) (result i32) (local $reached i32)
    (block $caught
      (try_table (catch_all $caught)
        (local.set $reached (i32.const 10))
        (call $throw_if (i32.eq (local.get $stage) (i32.const 1)) (i32.const 0))
        (local.set $reached (i32.const 20))
        (call $throw_if (i32.eq (local.get $stage) (i32.const 2)) (i32.const 0))
        (local.set $reached (i32.const 30))))
    (local.get $reached))

  ;; A call that throws never writes its result.
  (func (export "result_not_written") (param $throw i32) (result i32) (local $result i32)
    (local.set $result (i32.const 77))
    (block $caught
      (try_table (catch_all $caught) (local.set $result (call $pass_through (local.get $throw) (i32.const 1)))))
    (local.get $result))

  (func (export "loop_inside_try") (param $turns i32) (result i32 i32 i64 f64 i32)
    (local $before i64) (local $sum f64) (local $payload i32)
    (i32.add (local.get $turns) (i32.const 1))
    (local.set $before (i64.extend_i32_u (local.get $turns)))
    (block $caught (result i32)
      (try_table (catch $number $caught)
        (loop $again
          (local.set $sum (f64.add (local.get $sum) (f64.const 1)))
          (call $throw_if (i32.eq (local.get $turns) (i32.const 10)) (i32.const 99))
          (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1))))))
      (unreachable))
    (local.get $before) (local.get $sum) (local.get $turns))

  (func (export "loop_inside_handler") (param $turns i32) (result i32 i32 i64 i32)
    (local $in_try i32) (local $before i64) (local $sum i32) (local $exception exnref)
    (local.set $before (i64.const 0x1234_5678_9abc))
    (block $recaught (result i32)
      (block $caught (result i32 exnref)
        (try_table (catch_ref $number $caught)
          (local.set $in_try (i32.const 5))
          (call $throw_if (i32.const 1) (i32.const 42))
          (local.set $in_try (i32.const 6)))
        (unreachable))
      (local.set $exception)
      (loop $again
        (local.set $sum (i32.add (local.get $sum) (local.get $in_try)))
        (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
      (local.set $sum (i32.add (local.get $sum)))
      (try_table (catch $number $recaught) (throw_ref (local.get $exception)))
      (unreachable))
    (local.get $in_try) (local.get $before) (local.get $sum))

  ;; The only way round this loop is by an exception.
  (func (export "catch_is_the_back_edge") (param $limit i32) (result i32 i32) (local $count i32) (local $last i32)
    (i32.const 0)
    (loop $again (param i32)
      (local.set $last)
      (local.set $count (i32.add (local.get $count) (i32.const 1)))
      (try_table (catch $number $again)
        (call $throw_if (i32.lt_u (local.get $count) (local.get $limit)) (i32.mul (local.get $count) (i32.const 2)))))
    (local.get $count) (local.get $last))

  (func $throw_wide (param $x i64) (param $reference externref)
    (throw $wide (i32.const 1) (local.get $x) (f32.const 3) (f64.const 4) (local.get $reference)
      (i64.const 6) (i64.const 7) (i64.const 8) (i64.const 9) (f64.const 10)))
  (func (export "wide_payload") (param $reference externref) (result i32 i64 f32 f64 externref i64 i64 i64 i64 f64)
    (try_table (catch $wide 0) (call $throw_wide (i64.const -2) (local.get $reference)))
    (unreachable))

  (func $descend (param $depth i32)
    (call $throw_if (i32.eqz (local.get $depth)) (i32.const 8))
    (block $wrong (result i32)
      (try_table (catch $other $wrong) (call $descend (i32.sub (local.get $depth) (i32.const 1))))
      (unreachable))
    (unreachable))
  (func (export "from_deep_down") (param $depth i32) (result i32)
    (try_table (catch $number 0) (call $descend (local.get $depth)))
    (unreachable))

  ;; A tail call leaves its `try_table` before the callee runs.
  (func (export "tail_call_leaves_try")
    (block $caught (try_table (catch_all $caught) (return_call $throw_if (i32.const 1) (i32.const 0)))))

  (func $divide (param i32) (drop (i32.div_u (i32.const 1) (local.get 0))))
  (func (export "traps_are_not_caught")
    (block $caught (try_table (catch_all $caught) (call $divide (i32.const 0)))))

  (func (export "save") (param i32)
    (block $caught (result exnref)
      (try_table (catch_all_ref $caught) (throw $number (local.get 0)))
      (unreachable))
    (global.set $saved))
  (func (export "throw_saved") (result i32)
    (try_table (catch $number 0) (throw_ref (global.get $saved)))
    (unreachable)))

(assert_trap (invoke "throw_saved") "null exception reference")
(invoke "save" (i32.const 123))
(assert_return (invoke "through_frames" (i32.const 5000))
  (i32.const -606408316) (i32.const 10000) (i32.const -648227580) (i64.const -15000)
  (f64.const 1250) (i32.const 2500))
(assert_return (invoke "last_store_before_the_throw" (i32.const 1)) (i32.const 10))
(assert_return (invoke "last_store_before_the_throw" (i32.const 2)) (i32.const 20))
(assert_return (invoke "last_store_before_the_throw" (i32.const 3)) (i32.const 30))
(assert_return (invoke "result_not_written" (i32.const 1)) (i32.const 77))
(assert_return (invoke "result_not_written" (i32.const 0)) (i32.const 8))
(assert_return (invoke "loop_inside_try" (i32.const 5000))
  (i32.const 5001) (i32.const 99) (i64.const 5000) (f64.const 4991) (i32.const 10))
(assert_return (invoke "loop_inside_handler" (i32.const 5000))
  (i32.const 42) (i32.const 5) (i64.const 0x1234_5678_9abc) (i32.const 25042))
(assert_return (invoke "catch_is_the_back_edge" (i32.const 5000)) (i32.const 5000) (i32.const 9998))
(assert_return (invoke "wide_payload" (ref.extern 5))
  (i32.const 1) (i64.const -2) (f32.const 3) (f64.const 4) (ref.extern 5)
  (i64.const 6) (i64.const 7) (i64.const 8) (i64.const 9) (f64.const 10))
(assert_return (invoke "from_deep_down" (i32.const 500)) (i32.const 8))
(assert_return (invoke "from_deep_down" (i32.const 500)) (i32.const 8))
(assert_exception (invoke "tail_call_leaves_try"))
(assert_trap (invoke "traps_are_not_caught") "integer divide by zero")
(assert_return (invoke "throw_saved") (i32.const 123))
(assert_return (invoke "throw_saved") (i32.const 123))

;; The handler runs with its own memory again, and a tag of the same type from another instance is another tag.
(module
  (import "thrower" "number" (tag $theirs (param i32)))
  (import "thrower" "throw" (func $throw (param i32)))
  (tag $ours (param i32))
  (memory 1)
  (data (i32.const 0) "\64")
  (func (export "across_instances") (param $turns i32) (result i32) (local $sum i32)
    (loop $again
      (block $caught (result i32)
        (block $wrong (result i32)
          (try_table (catch $ours $wrong) (catch $theirs $caught) (call $throw (i32.const 10)))
          (unreachable))
        (unreachable))
      (local.set $sum (i32.add (i32.add (i32.load8_u (i32.const 0))) (local.get $sum)))
      (br_if $again (local.tee $turns (i32.sub (local.get $turns) (i32.const 1)))))
    (local.get $sum)))

(assert_return (invoke "across_instances" (i32.const 5000)) (i32.const 555000))
