;; Nothing was counted here, so the branch and the select stay as the producer chose them. The `api` suite has profiles.
;; run: native ssa copy-propagation dead-code choices
(memory 1)
(func (param $p i32) (param $x i32) (result i32)
  (if (local.get $p) (then (local.set $x (i32.add (local.get $x) (i32.const 1)))))
  (select (local.get $x) (i32.const 5) (i32.load (local.get $p))))

(; expected

;; native ssa copy-propagation dead-code choices
function 0, locals 2
b0:
  v7: i32 = param[0]
  v8: i32 = param[1]
  jump -> b1
b1:
  branch v7 -> b2, b3
b2:
  v9 = i32.add v8, 1
  jump -> b4
b3:
  jump -> b4
b4:
  v10: i32 = phi b2 v9, b3 v8
  v5 = i32.load v7
  v6: i32 = select v10, 5, v5
  return v6
;)
