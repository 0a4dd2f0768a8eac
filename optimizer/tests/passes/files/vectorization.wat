;; The producer has unrolled this sum twice. It is rolled up, and then reads eight elements at a step.
;; run: native ssa copy-propagation algebra dead-code block-merging vectorization
(memory 1)
(func (result i32) (local $p i32) (local $sum i32)
  (local.set $p (i32.const 1024))
  (loop $again
    (local.set $sum (i32.add (i32.add (local.get $sum) (i32.load offset=4 (local.get $p))) (i32.load (local.get $p))))
    (br_if $again (local.tee $p (i32.sub (local.get $p) (i32.const 8)))))
  (local.get $sum))

(; expected

;; native ssa copy-propagation algebra dead-code block-merging vectorization
function 0, locals 2
b0:
  jump -> b1
b1:
  v33: i64 = wide.memory_length
  v34 = i64.ge_u v33, 1032_i64
  branch v34 -> b4, b2
b2:
  jump -> b3
b3:
  v13: i32 = phi b2 1024, b3 v16
  v14: i32 = phi b2 0, b3 v15
  v3 = i32.load[4] v13
  v4 = i32.add v14, v3
  v5 = i32.load v13
  v15 = i32.add v4, v5
  v16 = i32.add v13, -8
  branch v16 -> b3, b7
b4:
  v36: v256 = wide.v128_join 0x0_half, 0x0_half
  v65 = v128.join 0xf0e0d0c0b0a0908_half, 0x706050403020100_half
  v70 = v128.join 0x302010007060504_half, 0xb0a09080f0e0d0c_half
  jump -> b5
b5:
  v38: i64 = phi b4 0_i64, b5 v53
  v39: i64 = phi b4 1028_i64, b5 v55
  v40: v256 = phi b4 v36, b5 v45
  v41: v256 = phi b4 v36, b5 v47
  v42: v256 = phi b4 v36, b5 v49
  v43: v256 = phi b4 v36, b5 v51
  v44: v256 = wide.load[32, -28] v39
  v45: v256 = wide.i32x4_add v40, v44
  v46: v256 = wide.load[32, -60] v39
  v47: v256 = wide.i32x4_add v41, v46
  v48: v256 = wide.load[32, -92] v39
  v49: v256 = wide.i32x4_add v42, v48
  v50: v256 = wide.load[32, -124] v39
  v51: v256 = wide.i32x4_add v43, v50
  v53 = i64.add v38, 16_i64
  v55 = i64.add v39, -128_i64
  v56 = i64.ne v53, 128_i64
  branch v56 -> b5, b6
b6:
  v57: v256 = wide.i32x4_add v45, v47
  v58: v256 = wide.i32x4_add v57, v49
  v59: v256 = wide.i32x4_add v58, v51
  v60: v128 = wide.low v59
  v61: v128 = wide.high v59
  v62 = i32x4.add v60, v61
  v66 = i8x16.shuffle v62, v62, v65
  v67 = i32x4.add v62, v66
  v71 = i8x16.shuffle v67, v67, v70
  v72 = i32x4.add v67, v71
  v73 = i32x4.extract_lane v72
  wide.end
  jump -> b7
b7:
  v78: i32 = phi b3 v15, b6 v73
  jump -> b8
b8:
  return v78
;)
