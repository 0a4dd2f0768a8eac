;; The entry moves `$own` to a new box, which both its names then refer to. `$shared` has been seen, before the loop.
;; run: at-loop private-cells
;; run: at-loop native all
(module
  (type $box (struct (field (mut i32))))
  (import "host" "see" (func $see (param anyref)))
  (func (result i32)
    (local $own (ref $box)) (local $alias (ref $box)) (local $shared (ref $box))
    (local.set $alias (local.tee $own (struct.new_default $box)))
    (call $see (local.tee $shared (struct.new_default $box)))
    (loop $again
      (struct.set $box 0 (local.get $own) (i32.add (struct.get $box 0 (local.get $alias)) (i32.const 1)))
      (call $see (ref.null any))
      (br_if $again (struct.get $box 0 (local.get $shared))))
    (struct.get $box 0 (local.get $own))))

(; expected

;; at-loop private-cells
function 1, locals 3, entry 0x3f
  variable $2: ref, slot 0
  variable $3: ref, slot 1
  variable $5: ref, slot 2
b0:
  $2 = param[0]
  $3 = param[1]
  $5 = param[2]
  v16 = read.field.i32[8] $2
  v17 = allocate[0, 16]
  write.field.i32[8] v17, v16
  $2 = copy v17
  $3 = copy v17
  jump -> b1
b1:
  v7 = ref.eq $3, 0x0_ref
  trap_if.null_reference v7
  v8 = read.field.i32[8] $3
  v10 = i32.add v8, 1
  v11 = ref.eq $2, 0x0_ref
  trap_if.null_reference v11
  write.field.i32[8] $2, v10
  call[0] 0x0_ref
  v12 = ref.eq $5, 0x0_ref
  trap_if.null_reference v12
  v13 = read.field.i32[8] $5
  branch v13 -> b1, b2
b2:
  jump -> b3
b3:
  v14 = ref.eq $2, 0x0_ref
  trap_if.null_reference v14
  v15 = read.field.i32[8] $2
  return v15

;; at-loop native all
function 1, locals 3, entry 0x3f
b0:
  v18: ref = param[0]
  v20: ref = param[2]
  v16 = read.field.i32[8] v18
  jump -> b1
b1:
  v25: i32 = phi b0 v16, b1 v10
  v10 = i32.add v25, 1
  call[0] 0x0_ref
  v12 = ref.eq v20, 0x0_ref
  trap_if.null_reference v12
  v13 = read.field.i32[8] v20
  branch v13 -> b1, b2
b2:
  return v10
;)
