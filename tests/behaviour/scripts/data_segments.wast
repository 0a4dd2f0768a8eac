;; Sections in which every segment has a constant place, and those that just fail to.
(module (memory 1) (data (i32.const 1) "ab") (data (i32.const 300) "") (data (i32.const 2) "cd")
  (func (export "first") (result i32) (i32.load (i32.const 0))))
(assert_return (invoke "first") (i32.const 0x64636100))
(module (memory 1) (data (i32.const 1) "ab") (data (offset (i32.const 1) (i32.const 1) (i32.add)) "cd")
  (func (export "first") (result i32) (i32.load (i32.const 0))))
(assert_return (invoke "first") (i32.const 0x64636100))
(assert_trap (module (memory 1) (data (i32.const -1) "a")) "out of bounds memory access")
(assert_invalid (module (data (i32.const 0) "a")) "unknown memory")
(assert_invalid (module (memory i64 1) (data (i32.const 0) "a")) "type mismatch")
(assert_invalid (module (memory 1) (data (i32.const 0) "a") (data (offset (i32.const 0) (i32.const 0)) "a")) "type mismatch")
;; A byte follows the last segment, and a segment is longer than its section.
(assert_malformed (module binary "\00asm\01\00\00\00\05\03\01\00\01\0b\08\01\00\41\00\0b\01ab") "section size mismatch")
(assert_malformed (module binary "\00asm\01\00\00\00\05\03\01\00\01\0b\07\01\00\41\00\0b\02a\00\01\00") "unexpected end")
