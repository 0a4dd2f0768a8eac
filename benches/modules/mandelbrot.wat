;; Floating point in nested loops: the iterations spent on a square picture of the Mandelbrot set.
(module
  (func (export "run") (param $side i32) (result i32)
    (local $pixel i32) (local $left i32) (local $total i32)
    (local $scale f64) (local $real f64) (local $imaginary f64) (local $x f64) (local $y f64) (local $xx f64)
    (local $yy f64)
    (local.set $scale (f64.div (f64.const 3) (f64.convert_i32_u (local.get $side))))
    (loop $pixels
      (f64.mul (f64.convert_i32_u (i32.rem_u (local.get $pixel) (local.get $side))) (local.get $scale))
      (local.set $x (local.tee $real (f64.sub (f64.const 2))))
      (f64.mul (f64.convert_i32_u (i32.div_u (local.get $pixel) (local.get $side))) (local.get $scale))
      (local.set $y (local.tee $imaginary (f64.sub (f64.const 1.5))))
      (local.set $left (i32.const 100))
      (block $escaped
        (loop $iterations
          (local.set $xx (f64.mul (local.get $x) (local.get $x)))
          (local.set $yy (f64.mul (local.get $y) (local.get $y)))
          (br_if $escaped (f64.gt (f64.add (local.get $xx) (local.get $yy)) (f64.const 4)))
          (local.set $y
            (f64.add (f64.mul (f64.add (local.get $x) (local.get $x)) (local.get $y)) (local.get $imaginary)))
          (local.set $x (f64.add (f64.sub (local.get $xx) (local.get $yy)) (local.get $real)))
          (local.set $total (i32.add (local.get $total) (i32.const 1)))
          (br_if $iterations (local.tee $left (i32.sub (local.get $left) (i32.const 1))))))
      (local.set $pixel (i32.add (local.get $pixel) (i32.const 1)))
      (br_if $pixels (i32.lt_u (local.get $pixel) (i32.mul (local.get $side) (local.get $side)))))
    (local.get $total)))
