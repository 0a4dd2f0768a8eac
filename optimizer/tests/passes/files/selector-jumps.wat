;; Go's jumps. The one that goes back keeps a patchpoint, with the selector as a constant.
;; run: selector-jumps profiling
;; run: all profiling
(import "host" "step" (func $step (result i32)))
(func (param $selector i32)
  (loop $dispatch
    (block (block (block (br_table 0 1 2 (local.get $selector)))
        (if (call $step) (then (local.set $selector (i32.const 2)) (br $dispatch))))
      (drop (call $step)))
    (if (call $step) (then (local.set $selector (i32.const 1)) (br $dispatch)))))

(; expected

;; selector-jumps profiling
function 1, locals 1
  variable $0: i32, slot 0
b0:
  $0 = param[0]
  jump -> b1
b1:
  jump -> b2
b2:
  patchpoint[0x2b, 0] $0
  switch[0, 1, 2] $0 -> b3, b9, b6
b3:
  v1: i32 = call[0]
  branch v1 -> b4, b5
b4:
  $0 = copy 2
  jump -> b6
b5:
  jump -> b9
b6:
  v4: i32 = call[0]
  branch v4 -> b7, b10
b7:
  $0 = copy 1
  jump -> b8
b8:
  patchpoint[0x2b, 0] $0
  jump -> b9
b9:
  v3: i32 = call[0]
  jump -> b6
b10:
  return

;; all profiling
function 1, locals 1
b0:
  v6: i32 = param[0]
  patchpoint[0x2b, 0] v6
  switch[0, 1, 2] v6 -> b1, b4, b2
b1:
  v1: i32 = call[0]
  branch v1 -> b2, b4
b2:
  v4: i32 = call[0]
  branch v4 -> b3, b5
b3:
  patchpoint[0x2b, 0] 1
  jump -> b4
b4:
  call[0]
  jump -> b2
b5:
  return
;)
