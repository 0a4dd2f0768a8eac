;; Memories other than a first one of 32 bits, whose bounds every tier checks by itself.

;; One memory under two indices: a write through either is seen through the other.
(module $owner (memory (export "memory") 1 3))
(register "owner" $owner)
(module
  (import "owner" "memory" (memory $near 1))
  (import "owner" "memory" (memory $far 1))
  (func (export "alias") (param $n i32) (result i32)
    (loop $again
      (i32.store $near (i32.const 8) (i32.add (i32.load $near (i32.const 8)) (i32.const 1)))
      (i32.store $far (i32.const 8) (i32.add (i32.load $far (i32.const 8)) (i32.const 10)))
      (i32.store $near (i32.const 8) (i32.add (i32.load $near (i32.const 8)) (i32.const 100)))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (i32.load $far (i32.const 8)))
  (func (export "grown") (result i32)
    (drop (i32.load $far (i32.const 0)))
    (drop (memory.grow $far (i32.const 1)))
    (i32.store $far (i32.const 0x1fffc) (i32.const 7))
    (i32.load $near (i32.const 0x1fffc))))
(assert_return (invoke "alias" (i32.const 2500)) (i32.const 277500))
(assert_return (invoke "grown") (i32.const 7))

;; The last bytes, and addresses that would be in bounds if any sum wrapped or lost its upper half.
(module
  (memory i64 1)
  (memory $other i64 1)
  (table $table i64 funcref (elem $byte))
  (global $at (export "at") (mut i64) (i64.const 0))
  (func (export "walk") (param $at i64)
    (loop $again
      (global.set $at (local.get $at))
      (i64.store32 offset=3 (local.get $at) (i64.const -2))
      (v128.store $other (i64.sub (local.get $at) (i64.const 9)) (v128.load32_splat offset=3 (local.get $at)))
      (local.set $at (i64.add (local.get $at) (i64.const 1)))
      (br $again)))
  (func $byte (export "byte") (param i64) (result i64) (i64.load8_s $other offset=16 (local.get 0)))
  (func (export "beyond") (param i64) (result i32) (i32.load offset=0x1_0000_0000 (local.get 0)))
  (func (export "wraps") (param i64) (result i32) (i32.load offset=0xffff_ffff_ffff_fffc (local.get 0)))
  (func (export "call") (param i64) (result i64)
    (call_indirect $table (param i64) (result i64) (i64.const 0xffef) (local.get 0))))
(assert_trap (invoke "walk" (i64.const 63000)) "out of bounds memory access")
(assert_return (get "at") (i64.const 65530))
(assert_return (invoke "byte" (i64.const 0xffec)) (i64.const -2))
(assert_trap (invoke "byte" (i64.const 0xfff0)) "out of bounds memory access")
(assert_trap (invoke "byte" (i64.const 0x1_0000_0000)) "out of bounds memory access")
(assert_trap (invoke "byte" (i64.const -16)) "out of bounds memory access")
(assert_trap (invoke "beyond" (i64.const 0)) "out of bounds memory access")
(assert_trap (invoke "beyond" (i64.const -0x1_0000_0000)) "out of bounds memory access")
(assert_trap (invoke "wraps" (i64.const 4)) "out of bounds memory access")
(assert_return (invoke "call" (i64.const 0)) (i64.const -1))
(assert_trap (invoke "call" (i64.const 0x1_0000_0000)) "undefined element")

;; Beyond 4 GiB. Only the pages that are touched take room.
(module
  (memory i64 0x1_0002)
  (func (export "high") (param $at i64) (result i32 i32 i32)
    (i32.store offset=0x1_0000_0000 (local.get $at) (i32.const 5))
    (memory.copy (i64.const 0x1_0001_0000) (i64.add (local.get $at) (i64.const 0x1_0000_0000)) (i64.const 4))
    (i32.load (local.get $at)) (i32.load (i64.const 0x1_0001_0000)) (i64.eq (memory.grow (i64.const 0x4_0000)) (i64.const -1))))
(assert_return (invoke "high" (i64.const 64)) (i32.const 0) (i32.const 5) (i32.const 1))
