//! WASI 0.3, in commands.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, UdpSocket};

use patchpoint_tests::{Mode, Vm};
use tempfile::TempDir;
use wit_parser::WorldItem;
use wit_parser::abi::AbiVariant;

use crate::relay::core_types;
use crate::{ALLOCATOR, wit};

/// A folder with `command3.wat` as the component `program.wasm`.
fn project() -> TempDir {
    let world = wit::world(
        "package test:command; world command { include wasi:cli/command@0.3.2;
            export save: async func(path: string, %flags: u8) -> u8; export echo: async func(port: u16) -> u8;
            export meet: async func() -> u8; export bounce: async func(port: u16) -> u8; export find: async func(name: string) -> u8; }",
    );
    let folder = TempDir::new().unwrap();
    let component = wit::component(&world, &format!("(module {} {ALLOCATOR})", include_str!("command3.wat")));
    std::fs::write(folder.path().join("program.wasm"), component).map(|()| folder).unwrap()
}

fn vm(folder: &TempDir, line: &str) -> Vm {
    Vm::new(line.split_whitespace()).args(["program.wasm"]).current_dir(folder)
}

#[test]
fn every_function_is_there_with_the_type_that_its_wit_gives() {
    let world @ (resolve, id) = &wit::world(
        "package test:all; world all { include wasi:cli/imports@0.3.2; import wasi:http/client@0.3.2; export nothing: func(); }",
    );
    let mut imports = Vec::new();
    for (key, item) in &resolve.worlds[*id].imports {
        let WorldItem::Interface { id: interface, .. } = item else { continue };
        for function in resolve.interfaces[*interface].functions.values() {
            let (from, ty) =
                (resolve.name_world_key(key), resolve.wasm_signature(*id, AbiVariant::GuestImport, function));
            let [params, results] = [&ty.params, &ty.results].map(|types| core_types(types));
            imports
                .push(format!(r#"(import "{from}" "{}" (func (param {params}) (result {results})))"#, function.name));
        }
    }
    assert!(imports.len() > 120, "{}", imports.len());
    let component =
        wit::component(world, &format!(r#"(module {} {ALLOCATOR} (func (export "nothing")))"#, imports.concat()));
    Vm::new(["run", "--invoke", "nothing()", "-"]).input(component).run().assert_prints("");
}

#[test]
fn a_command_streams_in_every_tier_and_its_wait_ends_at_the_timeout() {
    let (folder, text) = (project(), "line\n".repeat(20_000));
    for mode in Mode::tiers() {
        vm(&folder, &format!("run {}", mode.flags().join(" "))).input(&*text).run().assert_prints(&text);
    }
    let (silent, _writer) = std::io::pipe().unwrap();
    let finished = vm(&folder, "run -W timeout=0.05").stdin(silent).run();
    assert!(finished.status != 0 && finished.stderr.contains("time"), "{finished:?}");
    vm(&folder, "run -S p3=n").run().assert_fails(1, &["unknown import", "@0.3."]);
    vm(&folder, "run -W component-model-async=n").run().assert_fails(1, &["switched off"]);
    let report = vm(&folder, "report --runs 2").input(&*text).run();
    assert!(report.status == 0 && report.stdout.contains("copy"), "{}", report.stderr);
}

#[test]
fn a_file_is_written_only_within_its_grant_and_its_flags() {
    let (folder, text) = (project(), "0123456789".repeat(30_000));
    let file = folder.path().join("log");
    std::fs::write(&file, "first ").unwrap();
    // The third case is `bad-descriptor`, and the 31st `not-permitted`.
    for (grant, call, status) in [
        (".", r#""log",2"#, "0"),
        (".", r#""log",1"#, "3"),
        (".", r#""../log",2"#, "31"),
        (".::.::ro", r#""log",2"#, "31"),
    ] {
        let input = if status == "0" { &*text } else { "more" };
        vm(&folder, &format!("run --dir {grant} --invoke save({call})"))
            .input(input)
            .run()
            .assert_prints(&format!("{status}\n"));
    }
    assert!(std::fs::read_to_string(file).unwrap() == format!("first {text}"));
}

#[test]
fn a_connection_needs_its_grant_and_carries_all_both_ways() {
    let (folder, listener) = (project(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (address, bytes) =
        (listener.local_addr().unwrap(), (0..4_000_000).map(|index| (index % 251) as u8).collect::<Vec<_>>());
    let call = format!("--invoke echo({})", address.port());
    vm(&folder, &format!("run {call}")).run().assert_prints("1\n");
    std::thread::scope(|scope| {
        scope.spawn(|| vm(&folder, &format!("run -S connect={address} {call}")).run().assert_prints("0\n"));
        let (mut reader, mut echoed, bytes) = (listener.accept().unwrap().0, Vec::new(), &bytes);
        let mut writer = reader.try_clone().unwrap();
        scope.spawn(move || writer.write_all(bytes).and_then(|()| writer.shutdown(Shutdown::Write)).unwrap());
        reader.read_to_end(&mut echoed).unwrap();
        assert!(echoed == *bytes);
    });
}

#[test]
fn listening_datagrams_and_names_each_need_their_grant() {
    let (folder, socket) = (project(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let (address, gives) = (socket.local_addr().unwrap(), |line: &str, status| {
        vm(&folder, &format!("run {line}")).run().assert_prints(status)
    });
    gives("-S connect=127.0.0.1 --invoke meet()", "1\n");
    gives("-S connect=127.0.0.1,listen=127.0.0.1 --invoke meet()", "0\n");
    gives(r#"--invoke find("127.0.0.1")"#, "0\n");
    gives(r#"--invoke find("localhost")"#, "1\n");
    gives(r#"--invoke find("")"#, "2\n");

    let call = format!("--invoke bounce({})", address.port());
    gives(&call, "1\n");
    std::thread::scope(|scope| {
        scope.spawn(|| gives(&format!("-S connect={address} {call}"), "0\n"));
        let mut buffer = [0; 9];
        socket.send_to(b"ball", socket.recv_from(&mut buffer).unwrap().1).unwrap();
        let length = socket.recv(&mut buffer).unwrap();
        assert_eq!(&buffer[..length], b"ball");
    });
}
