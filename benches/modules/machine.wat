;; The shape of a language's interpreter: a loop around a `br_table`, with an indirect call for one opcode.
(module
  (memory 1)
  (data (i32.const 0) "\00\01\02\00\03\02\01\04\05")
  (table funcref (elem $even $odd))

  (func $even (param i32) (result i32) (i32.shr_u (local.get 0) (i32.const 1)))
  (func $odd (param i32) (result i32) (i32.add (i32.mul (local.get 0) (i32.const 3)) (i32.const 1)))

  (func (export "run") (param $turns i32) (result i32) (local $next i32) (local $value i32)
    (loop $dispatch
      (block $halt (block $repeat (block $call (block $rotate (block $multiply (block $add
        (i32.load8_u (local.get $next))
        (local.set $next (i32.add (local.get $next) (i32.const 1)))
        (br_table $add $multiply $rotate $call $repeat $halt))
        (local.set $value (i32.add (local.get $value) (local.get $turns)))
        (br $dispatch))
        (local.set $value (i32.mul (local.get $value) (i32.const 31)))
        (br $dispatch))
        (local.set $value (i32.rotl (local.get $value) (i32.const 7)))
        (br $dispatch))
        (local.set $value
          (call_indirect (param i32) (result i32) (local.get $value) (i32.and (local.get $value) (i32.const 1))))
        (br $dispatch))
        (if (local.tee $turns (i32.sub (local.get $turns) (i32.const 1))) (then (local.set $next (i32.const 0))))
        (br $dispatch)))
    (local.get $value)))
