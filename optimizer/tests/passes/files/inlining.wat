;; A call in an inlined body throws to the caller's handler, and keeps both frames. Only native code takes in a loop,
;; and nothing takes in a tail call.
;; run: inlining block-merging details
;; run: all native
(import "host" "work" (func $work (param i32) (result i32)))
(func $twice (param i32) (result i32) (i32.shl (call $work (local.get 0)) (i32.const 1)))
(func $spin (param i32) (loop (br_if 0 (call $work (local.get 0)))))
(func $forward (param i32) (result i32) (return_call $work (local.get 0)))
(func (param $x i32) (result i32)
  (block $caught
    (try_table (catch_all $caught) (return (call $twice (local.get $x)))))
  (call $spin (i32.const 1))
  (call $forward (local.get $x)))

(; expected

;; inlining block-merging details
function 4, locals 1
  inlined 1 @0x55
  variable $0: i32, slot 0
  variable $5: i32
  variable $8: i32
b0:
  $0 = param[0] @0x4b
  $5 = copy $0 @0x2e in 1
  invoke[0] $5 -> b1 100.0%, b2 0.0% @0x31 in 1
b1:
  v6: i32 = result[0] @0x31 in 1
  v7 = i32.shl v6, 1 @0x35 in 1
  $8 = copy v7 @0x36 in 1
  v1: i32 = copy $8 @0x55
  return v1 @0x57
b2: landing
  v2 = exception.caught @0x58
  call[2] 1 @0x5c
  v4: i32 = call[3] $0 @0x60
  return v4 @0x62

;; all native
function 4, locals 1
  inlined 2 @0x5c
  inlined 1 @0x55
b0:
  v11: i32 = param[0]
  invoke[0] v11 -> b1, b2
b1:
  v8: i32 = result[0]
  v9 = i32.shl v8, 1
  return v9
b2: landing
  exception.caught
  jump -> b3
b3:
  v6: i32 = call[0] 1
  branch v6 -> b3, b4
b4:
  v4: i32 = call[3] v11
  return v4
;)
