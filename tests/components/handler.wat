;; A handler for wasi:http/proxy, which does what the first letter of the path says. Results are put at 16.
(import "wasi:http/types@0.2.12" "[constructor]fields" (func $fields (result i32)))
(import "wasi:http/types@0.2.12" "[method]fields.append" (func $append (param i32 i32 i32 i32 i32 i32)))
(import "wasi:http/types@0.2.12" "[method]incoming-request.path-with-query" (func $path (param i32 i32)))
(import "wasi:http/types@0.2.12" "[method]incoming-request.consume" (func $consume (param i32 i32)))
(import "wasi:http/types@0.2.12" "[method]incoming-body.stream" (func $input (param i32 i32)))
(import "wasi:http/types@0.2.12" "[constructor]outgoing-response" (func $response (param i32) (result i32)))
(import "wasi:http/types@0.2.12" "[method]outgoing-response.body" (func $body (param i32 i32)))
(import "wasi:http/types@0.2.12" "[static]response-outparam.set" (func $set (param i32 i32 i32 i32 i64 i32 i32 i32 i32)))
(import "wasi:http/types@0.2.12" "[method]outgoing-body.write" (func $output (param i32 i32)))
(import "wasi:http/types@0.2.12" "[static]outgoing-body.finish" (func $finish (param i32 i32 i32 i32)))
(import "wasi:http/types@0.2.12" "[constructor]outgoing-request" (func $request (param i32) (result i32)))
(import "wasi:http/types@0.2.12" "[method]outgoing-request.set-authority" (func $authority (param i32 i32 i32 i32) (result i32)))
(import "wasi:http/types@0.2.12" "[method]future-incoming-response.subscribe" (func $subscribe (param i32) (result i32)))
(import "wasi:http/types@0.2.12" "[method]future-incoming-response.get" (func $get (param i32 i32)))
(import "wasi:http/outgoing-handler@0.2.12" "handle" (func $send (param i32 i32 i32 i32)))
(import "wasi:io/streams@0.2.12" "[method]output-stream.blocking-write-and-flush" (func $write (param i32 i32 i32 i32)))
(import "wasi:io/streams@0.2.12" "[method]output-stream.blocking-splice" (func $splice (param i32 i32 i64 i32)))
(import "wasi:io/streams@0.2.12" "[resource-drop]output-stream" (func $close (param i32)))
(import "wasi:io/poll@0.2.12" "[method]pollable.block" (func $block (param i32)))
(import "wasi:clocks/monotonic-clock@0.2.12" "subscribe-duration" (func $timer (param i64) (result i32)))

(data (i32.const 100) "hello 0\n")
(data (i32.const 200) "x-notea\r\nset-cookie: b")

(func $result (result i32) (i32.load (i32.const 20)))
(func $crash unreachable)

;; The letter for how a request over TLS ended: `d` if it was denied, `k` for a response, or else `A` plus the error's case.
(func $fetch (param $authority i32) (param $length i32) (result i32) (local $it i32)
  (local.set $it (call $request (call $fields)))
  (drop (call $authority (local.get $it) (i32.const 1) (local.get $authority) (local.get $length)))
  (call $send (local.get $it) (i32.const 0) (i32.const 0) (i32.const 16))
  (if (i32.load8_u (i32.const 16)) (then (return (i32.const 0x64))))
  (call $block (call $subscribe (local.tee $it (i32.load (i32.const 24)))))
  (call $get (local.get $it) (i32.const 16))
  (select (i32.add (i32.load8_u (i32.const 40)) (i32.const 0x41)) (i32.const 0x6b) (i32.load8_u (i32.const 32))))

(func (export "wasi:http/incoming-handler@0.2.12#handle") (param $request i32) (param $out i32)
  (local $route i32) (local $headers i32) (local $it i32) (local $body i32) (local $output i32)
  (call $path (local.get $request) (i32.const 16))
  (local.set $route (i32.load8_u offset=1 (call $result)))
  ;; /g/AUTHORITY
  (if (i32.eq (local.get $route) (i32.const 0x67)) (then
    (i32.store8 (i32.const 100) (call $fetch (i32.add (call $result) (i32.const 3)) (i32.sub (i32.load (i32.const 24)) (i32.const 3))))))
  ;; /trap, /loop, /wait, /nothing and /memory never answer.
  (if (i32.eq (local.get $route) (i32.const 0x74)) (then (call $crash)))
  (loop $again (br_if $again (i32.eq (local.get $route) (i32.const 0x6c))))
  (if (i32.eq (local.get $route) (i32.const 0x77)) (then (call $block (call $timer (i64.const -1)))))
  (if (i32.eq (local.get $route) (i32.const 0x6e)) (then (return)))
  (if (i32.eq (local.get $route) (i32.const 0x6d)) (then
    (loop $again (br_if $again (i32.ge_s (memory.grow (i32.const 256)) (i32.const 0))))
    (call $crash)))

  (local.set $headers (call $fields))
  ;; /inject tries a value with a line break in it.
  (call $append (local.get $headers) (i32.const 200) (i32.const 6) (i32.const 206)
    (select (i32.const 16) (i32.const 1) (i32.eq (local.get $route) (i32.const 0x69))) (i32.const 16))
  (call $body (local.tee $it (call $response (local.get $headers))) (i32.const 16))
  (local.set $body (call $result))
  (call $set (local.get $out) (i32.const 0) (local.get $it) (i32.const 0) (i64.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0))
  (call $output (local.get $body) (i32.const 16))
  (local.set $output (call $result))
  ;; The count shows whether the memory is fresh.
  (i32.store8 (i32.const 106) (i32.add (i32.load8_u (i32.const 106)) (i32.const 1)))
  (call $write (local.get $output) (i32.const 100) (i32.const 8) (i32.const 16))

  ;; /echo copies the request's body. /broken does too, and then traps.
  (if (i32.or (i32.eq (local.get $route) (i32.const 0x65)) (i32.eq (local.get $route) (i32.const 0x62))) (then
    (call $consume (local.get $request) (i32.const 16))
    (call $input (call $result) (i32.const 16))
    (local.set $it (call $result))
    (loop $again
      (call $splice (local.get $output) (local.get $it) (i64.const -1) (i32.const 16))
      (br_if $again (i32.eqz (i32.load8_u (i32.const 16)))))
    (if (i32.eq (local.get $route) (i32.const 0x62)) (then (call $crash)))))
  ;; /flood writes until nobody reads.
  (if (i32.eq (local.get $route) (i32.const 0x66)) (then
    (loop $again
      (call $write (local.get $output) (i32.const 0) (i32.const 4096) (i32.const 16))
      (br_if $again (i32.eqz (i32.load8_u (i32.const 16)))))))
  (call $close (local.get $output))
  (call $finish (local.get $body) (i32.const 0) (i32.const 0) (i32.const 16)))
