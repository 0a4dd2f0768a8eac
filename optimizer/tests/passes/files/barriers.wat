;; Only the first write to the old object needs a barrier.
;; run: native ssa copy-propagation dead-code barriers
(module
  (type $pair (struct (field (mut anyref)) (field (mut anyref))))
  (func (param $old (ref $pair)) (local $new (ref $pair))
    (local.set $new (struct.new $pair (local.get $old) (ref.null any)))
    (struct.set $pair 0 (local.get $old) (local.get $new))
    (struct.set $pair 1 (local.get $old) (local.get $new))))

(; expected

;; native ssa copy-propagation dead-code barriers
function 0, locals 2
b0:
  v6: ref = param[0]
  jump -> b1
b1:
  v2 = allocate[0, 24]
  write.field.ref[8] v2, v6
  write.field.ref[16] v2, 0x0_ref
  v4 = ref.eq v6, 0x0_ref
  trap_if.null_reference v4
  write.field.ref[8] v6, v2
  barrier.field.ref[8] v6
  v5 = ref.eq v6, 0x0_ref
  trap_if.null_reference v5
  write.field.ref[16] v6, v2
  return
;)
