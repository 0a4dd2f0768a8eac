;; A component with one interface. Try: vm run --invoke 'greet("you", [1, 2])' greeter.wat
(component
  (core module $code
    (memory (export "memory") 1)
    (global $free (mut i32) (i32.const 16))

    ;; The caller puts the string and the list where this says.
    (func (export "realloc") (param i32 i32 i32) (param $size i32) (result i32)
      (global.get $free)
      (global.set $free (i32.and (i32.add (i32.add (global.get $free) (local.get $size)) (i32.const 7)) (i32.const -8))))

    ;; Gives the address of the name and the sum.
    (func (export "greet") (param $name i32) (param $length i32) (param $next i32) (param $left i32) (result i32) (local $sum i32)
      (loop $again
        (if (local.get $left) (then
          (local.set $sum (i32.add (local.get $sum) (i32.load (local.get $next))))
          (local.set $next (i32.add (local.get $next) (i32.const 4)))
          (local.set $left (i32.sub (local.get $left) (i32.const 1)))
          (br $again))))
      (i32.store (i32.const 0) (local.get $name))
      (i32.store (i32.const 4) (local.get $length))
      (i32.store (i32.const 8) (local.get $sum))
      (i32.const 0))

    ;; Runs once the caller has read the result.
    (func (export "free") (param i32) (global.set $free (i32.const 16))))

  (core instance $code (instantiate $code))
  (func $greet (param "name" string) (param "numbers" (list u32)) (result (tuple string u32))
    (canon lift (core func $code "greet")
      (memory (core memory $code "memory")) (realloc (core func $code "realloc")) (post-return (core func $code "free"))))
  (instance $greeting (export "greet" (func $greet)))
  (export "example:greeter/greeting@1.0.0" (instance $greeting)))
