//! `vm serve` with WASI 0.3.

use std::io::Write;
use std::net::TcpListener;
use std::sync::LazyLock;

use patchpoint_tests::Mode;

use crate::server::{Server, body, command, read_until};
use crate::serving::HANDLER;
use crate::{ALLOCATOR, wit};

static SERVICE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let world = wit::world("package test:service; world service { include wasi:http/service@0.3.2; }");
    wit::component(&world, &format!("(module {} {ALLOCATOR})", include_str!("service.wat")))
});

fn start(options: &str) -> Server {
    Server::start(&SERVICE, command(options))
}

fn post(path: &str) -> String {
    format!("POST {path} HTTP/1.1\r\nhost: test\r\nconnection: close\r\ntransfer-encoding: chunked\r\n\r\n2\r\nab\r\n")
}

#[test]
fn by_default_each_request_gets_a_fresh_instance_and_a_trap_harms_no_other() {
    for mode in Mode::tiers() {
        let server = start(&mode.flags().join(" "));
        let mut echo = server.send(&post("/echo"));
        read_until(&mut echo, "\r\nab\r\n");
        for _ in 0..3 {
            assert_eq!([body(&server.get("/hello")), server.status("/trap")], ["hello 1\n", "500"], "{mode}");
            let broken = std::io::read_to_string(server.begin("/broken")).unwrap_or_default();
            assert!(
                broken.starts_with("HTTP/1.1 500") || !broken.ends_with("0\r\n\r\n") && !broken.contains("length"),
                "{broken}"
            );
        }
        server.signal();
        echo.write_all(b"2\r\ncd\r\n0\r\n\r\n").unwrap();
        assert_eq!(std::io::read_to_string(echo).unwrap(), "2\r\ncd\r\n0\r\n\r\n");
        let log = server.finish();
        assert!(log.contains("error: GET /trap: unreachable") && log.contains("- crash\n"), "{mode}: {log}");
    }
}

#[test]
fn one_instance_serves_a_thousand_slow_requests_at_once_on_one_thread() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both get a whole record.
    unsafe {
        libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
        libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: limit.rlim_max, ..limit });
    }
    let server = Server::start(
        &SERVICE,
        command("--max-instance-concurrent-reuse-count 1000 --idle-instance-timeout 1h")
            .env("TOKIO_WORKER_THREADS", "1"),
    );
    // None is answered until the instance has them all.
    for stream in [(); 1000].map(|()| server.begin("/gather")) {
        assert_eq!(body(&std::io::read_to_string(stream).unwrap()), "hello 0\n");
    }
}

#[test]
fn an_instance_is_reused_up_to_its_count_and_never_after_a_failure() {
    let server =
        start("--max-instance-reuse-count 3 --max-instance-concurrent-reuse-count 3 --idle-instance-timeout 1h");
    let count = || body(&server.get("/hello")).remove(6);
    assert_eq!([(); 4].map(|()| count()), ['1', '2', '3', '1']);
    assert_eq!((server.status("/trap"), count()), ("500".into(), '1'));

    for options in ["", "--max-instance-reuse-count 9"] {
        let server = start(&format!("-W timeout=0.2 {options}"));
        assert_eq!([server.status("/wait"), server.status("/loop")], ["504"; 2], "{options}");
    }
    command("--max-instance-reuse-count 2 -")
        .input(HANDLER.clone())
        .run()
        .assert_fails(1, &["wasi:http/handler@0.3", "reused"]);
}

#[test]
fn a_request_is_sent_on_as_it_comes_and_only_where_that_is_granted() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let (denied, path) = (start(""), format!("/f/{address}"));
    assert_eq!(denied.status(&path), "500");
    denied.signal();
    assert!(denied.finish().contains("HttpRequestDenied"));

    let server = start(&format!("-S connect={address}"));
    let (mut client, mut origin) = (server.send(&post(&path)), listener.accept().unwrap().0);
    read_until(&mut origin, "\r\nab\r\n");
    client.write_all(b"0\r\n\r\n").unwrap();
    read_until(&mut origin, "0\r\n\r\n");
    origin.write_all(b"HTTP/1.1 201 Created\r\ncontent-length: 4\r\n\r\nmade").unwrap();
    let answer = std::io::read_to_string(client).unwrap();
    assert_eq!((&answer[9..12], &*body(&answer)), ("201", "made"));
}
