;; `$outer` goes in the first round, and then `$inner`, which only it held. `$seen` is passed to a call, and stays.
;; A patchpoint takes the fields of the boxes that it named.
;; run: profiling ssa copy-propagation load-elimination ranges algebra dead-code indirect-variables
;; run: profiling all
;; run: native all
(module
  (type $bytes (array (mut i8)))
  (type $pair (struct (field (mut i64)) (field (ref $bytes))))
  (import "host" "see" (func $see (param anyref)))
  (func (param $n i32) (result i32)
    (local $outer (ref $pair)) (local $inner (ref $bytes)) (local $seen (ref $bytes))
    (call $see (local.tee $seen (array.new_fixed $bytes 1 (i32.const 1))))
    (local.set $inner (array.new_default $bytes (i32.const 2)))
    (local.set $outer (struct.new $pair (i64.const 5) (local.get $inner)))
    (loop $again
      (array.set $bytes (struct.get $pair 1 (local.get $outer)) (i32.const 1)
        (i32.add (array.get_u $bytes (local.get $inner) (i32.const 1)) (local.get $n)))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (i32.add (array.get_u $bytes (local.get $inner) (i32.const 1)) (ref.eq (local.get $inner) (local.get $seen)))))

(; expected

;; profiling ssa copy-propagation load-elimination ranges algebra dead-code indirect-variables
function 1, locals 4
  variable $38: i32, slot 0, has_phi
  variable $41: i64, slot 1
  variable $42: ref, slot 1
b0:
  $38.29 = param[0]
  jump -> b1
b1:
  v1 = allocate[0, 24]
  write.fixed_field.i32[8] v1, 1
  write.element.i8[16] v1, 0, 1
  call[0] v1
  v5 = allocate[0, 24]
  write.fixed_field.i32[8] v5, 2
  write.element.i8[16] v5, 0, 0
  write.element.i8[16] v5, 1, 0
  $41 = copy 5_i64
  $42 = copy v5
  jump -> b2
b2:
  $38.36 = phi b1 $38.29, b2 $38.37
  patchpoint[0x55, 3, 2, 0] box[1, 0] slots[1] fields[8, 16] v1, v5, $38.36, $41, $42
  v16 = read.element.i8[16] v5, 1
  v18 = i32.add v16, $38.36
  write.element.i8[16] v5, 1, v18
  $38.37 = i32.add $38.36, -1
  branch $38.37 -> b2, b3
b3:
  v26 = i32.and v18, 255
  v27 = ref.eq v5, v1
  v28 = i32.add v26, v27
  return v28

;; profiling all
function 1, locals 4
  variable $60: i32, slot 0, has_phi
  variable $61: i32, slot 2, has_phi
b0:
  $60 = param[0]
  v1 = allocate[0, 24]
  write.fixed_field.i32[8] v1, 1
  write.element.i8[16] v1, 0, 1
  call[0] v1
  $61 = copy 0
  jump -> b1
b1:
  patchpoint[0x55, 3, 0] box[1, 0] slots[1] fields[8] box[0, 2] slots[2] holders[0, 16] fields[16, 17] v1, $60, 5_i64, 0, $61
  v18 = i32.add $61, $60
  $61 = i32.and v18, 255
  $60 = i32.add $60, -1
  branch $60 -> b1, b2
b2:
  return $61

;; native all
function 1, locals 4
b0:
  v39: i32 = param[0]
  v1 = allocate[0, 24]
  write.fixed_field.i32[8] v1, 1
  write.element.i8[16] v1, 0, 1
  call[0] v1
  v66 = i32.and v39, 255
  v46 = i32.add v39, -1
  branch v46 -> b1, b2
b1:
  v68: i32 = phi b0 v66, b1 v70
  v69: i32 = phi b0 v46, b1 v48
  v18 = i32.add v68, v69
  v70 = i32.and v18, 255
  v48 = i32.add v69, -1
  branch v48 -> b1, b2
b2:
  v72: i32 = phi b0 v66, b1 v70
  return v72
;)
