;; The first loop needs no bounds check. The second keeps its check, since its counter could wrap to below zero.
;; run: native ssa copy-propagation load-elimination ranges algebra dead-code
(module
  (type $numbers (array (mut i32)))
  (func (param $a (ref $numbers)) (local $i i32)
    (loop $again
      (if (i32.lt_s (local.get $i) (array.len (local.get $a)))
        (then
          (array.set $numbers (local.get $a) (local.get $i) (i32.const 1))
          (local.set $i (i32.add (local.get $i) (i32.const 1)))
          (br $again))))
    (local.set $i (i32.const 0))
    (loop $again
      (if (i32.lt_s (local.get $i) (array.len (local.get $a)))
        (then
          (array.set $numbers (local.get $a) (local.get $i) (i32.const 2))
          (local.set $i (i32.add (local.get $i) (i32.const 2)))
          (br $again))))))

(; expected

;; native ssa copy-propagation load-elimination ranges algebra dead-code
function 0, locals 2
b0:
  v20: ref = param[0]
  jump -> b1
b1:
  jump -> b2
b2:
  v22: i32 = phi b1 0, b3 v23
  v3 = ref.eq v20, 0x0_ref
  trap_if.null_reference v3
  v4 = read.fixed_field.i32[8] v20
  v5 = i32.lt_s v22, v4
  branch v5 -> b3, b4
b3:
  write.element.i32[16] v20, v22, 1
  v23 = i32.add v22, 1
  jump -> b2
b4:
  jump -> b5
b5:
  v25: i32 = phi b4 0, b6 v26
  v14 = i32.lt_s v25, v4
  branch v14 -> b6, b7
b6:
  v18 = i32.ge_u v25, v4
  trap_if.array_out_of_bounds v18
  write.element.i32[16] v20, v25, 2
  v26 = i32.add v25, 2
  jump -> b5
b7:
  return
;)
