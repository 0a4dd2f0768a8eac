;; Only native code trades a division for several instructions. The branch reads `$x`, with its edges exchanged.
;; run: algebra dead-code no-ssa
;; run: ssa algebra dead-code native
(func (param $x i32) (result i32 i32 i32 i32)
  (i32.add (i32.const 4) (i32.sub (local.get $x) (i32.const 4)))
  (i32.mul (local.get $x) (i32.const 8))
  (i32.div_s (local.get $x) (i32.const 4))
  (i32.rem_u (local.get $x) (i32.const 10))
  (br_if 0 (i32.eq (local.get $x) (i32.const 0)))
  unreachable)

(; expected

;; algebra dead-code no-ssa
function 0, locals 1
  variable $1: i32, slot 0
b0:
  $1 = param[0]
  jump -> b1
b1:
  v3: i32 = copy $1
  v5 = i32.shl $1, 3
  v6 = i32.div_s $1, 4
  v8 = i32.rem_u $1, 10
  branch.flipped $1 -> b3, b2
b2:
  return v3, v5, v6, v8
b3:
  trap.unreachable

;; ssa algebra dead-code native
function 0, locals 1
b0:
  v11: i32 = param[0]
  jump -> b1
b1:
  v5 = i32.shl v11, 3
  v15 = i32.shr_s v11, -1
  v17 = i32.shr_u v15, 30
  v18 = i32.add v11, v17
  v6 = i32.shr_s v18, 2
  v21 = i64.extend_i32_u v11
  v23 = i64.mul v21, 3435973837_i64
  v25 = i64.shr_u v23, 35_i64
  v20 = i32.wrap_i64 v25
  v26 = i32.mul v20, 10
  v8 = i32.sub v11, v26
  branch.flipped v11 -> b3, b2
b2:
  return v11, v5, v6, v8
b3:
  trap.unreachable
;)
