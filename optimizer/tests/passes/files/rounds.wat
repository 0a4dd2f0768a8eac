;; A tangle of conditions on two known numbers, one of them passed through memory, becomes straight code.
;; run: all
(import "host" "print" (func $print (param i32)))
(memory 1)
(func (local $a i32) (local $b i32) (local $both i32)
  (i32.store (i32.const 0) (i32.const 3))
  (local.set $a (i32.load (i32.const 0)))
  (local.set $b (i32.const 4))
  (local.set $both (if (result i32) (i32.lt_s (local.get $a) (local.get $b))
    (then (if (result i32) (i32.eqz (local.get $a)) (then (i32.const 0)) (else (i32.add (local.get $a) (local.get $b)))))
    (else (i32.const 0))))
  (if (i32.gt_s (local.get $both) (i32.const 6)) (then (call $print (local.get $both))) (else (call $print (i32.const -1)))))

(; expected

;; all
function 1, locals 3
b0:
  i32.store 0, 3
  call[0] 7
  return
;)
