;; After the first turn, the loop neither checks for null nor reads the row or a length.
;; run: native peeling ssa copy-propagation ranges load-elimination algebra value-numbering dead-code
(module
  (type $row (array (mut i64)))
  (type $rows (array (mut (ref null $row))))
  (func (param $rows (ref null $rows)) (param $at i32)
    (loop $again
      (array.set $row (array.get $rows (local.get $rows) (i32.const 3)) (local.get $at) (i64.const 7))
      (br_if $again (local.tee $at (i32.sub (local.get $at) (i32.const 1)))))))

(; expected

;; native peeling ssa copy-propagation ranges load-elimination algebra value-numbering dead-code
function 0, locals 2
b0:
  v21: ref = param[0]
  v22: i32 = param[1]
  jump -> b1
b1:
  jump -> b2
b2:
  v14 = ref.eq v21, 0x0_ref
  trap_if.null_reference v14
  v15 = read.fixed_field.i32[8] v21
  v16 = i32.le_u v15, 3
  trap_if.array_out_of_bounds v16
  v17 = read.element.ref[16] v21, 3
  v18 = ref.eq v17, 0x0_ref
  trap_if.null_reference v18
  v19 = read.fixed_field.i32[8] v17
  v20 = i32.ge_u v22, v19
  trap_if.array_out_of_bounds v20
  write.element.i64[16] v17, v22, 7_i64
  v23 = i32.add v22, -1
  branch v23 -> b3, b4
b3:
  v24: i32 = phi b2 v23, b3 v25
  v11 = i32.ge_u v24, v19
  trap_if.array_out_of_bounds v11
  write.element.i64[16] v17, v24, 7_i64
  v25 = i32.add v24, -1
  branch v25 -> b3, b4
b4:
  return
;)
