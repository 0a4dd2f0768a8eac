;; A handler for wasi:http/service, which does what the first letter of the path says. Results are put at 16.
(import "wasi:http/types@0.3.2" "[constructor]fields" (func $fields (result i32)))
(import "wasi:http/types@0.3.2" "[method]request.get-path-with-query" (func $path (param i32 i32)))
(import "wasi:http/types@0.3.2" "[method]request.set-authority" (func $authority (param i32 i32 i32 i32) (result i32)))
(import "wasi:http/types@0.3.2" "[static]request.consume-body" (func $consume (param i32 i32 i32)))
(import "wasi:http/types@0.3.2" "[future-new-0][static]request.consume-body" (func $verdict (result i64)))
(import "wasi:http/types@0.3.2" "[static]response.new" (func $response (param i32 i32 i32 i32 i32)))
(import "wasi:http/types@0.3.2" "[stream-new-0][static]response.new" (func $stream (result i64)))
(import "wasi:http/types@0.3.2" "[stream-write-0][static]response.new" (func $write (param i32 i32 i32) (result i32)))
(import "wasi:http/types@0.3.2" "[stream-drop-writable-0][static]response.new" (func $close (param i32)))
(import "wasi:http/types@0.3.2" "[future-new-1][static]response.new" (func $trailers (result i64)))
(import "wasi:http/types@0.3.2" "[future-write-1][static]response.new" (func $resolve (param i32 i32) (result i32)))
(import "wasi:http/client@0.3.2" "send" (func $send (param i32 i32)))
(import "wasi:clocks/monotonic-clock@0.3.2" "[async-lower]wait-for" (func $timer (param i64) (result i32)))
(import "[export]wasi:http/handler@0.3.2" "[task-return]handle" (func $return (param i32 i32 i32 i64 i32 i32 i32 i32)))
(import "$root" "[waitable-set-new]" (func $set (result i32)))
(import "$root" "[waitable-join]" (func $join (param i32 i32)))
(import "$root" "[subtask-drop]" (func $drop-subtask (param i32)))
(import "$root" "[context-get-0]" (func $context (result i32)))
(import "$root" "[context-set-0]" (func $remember (param i32)))

(data (i32.const 100) "hello 0\n")
(global $requests (mut i32) (i32.const 0))

(func $writable (param i64) (result i32) (i32.wrap_i64 (i64.shr_u (local.get 0) (i64.const 32))))
(func $crash unreachable)

(func $answer (param $is_error i32) (param $value i32)
  (call $return (local.get $is_error) (local.get $value) (i32.const 0) (i64.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0)))
(func $respond (param $body i32) (param $trailers i32)
  (call $response (call $fields) (i32.const 1) (local.get $body) (local.get $trailers) (i32.const 16))
  (call $answer (i32.const 0) (i32.load (i32.const 16))))

;; Its body has the last digit of the number of requests that the instance has had. Its trailers come first.
(func $hello (param $crashes i32) (result i32) (local $body i64) (local $trailers i64)
  (call $respond (i32.wrap_i64 (local.tee $body (call $stream))) (i32.wrap_i64 (local.tee $trailers (call $trailers))))
  (drop (call $resolve (call $writable (local.get $trailers)) (i32.const 256)))
  (i32.store8 (i32.const 106) (i32.add (i32.rem_u (global.get $requests) (i32.const 10)) (i32.const 0x30)))
  (drop (call $write (call $writable (local.get $body)) (i32.const 100) (i32.const 8)))
  (if (local.get $crashes) (then (call $crash)))
  (call $close (call $writable (local.get $body)))
  (i32.const 0))

;; Gives the code that waits, or that yields if the time is over already.
(func $sleep (param $time i64) (result i32) (local $subtask i32)
  (if (i32.eqz (local.tee $subtask (i32.shr_u (call $timer (local.get $time)) (i32.const 4)))) (then (return (i32.const 1))))
  (call $join (local.get $subtask) (call $context))
  (i32.or (i32.const 2) (i32.shl (call $context) (i32.const 4))))
(func $gather (export "[callback][async-lift]wasi:http/handler@0.3.2#handle") (param $event i32) (param $subtask i32) (param i32) (result i32)
  (if (local.get $event) (then (call $drop-subtask (local.get $subtask))))
  (if (result i32) (i32.lt_u (global.get $requests) (i32.const 1000)) (then (call $sleep (i64.const 100_000_000))) (else (call $hello (i32.const 0)))))

(func (export "[async-lift]wasi:http/handler@0.3.2#handle") (param $request i32) (result i32) (local $route i32)
  (global.set $requests (i32.add (global.get $requests) (i32.const 1)))
  (call $remember (call $set))
  (call $path (local.get $request) (i32.const 16))
  (local.set $route (i32.load8_u offset=1 (i32.load (i32.const 20))))
  ;; /trap, /loop and /wait never answer, and /gather only once the instance has had a thousand requests.
  (if (i32.eq (local.get $route) (i32.const 0x74)) (then (call $crash)))
  (loop $again (br_if $again (i32.eq (local.get $route) (i32.const 0x6c))))
  (if (i32.eq (local.get $route) (i32.const 0x77)) (then (return (call $sleep (i64.const -1)))))
  (if (i32.eq (local.get $route) (i32.const 0x67)) (then (return (call $gather (i32.const 0) (i32.const 0) (i32.const 0)))))
  ;; /echo answers with the request's own stream.
  (if (i32.eq (local.get $route) (i32.const 0x65)) (then
    (call $consume (local.get $request) (i32.wrap_i64 (call $verdict)) (i32.const 16))
    (call $respond (i32.load (i32.const 16)) (i32.load (i32.const 20)))
    (return (i32.const 0))))
  ;; /f/AUTHORITY sends the request on, and gives what came of that.
  (if (i32.eq (local.get $route) (i32.const 0x66)) (then
    (drop (call $authority (local.get $request) (i32.const 1) (i32.add (i32.load (i32.const 20)) (i32.const 3)) (i32.sub (i32.load (i32.const 24)) (i32.const 3))))
    (call $send (local.get $request) (i32.const 16))
    (call $answer (i32.load8_u (i32.const 16)) (i32.load8_u (i32.const 24)))
    (return (i32.const 0))))
  ;; /broken traps before its body has ended.
  (call $hello (i32.eq (local.get $route) (i32.const 0x62))))
