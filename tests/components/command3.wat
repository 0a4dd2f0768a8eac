;; A command for WASI 0.3, which copies its input through its own memory. Its other exports join two of the host's streams, and give
;; 0, or one more than the case of their error. Results are put at 16.
(import "wasi:cli/stdin@0.3.2" "read-via-stream" (func $stdin (param i32)))
(import "wasi:cli/stdin@0.3.2" "[stream-read-0]read-via-stream" (func $read (param i32 i32 i32) (result i32)))
(import "wasi:cli/stdout@0.3.2" "write-via-stream" (func $stdout (param i32) (result i32)))
(import "wasi:cli/stdout@0.3.2" "[stream-new-0]write-via-stream" (func $stream (result i64)))
(import "wasi:cli/stdout@0.3.2" "[stream-write-0]write-via-stream" (func $write (param i32 i32 i32) (result i32)))
(import "wasi:filesystem/preopens@0.3.2" "get-directories" (func $directories (param i32)))
(import "wasi:filesystem/types@0.3.2" "[method]descriptor.open-at" (func $open (param i32 i32 i32 i32 i32 i32 i32)))
(import "wasi:filesystem/types@0.3.2" "[method]descriptor.append-via-stream" (func $append (param i32 i32) (result i32)))
(import "wasi:filesystem/types@0.3.2" "[future-read-1][method]descriptor.append-via-stream" (func $appended (param i32 i32) (result i32)))
(import "wasi:sockets/types@0.3.2" "[static]tcp-socket.create" (func $socket (param i32 i32)))
(import "wasi:sockets/types@0.3.2" "[method]tcp-socket.connect" (func $connect (param i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32)))
(import "wasi:sockets/types@0.3.2" "[method]tcp-socket.receive" (func $receive (param i32 i32)))
(import "wasi:sockets/types@0.3.2" "[method]tcp-socket.send" (func $send (param i32 i32) (result i32)))
(import "wasi:sockets/types@0.3.2" "[future-read-1][method]tcp-socket.send" (func $sent (param i32 i32) (result i32)))

(func $result (result i32) (i32.load (i32.const 20)))
(func $status (result i32) (i32.mul (i32.load8_u (i32.const 16)) (i32.add (i32.load8_u (i32.const 20)) (i32.const 1))))

(func $copy (export "wasi:cli/run@0.3.2#run") (result i32) (local $output i64) (local $read i32)
  (call $stdin (i32.const 16))
  (drop (call $stdout (i32.wrap_i64 (local.tee $output (call $stream)))))
  (loop $again
    (local.set $read (call $read (i32.load (i32.const 16)) (i32.const 1024) (i32.const 100)))
    (drop (call $write (i32.wrap_i64 (i64.shr_u (local.get $output) (i64.const 32))) (i32.const 1024) (i32.shr_u (local.get $read) (i32.const 4))))
    (br_if $again (i32.eqz (i32.and (local.get $read) (i32.const 1)))))
  (i32.const 0))

;; Appends the input to a file, which it opens with these flags.
(func (export "save") (param $path i32) (param $length i32) (param $flags i32) (result i32) (local $file i32)
  (call $directories (i32.const 16))
  (call $open (i32.load (i32.load (i32.const 16))) (i32.const 0) (local.get $path) (local.get $length) (i32.const 0) (local.get $flags) (i32.const 16))
  (if (call $status) (then (return (call $status))))
  (local.set $file (call $result))
  (call $stdin (i32.const 16))
  (drop (call $appended (call $append (local.get $file) (i32.load (i32.const 16))) (i32.const 16)))
  (call $status))

;; Connects to a port on loopback, and sends back all that comes.
(func (export "echo") (param $port i32) (result i32) (local $socket i32)
  (call $socket (i32.const 0) (i32.const 16))
  (call $connect (local.tee $socket (call $result)) (i32.const 0) (local.get $port) (i32.const 127) (i32.const 0) (i32.const 0) (i32.const 1)
    (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 16))
  (if (call $status) (then (return (call $status))))
  (call $receive (local.get $socket) (i32.const 16))
  (drop (call $sent (call $send (local.get $socket) (i32.load (i32.const 16))) (i32.const 16)))
  (call $status))
