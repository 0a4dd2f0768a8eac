//! `vm serve` with WASI 0.2.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, LazyLock};

use patchpoint_tests::{Mode, Vm};
use tokio_rustls::rustls;

use crate::server::{Server, body, command, read_until};
use crate::{ALLOCATOR, wit};

pub static HANDLER: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let world = wit::world("package test:handler; world handler { include wasi:http/proxy@0.2.12; }");
    wit::component(&world, &format!("(module {} {ALLOCATOR})", include_str!("handler.wat")))
});

#[test]
fn each_request_gets_a_fresh_instance_and_a_trap_harms_no_other() {
    for mode in Mode::tiers() {
        let server = Server::start(&HANDLER, command("").args(mode.flags()));
        let mut waiting = server.converse("/echo");
        for _ in 0..5 {
            let answer = server.get("/hello");
            assert!(answer.contains("x-note: a\r\n") && body(&answer) == "hello 1\n", "{answer}");
            assert_eq!([server.status("/trap?secret"), server.status("/nothing")], ["500"; 2]);
            // Its head is sent if its time slice ends before it traps.
            let broken = std::io::read_to_string(server.begin("/broken")).unwrap_or_default();
            assert!(broken.starts_with("HTTP/1.1 500") || !broken.ends_with("0\r\n\r\n") && !broken.contains("length"));
        }
        waiting.write_all(b"2\r\nab\r\n").unwrap();
        read_until(&mut waiting, "ab\r\n");
        drop(waiting);
        server.signal();
        let log = server.finish();
        assert!(
            log.contains("error: GET /trap: unreachable") && log.contains("- crash\n") && log.contains("no answer"),
            "{mode}: {log}"
        );
        assert!(!log.contains("secret"));
    }
}

#[test]
fn each_limit_has_its_status() {
    let server = Server::start(&HANDLER, command("-W timeout=0.3,max-store-size=100000000"));
    let computing = [(); 8].map(|()| server.begin("/loop"));
    assert_eq!([server.status("/wait"), server.status("/memory")], ["504", "500"]);
    assert!(computing.into_iter().all(|stream| std::io::read_to_string(stream).unwrap().starts_with("HTTP/1.1 504")));
    for headers in ["a: b\r\n".repeat(101), format!("a: {}\r\n", "b".repeat(70_000))] {
        read_until(&mut server.send(&format!("GET / HTTP/1.1\r\n{headers}\r\n")), "HTTP/1.1 431");
    }

    let server = Server::start(&HANDLER, command("--max-concurrent-requests 2 -W fuel=100000"));
    assert_eq!(server.status("/loop"), "500");
    let _both = [server.converse("/echo"), server.converse("/echo")];
    assert_eq!(server.status("/hello"), "503");
}

#[test]
fn requests_that_compute_let_others_run() {
    let server = Server::start(&HANDLER, command("-W timeout=1000"));
    let _endless = [(); 20].map(|()| server.begin("/loop"));
    assert_eq!(server.status("/hello"), "200");
}

#[test]
fn a_header_stays_one_and_a_broken_body_does_not_look_whole() {
    let server = Server::start(&HANDLER, command(""));
    assert!(!server.get("/inject").contains("cookie"));
    let mut stream = server.converse("/broken");
    stream.write_all(b"0\r\n\r\n").unwrap();
    assert_eq!(std::io::read_to_string(stream).unwrap_or_default(), "");
}

#[test]
fn sigterm_finishes_what_is_in_flight() {
    let server = Server::start(&HANDLER, command(""));
    let mut stream = server.converse("/echo");
    server.signal();
    while TcpStream::connect(server.address).is_ok() {}
    stream.write_all(b"4\r\nlast\r\n0\r\n\r\n").unwrap();
    assert_eq!(std::io::read_to_string(stream).unwrap(), "4\r\nlast\r\n0\r\n\r\n");
    assert_eq!(server.finish(), "");
}

#[cfg(target_os = "linux")]
#[test]
fn memory_stays_flat_with_traps_slow_readers_and_dropped_connections() {
    let server = Server::start(&HANDLER, command("-W timeout=1000"));
    let resident = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", server.process.id())).unwrap();
        status.split_once("VmRSS:").unwrap().1.split_whitespace().next().unwrap().parse::<usize>().unwrap()
    };
    let round = |_| {
        drop((server.begin("/wait"), server.begin("/loop"), server.converse("/echo")));
        assert_eq!([server.status("/trap"), server.status("/hello")], ["500", "200"]);
    };
    (0..100).for_each(round);
    let (before, _unread) = (resident(), server.begin("/flood"));
    (0..500).for_each(round);
    assert!(resident() < before + 12_000, "{before} KiB became {}", resident());
}

#[test]
#[allow(deprecated, reason = "the provider is the one that the product has")]
fn a_request_over_tls_needs_its_grant_and_a_certificate_that_is_trusted() {
    let (listener, identity) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
    let (address, trusted) = (listener.local_addr().unwrap(), tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&trusted, identity.cert.pem()).unwrap();
    let key = identity.signing_key.serialize_der().try_into().unwrap();
    let config = Arc::new(
        rustls::ServerConfig::builder()
            .with_no_client_auth()
            .with_single_cert(vec![identity.cert.der().clone()], key)
            .unwrap(),
    );
    std::thread::spawn(move || {
        for peer in listener.incoming() {
            let mut stream =
                rustls::StreamOwned::new(rustls::ServerConnection::new(config.clone()).unwrap(), peer.unwrap());
            let _ = stream.read(&mut [0; 1000]).and_then(|_| stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n"));
        }
    });
    let (granted, trusted) = (format!("-S connect={address}"), trusted.path().to_str().unwrap());
    // The fourteenth case is `TLS-certificate-error`.
    for (options, roots, letter) in
        [("", trusted, 'd'), (&granted, trusted, 'k'), ("-S http", trusted, 'k'), (&granted, "/dev/null", 'N')]
    {
        let answer =
            Server::start(&HANDLER, command(options).env("SSL_CERT_FILE", roots)).get(&format!("/g/{address}"));
        assert_eq!(body(&answer), format!("{letter}ello 1\n"), "{options}");
    }
}

#[test]
fn what_cannot_be_served_is_refused_at_once() {
    command("-").input("(module)").run().assert_fails(1, &["core module", "wasi:http/proxy"]);
    command("-").input("(component)").run().assert_fails(1, &["does not export wasi:http/incoming-handler"]);
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    Vm::new(["serve", "--addr", &address, "-"])
        .input(HANDLER.clone())
        .run()
        .assert_fails(1, &["cannot serve at", &address]);
    Vm::new(["-"]).input(HANDLER.clone()).run().assert_fails(1, &["vm serve"]);
}
