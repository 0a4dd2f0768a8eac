;; One function with a free variable, a fixed one, and one that a handler reads.
(module
  (tag $odd)

  (func $check (param $n i32)
    (if (i32.and (local.get $n) (i32.const 1)) (then (throw $odd)))
    (loop $never (br_if $never (i32.const 0))))

  (func $kinds (export "kinds") (param $n i32) (result i32) (local $sum i32) (local $stage i32)
    (loop $again
      (local.set $sum (i32.add (local.get $sum) (local.get $n)))
      (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
    (block $caught
      (try_table (catch_all $caught)
        (local.set $stage (i32.const 1))
        (call $check (local.get $sum))
        (local.set $stage (i32.const 2))
        (call $check (i32.shr_u (local.get $sum) (i32.const 1)))))
    (i32.add (local.get $sum) (local.get $stage)))

  (func $"<script>\1b[31m" (export "odd_name") (result i32) (i32.const 1)))
