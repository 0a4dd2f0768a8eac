//! The HTTP requests that a component makes, to servers of the test's own.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener};

use patchpoint::wasi::WasiCtxBuilder;

use crate::relay::{Relay, both_ways, get, gives};

fn request(wasi: &mut Relay, headers: &str, authority: impl std::fmt::Display) -> u64 {
    let headers = get!(wasi, "fields-from-list([{headers}])");
    let request = get!(wasi, "outgoing-request-new({headers})");
    gives!(wasi, "outgoing-request-set-scheme({request}, some(HTTP))", "ok");
    gives!(wasi, r#"outgoing-request-set-authority({request}, some("{authority}"))"#, "ok");
    request
}

fn allowed(server: SocketAddr, is_async: bool) -> Relay {
    Relay::new(WasiCtxBuilder::new().allow_connect(server.to_string().parse().unwrap()), is_async)
}

#[test]
fn a_request_and_its_response_stream() {
    both_ways(|is_async| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, (tell, heard)) = (listener.local_addr().unwrap(), std::sync::mpsc::channel());
        let server = std::thread::spawn(move || {
            let mut peer = BufReader::new(listener.accept().unwrap().0);
            let lines = (&mut peer).lines().map(Result::unwrap).inspect(|line| tell.send(line.clone()).unwrap());
            let lines: Vec<_> = lines.take_while(|line| line != "0").collect();
            let answer =
                "HTTP/1.1 201 Created\r\ntransfer-encoding: chunked\r\nx-b: 2\r\n\r\n2\r\nok\r\n0\r\nx-t: 3\r\n\r\n";
            peer.get_mut().write_all(answer.as_bytes()).unwrap();
            (lines, peer)
        });
        let mut wasi = allowed(address, is_async);
        let request = request(&mut wasi, r#"("X-A", [49])"#, address);
        gives!(wasi, "outgoing-request-set-method({request}, post)", "ok");
        gives!(wasi, r#"outgoing-request-set-path-with-query({request}, some("/a?b"))"#, "ok");
        let (body, future) =
            (get!(wasi, "outgoing-request-body({request})"), get!(wasi, "outgoing-handler-handle({request}, none)"));
        let output = get!(wasi, "outgoing-body-write({body})");
        gives!(wasi, "future-incoming-response-get({future})", "none");
        gives!(wasi, "output-stream-blocking-write-and-flush({output}, [104, 105])", "ok");
        assert!(heard.iter().any(|line| line == "hi"));
        gives!(wasi, "outgoing-body-finish({body}, none)", "ok");

        wasi.wait("future-incoming-response", future);
        let response = get!(wasi, "future-incoming-response-get({future})");
        gives!(wasi, "future-incoming-response-get({future})", "some(err)");
        gives!(wasi, "incoming-response-status({response})", "201");
        let (headers, body) =
            (get!(wasi, "incoming-response-headers({response})"), get!(wasi, "incoming-response-consume({response})"));
        gives!(wasi, "fields-entries({headers})", r#"[("x-b", [50])]"#);
        gives!(wasi, r#"fields-delete({headers}, "x-b")"#, "err(immutable)");
        let input = get!(wasi, "incoming-body-stream({body})");
        assert_eq!(wasi.read_to_end(input), b"ok");
        let future = get!(wasi, "incoming-body-finish({body})");
        let trailers = get!(wasi, "future-trailers-get({future})");
        gives!(wasi, r#"fields-get({trailers}, "X-T")"#, "[[51]]");
        let sent = server.join().unwrap().0.join("|");
        assert_eq!(sent, format!("POST /a?b HTTP/1.1|x-a: 1|host: {address}|transfer-encoding: chunked||2|hi"));
    });
}

#[test]
fn a_request_goes_only_where_it_is_granted() {
    let [granted, other] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [granted, other] = [&granted, &other].map(|listener| listener.local_addr().unwrap());
    let cases = [
        (Relay::new(&mut WasiCtxBuilder::new(), false), granted.to_string(), "err(HTTP-request-denied)"),
        (
            Relay::new(WasiCtxBuilder::new().inherit_network().allow_http(false), false),
            granted.to_string(),
            "err(HTTP-request-denied)",
        ),
        (allowed(granted, false), other.to_string(), "err(HTTP-request-denied)"),
        (allowed(granted, false), format!("{granted}@{other}"), "err(HTTP-request-URI-invalid)"),
    ];
    for (mut wasi, authority, expected) in cases {
        let request = request(&mut wasi, "", authority);
        gives!(wasi, "outgoing-handler-handle({request}, none)", expected);
    }
}

#[test]
fn a_server_that_says_nothing_is_a_timeout() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut wasi = allowed(listener.local_addr().unwrap(), false);
    let (request, options) =
        (request(&mut wasi, "", listener.local_addr().unwrap()), get!(wasi, "request-options-new()"));
    gives!(wasi, "request-options-set-first-byte-timeout({options}, some(10000000))", "ok");
    let future = get!(wasi, "outgoing-handler-handle({request}, some({options}))");
    wasi.wait("future-incoming-response", future);
    gives!(wasi, "future-incoming-response-get({future})", "some(ok(err(connection-read-timeout)))");
}

#[test]
fn nothing_that_a_component_sets_can_change_a_messages_framing() {
    let mut wasi = Relay::new(&mut WasiCtxBuilder::new(), false);
    let fields = get!(wasi, "fields-new()");
    gives!(wasi, r#"fields-append({fields}, "a", [49, 13, 10, 98, 58])"#, "err(invalid-syntax)");
    gives!(wasi, r#"fields-set({fields}, "a: b", [[49]])"#, "err(invalid-syntax)");
    gives!(wasi, r#"fields-append({fields}, "Transfer-Encoding", [49])"#, "err(forbidden)");
    gives!(wasi, "fields-entries({fields})", "[]");

    let plain = request(&mut wasi, r#"("content-length", [50])"#, "localhost");
    gives!(wasi, r#"outgoing-request-set-path-with-query({plain}, some("/ HTTP/1.1\r\nx: y"))"#, "err");
    gives!(wasi, r#"outgoing-request-set-method({plain}, other("GET /"))"#, "err");
    gives!(wasi, r#"outgoing-request-set-authority({plain}, some("a\r\nb"))"#, "err");
    let body = get!(wasi, "outgoing-request-body({plain})");
    gives!(wasi, "outgoing-body-finish({body}, none)", "err(HTTP-request-body-size(some(0)))");

    let (long, twice) = (
        request(&mut wasi, r#"("content-length", [49])"#, "localhost"),
        r#"("content-length", [49]), ("content-length", [50])"#,
    );
    let body = get!(wasi, "outgoing-request-body({long})");
    let output = get!(wasi, "outgoing-body-write({body})");
    assert!(wasi.try_call(&format!("output-stream-write({output}, [1, 2])")).unwrap().starts_with("err(ok("));
    let twice = request(&mut wasi, twice, "localhost");
    gives!(wasi, "outgoing-request-body({twice})", "err");

    let value = format!("{:?}", [97; 10_000]);
    let error = (0..14)
        .try_for_each(|_| wasi.try_call(&format!(r#"fields-append({fields}, "a", {value})"#)).map(drop))
        .unwrap_err();
    assert!(error.to_string().contains("128 KiB"));
}
