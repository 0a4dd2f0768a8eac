//! Sockets, on loopback, and their grants.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};

use patchpoint::wasi::{Endpoint, WasiCtxBuilder};

use crate::relay::{Relay, both_ways, get, gives};

fn at(port: impl std::fmt::Display) -> String {
    format!("ipv4({{port: {port}, address: (127, 0, 0, 1)}})")
}

/// The network's handle is 1.
fn granted(builder: &mut WasiCtxBuilder, is_async: bool) -> Relay {
    let mut wasi = Relay::new(builder, is_async);
    gives!(wasi, "instance-network-instance-network()", "1");
    wasi
}

fn endpoint(text: impl ToString) -> Endpoint {
    text.to_string().parse().unwrap()
}

/// The socket and its two streams.
fn connect(wasi: &mut Relay, port: u16) -> [u64; 3] {
    let (socket, address) = (get!(wasi, "tcp-create-socket-create-tcp-socket(ipv4)"), at(port));
    gives!(wasi, "tcp-socket-start-connect({socket}, 1, {address})", "ok");
    wasi.wait("tcp-socket", socket);
    [vec![socket], wasi.numbers(&format!("tcp-socket-finish-connect({socket})"))].concat().try_into().unwrap()
}

#[test]
fn there_is_no_network_but_what_is_granted() {
    let mut wasi = granted(&mut WasiCtxBuilder::new(), false);
    let [tcp, udp] = ["tcp", "udp"].map(|kind| get!(wasi, "{kind}-create-socket-create-{kind}-socket(ipv4)"));
    let (any, listener) = (at(0), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = at(listener.local_addr().unwrap().port());
    gives!(wasi, "tcp-socket-start-connect({tcp}, 1, {address})", "err(access-denied)");
    gives!(wasi, "tcp-socket-start-bind({tcp}, 1, {any})", "err(access-denied)");
    gives!(wasi, "udp-socket-start-bind({udp}, 1, {any})", "err(access-denied)");
    gives!(wasi, r#"ip-name-lookup-resolve-addresses(1, "localhost")"#, "err(permanent-resolver-failure)");

    let [open, closed] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let (mut builder, port) = (WasiCtxBuilder::new(), closed.local_addr().unwrap().port());
    let mut wasi = granted(builder.allow_connect(endpoint(open.local_addr().unwrap())).allow_udp(false), false);
    let (socket, other, any) = (get!(wasi, "tcp-create-socket-create-tcp-socket(ipv4)"), at(port), at(0));
    gives!(wasi, "tcp-socket-start-connect({socket}, 1, {other})", "err(access-denied)");
    gives!(
        wasi,
        "tcp-socket-start-connect({socket}, 1, ipv4({{port: {port}, address: (0, 0, 0, 0)}}))",
        "err(invalid-argument)"
    );
    gives!(wasi, "tcp-socket-start-bind({socket}, 1, {other})", "err(access-denied)");
    gives!(wasi, "tcp-socket-start-bind({socket}, 1, {any})", "ok");
    gives!(wasi, "tcp-socket-start-listen({socket})", "err(concurrency-conflict)");
    gives!(wasi, "tcp-socket-finish-bind({socket})", "ok");
    gives!(wasi, "tcp-socket-start-listen({socket})", "err(access-denied)");
    gives!(wasi, "udp-create-socket-create-udp-socket(ipv4)", "err(access-denied)");
    connect(&mut wasi, open.local_addr().unwrap().port());

    for text in ["", "a b", "host:port", "host:65536", "http://host", "::1:80:", "*"] {
        assert!(text.parse::<Endpoint>().is_err(), "{text}");
    }
}

#[test]
fn a_granted_name_stands_for_the_addresses_that_it_is_found_to_have() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let mut wasi = granted(WasiCtxBuilder::new().allow_connect(endpoint(format!("LocalHost:{port}"))), false);
    let (socket, address) = (get!(wasi, "tcp-create-socket-create-tcp-socket(ipv4)"), at(port));
    gives!(wasi, "tcp-socket-start-connect({socket}, 1, {address})", "err(access-denied)");
    let lookup = get!(wasi, r#"ip-name-lookup-resolve-addresses(1, "localhost")"#);
    wasi.wait("resolve-address-stream", lookup);
    let found = std::iter::repeat_with(|| {
        wasi.try_call(&format!("resolve-address-stream-resolve-next-address({lookup})")).unwrap()
    });
    assert!(found.take_while(|next| next != "ok(none)").any(|next| next == "ok(some(ipv4((127, 0, 0, 1))))"));
    connect(&mut wasi, port);
}

#[test]
fn what_the_kernel_cannot_take_yet_is_sent_while_the_program_waits_for_the_answer() {
    both_ways(|is_async| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut wasi = granted(WasiCtxBuilder::new().allow_connect(endpoint("127.0.0.1")), is_async);
        let port = listener.local_addr().unwrap().port();
        let ([socket, input, output], mut written) = (connect(&mut wasi, port), 0);
        while let room @ 1.. = get!(wasi, "output-stream-check-write({output})") {
            gives!(wasi, "output-stream-write-zeroes({output}, {room})", "ok");
            written += room;
        }
        gives!(wasi, "tcp-socket-shutdown({socket}, send)", "ok");
        gives!(wasi, "input-stream-read({input}, 10)", "ok([])");
        std::thread::spawn(move || {
            let mut peer = listener.accept().unwrap().0;
            let count = peer.read_to_end(&mut Vec::new()).unwrap();
            write!(peer, "{count}").unwrap();
        });
        assert_eq!(wasi.read_to_end(input), written.to_string().as_bytes());
        gives!(wasi, "tcp-socket-remote-address({socket})", format!("ok({})", at(port)));
    });
}

#[test]
fn a_server_accepts_and_answers() {
    both_ways(|is_async| {
        let mut wasi = granted(WasiCtxBuilder::new().allow_listen(endpoint("127.0.0.1")), is_async);
        let (socket, any) = (get!(wasi, "tcp-create-socket-create-tcp-socket(ipv4)"), at(0));
        gives!(wasi, "tcp-socket-local-address({socket})", "err(invalid-state)");
        gives!(wasi, "tcp-socket-finish-listen({socket})", "err(not-in-progress)");
        gives!(wasi, "tcp-socket-set-hop-limit({socket}, 0)", "err(invalid-argument)");
        gives!(wasi, "tcp-socket-set-keep-alive-idle-time({socket}, 42000000000)", "ok");
        gives!(wasi, "tcp-socket-start-bind({socket}, 1, {any})", "ok");
        for step in ["finish-bind", "start-listen", "finish-listen"] {
            gives!(wasi, "tcp-socket-{step}({socket})", "ok");
        }
        gives!(wasi, "tcp-socket-accept({socket})", "err(would-block)");
        let mut client =
            TcpStream::connect(("127.0.0.1", get!(wasi, "tcp-socket-local-address({socket})") as u16)).unwrap();
        wasi.wait("tcp-socket", socket);
        let [accepted, input, output] = wasi.numbers(&format!("tcp-socket-accept({socket})")).try_into().unwrap();
        gives!(wasi, "tcp-socket-keep-alive-idle-time({accepted})", "ok(42000000000)");
        gives!(
            wasi,
            "tcp-socket-remote-address({accepted})",
            format!("ok({})", at(client.local_addr().unwrap().port()))
        );
        client.write_all(b"ping").unwrap();
        gives!(wasi, "output-stream-blocking-splice({output}, {input}, 100)", "ok(4)");
        drop(wasi);
        assert_eq!(std::io::read_to_string(client).unwrap(), "ping");
    });
}

#[test]
fn a_refused_connection_closes_its_socket() {
    // A port that is ours, where nothing listens.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let mut wasi = granted(WasiCtxBuilder::new().allow_connect(endpoint("127.0.0.1")), false);
    let (socket, address) =
        (get!(wasi, "tcp-create-socket-create-tcp-socket(ipv4)"), at(client.local_addr().unwrap().port()));
    gives!(wasi, "tcp-socket-start-connect({socket}, 1, {address})", "ok");
    wasi.wait("tcp-socket", socket);
    gives!(wasi, "tcp-socket-finish-connect({socket})", "err(connection-refused)");
    gives!(wasi, "tcp-socket-start-connect({socket}, 1, {address})", "err(invalid-state)");
}

#[test]
fn datagrams_pass_only_between_a_client_and_its_peer_or_a_listener_and_its_callers() {
    for is_listener in [false, true] {
        let ([friend, stranger], mut builder) =
            ([(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap()), WasiCtxBuilder::new());
        if is_listener {
            builder.allow_listen(endpoint("127.0.0.1"))
        } else {
            builder.allow_connect(endpoint(friend.local_addr().unwrap()))
        };
        let (mut wasi, [friendly, strange]) =
            (granted(&mut builder, is_listener), [&friend, &stranger].map(|it| at(it.local_addr().unwrap().port())));
        let (socket, any) = (get!(wasi, "udp-create-socket-create-udp-socket(ipv4)"), at(0));
        gives!(wasi, "udp-socket-start-bind({socket}, 1, {any})", "ok");
        gives!(wasi, "udp-socket-finish-bind({socket})", "ok");
        gives!(wasi, "udp-socket-stream({socket}, some({strange}))", "err(access-denied)");
        let [incoming, outgoing] = wasi.numbers(&format!("udp-socket-stream({socket}, none)")).try_into().unwrap();
        let own = ("127.0.0.1", get!(wasi, "udp-socket-local-address({socket})") as u16);
        for sender in [&stranger, &friend].into_iter().skip(is_listener.into()) {
            sender.send_to(&[5], own).unwrap();
        }
        let received = std::iter::repeat_with(|| {
            wasi.wait("incoming-datagram-stream", incoming);
            wasi.try_call(&format!("incoming-datagram-stream-receive({incoming}, 10)")).unwrap()
        });
        assert_eq!(
            { received }.find(|it| it != "ok([])").unwrap(),
            format!("ok([{{data: [5], remote-address: {friendly}}}])")
        );
        gives!(
            wasi,
            "outgoing-datagram-stream-send({outgoing}, [{{data: [6], remote-address: some({strange})}}])",
            "err(access-denied)"
        );
        gives!(
            wasi,
            "outgoing-datagram-stream-send({outgoing}, [{{data: [6], remote-address: some({friendly})}}])",
            "ok(1)"
        );
        let mut answer = [0; 2];
        assert_eq!((friend.recv(&mut answer).unwrap(), answer[0]), (1, 6));
    }
}
