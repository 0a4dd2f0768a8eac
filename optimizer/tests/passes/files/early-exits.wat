;; Each arm returns by itself, so no variable carries the result.
;; run: block-merging early-exits
;; run: all
(func (param $x i32) (result i32)
  (if (result i32) (local.get $x) (then (i32.const 7)) (else (i32.const 9))))

(; expected

;; block-merging early-exits
function 0, locals 1
  variable $0: i32, slot 0
  variable $2: i32, slot 1
b0:
  $0 = param[0]
  branch $0 -> b1, b2
b1:
  $2 = copy 7
  return $2
b2:
  $2 = copy 9
  return $2

;; all
function 0, locals 1
b0:
  v4: i32 = param[0]
  branch v4 -> b1, b2
b1:
  return 7
b2:
  return 9
;)
