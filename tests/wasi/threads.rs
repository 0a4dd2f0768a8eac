//! `wasi::thread-spawn`, and WASI's calls on a shared memory.

use patchpoint::wasi::{self, I32Exit, WasiCtxBuilder, WasiP1Ctx, WasiThreads};
use patchpoint::{Instance, Linker, Module, Result, SharedMemory, Store, Trap};
use patchpoint_tests::Mode;
use tempfile::TempDir;

/// A thread runs the function of the table that its argument selects. `$open` gives the number of the file `file`, and `$transfer`
/// describes two buffers of `$length` bytes in all, from the second page on.
const PRELUDE: &str = r#"
    (import "wasi" "thread-spawn" (func $spawn (param i32) (result i32)))
    (import "wasi_snapshot_preview1" "path_open" (func $path_open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "fd_pread" (func $pread (param i32 i32 i32 i64 i32) (result i32)))
    (import "wasi_snapshot_preview1" "fd_pwrite" (func $pwrite (param i32 i32 i32 i64 i32) (result i32)))
    (import "wasi_snapshot_preview1" "fd_close" (func $close (param i32) (result i32)))
    (import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
    (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
    (import "host" "panic" (func $panic))
    (memory (export "memory") (import "env" "memory") 50 50 shared)
    (export "spawn" (func $spawn))
    (func (export "wasi_thread_start") (param i32 i32) (call_indirect (local.get 1)))
    (func $open (result i32)
      (i32.store (i32.const 100) (i32.const 0x656c6966))
      (drop (call $path_open (i32.const 3) (i32.const 0) (i32.const 100) (i32.const 4) (i32.const 1)
        (i64.const 66) (i64.const 0) (i32.const 0) (i32.const 104)))
      (i32.load (i32.const 104)))
    (func $transfer (param $length i32) (result i32 i32)
      (i32.store (i32.const 200) (i32.const 65536)) (i32.store (i32.const 204) (i32.const 3))
      (i32.store (i32.const 208) (i32.const 65539)) (i32.store (i32.const 212) (i32.sub (local.get $length) (i32.const 3)))
      (i32.const 200) (i32.const 2))
    (func $wait (export "wait") (drop (memory.atomic.wait32 (i32.const 0) (i32.const 0) (i64.const -1))))
    (func $spin (export "spin") (loop (br 0)))
    (func $sleep (export "sleep")
      (i32.store (i32.const 416) (i32.const 1)) (i64.store (i32.const 424) (i64.const -1))
      (drop (call $poll (i32.const 400) (i32.const 500) (i32.const 1) (i32.const 600))))"#;

struct Program {
    threads: WasiThreads<WasiP1Ctx>,
    store: Store<WasiP1Ctx>,
    instance: Instance,
    folder: TempDir,
}

impl Program {
    fn new(mode: &Mode, functions: &str) -> Self {
        let (engine, folder) = (mode.engine(), TempDir::new().unwrap());
        let (module, mut linker) =
            (Module::new(&engine, format!("{PRELUDE} {functions}")).unwrap(), Linker::new(&engine));
        wasi::add_to_linker(&mut linker, |context| context).unwrap();
        linker.func_wrap("host", "panic", || -> () { std::panic::resume_unwind(Box::new(7_u8)) }).unwrap();
        let mut store = Store::new(&engine, WasiCtxBuilder::new().preopened_dir(&folder, "/").unwrap().build_p1());
        let new_store = move |parent: &mut WasiP1Ctx| Ok(Store::new(&engine, parent.share()));
        let threads = WasiThreads::new(&linker, &mut store, &module, new_store).unwrap();
        Self { instance: threads.instantiate(&mut store).unwrap(), threads, store, folder }
    }

    fn call<R: patchpoint::WasmResults>(&mut self, name: &str) -> Result<R> {
        self.instance.get_typed_func(&self.store, name)?.call(&mut self.store, ())
    }

    fn spawn(&mut self, function: i32) -> i32 {
        self.instance.get_typed_func(&self.store, "spawn").unwrap().call(&mut self.store, function).unwrap()
    }

    fn memory(&self) -> SharedMemory {
        self.instance.get_shared_memory(&self.store, "memory").unwrap()
    }
}

#[test]
fn a_descriptor_that_one_thread_opens_or_closes_is_so_for_all() {
    let functions = r#"(table funcref (elem $opens $closes))
        (func $opens (drop (call $open)))
        (func $closes (drop (call $close (i32.const 4))))
        (func (export "write") (result i32) (call $write (i32.const 4) (call $transfer (i32.const 5)) (i32.const 300)))"#;
    for mode in Mode::tiers() {
        let mut program = Program::new(&mode, functions);
        program.memory().write(65536, b"hello").unwrap();
        let errors = [0, 1].map(|function| {
            assert_eq!(program.spawn(function), function + 1);
            program.threads.join();
            program.call::<u32>("write").unwrap()
        });
        assert_eq!(errors, [0, crate::guest::BADF], "{mode}");
        assert_eq!(std::fs::read(program.folder.path().join("file")).unwrap(), b"hello");
        program.threads.finish(Ok(())).unwrap();
    }
}

#[test]
fn a_transfer_of_several_parts_is_whole() {
    const LENGTH: usize = 2_500_000;
    let call = |name: &str, offset: &str| {
        format!(
            r#"(func (export "{name}") (result i32 i32)
                 (call ${name} (call $open) (call $transfer (i32.const {LENGTH})) {offset} (i32.const 300)) (i32.load (i32.const 300)))"#
        )
    };
    let functions = [
        call("write", ""),
        call("read", ""),
        call("pwrite", "(i64.const 7)"),
        call("pread", "(i64.const 9)"),
    ]
    .concat()
        + &format!(
            r#"(table 0 funcref) (func (export "random") (result i32) (call $random (i32.const 65536) (i32.const {LENGTH})))
            (func (export "outside") (result i32) (call $random (i32.const 65536) (i32.const -1)))"#
        );
    let mut program = Program::new(&Mode::default(), &functions);
    let (memory, file) = (program.memory(), program.folder.path().join("file"));
    let buffers =
        || Some(vec![0; LENGTH]).map(|mut bytes| memory.read(65536, &mut bytes).map(|()| bytes)).unwrap().unwrap();
    assert_eq!(program.call::<u32>("random").unwrap(), 0);
    let random = buffers();
    assert!(random.chunks(1000).all(|chunk| chunk.iter().any(|&byte| byte != 0)));
    assert!(program.call::<u32>("outside").unwrap_err().to_string().contains("out of bounds"));

    let mut count = |name| program.call::<(u32, u32)>(name).map(|(errno, count)| (errno, count as usize)).unwrap();
    assert_eq!([count("write"), count("pwrite")], [(0, LENGTH); 2]);
    let contents = std::fs::read(file).unwrap();
    assert!(contents == [&random[..7], &random].concat());
    assert_eq!(count("read"), (0, LENGTH));
    assert!(buffers() == contents[..LENGTH]);
    assert_eq!(count("pread"), (0, LENGTH - 2));
    assert!(buffers()[..LENGTH - 2] == contents[9..]);
}

#[test]
fn an_exit_or_a_trap_in_one_thread_ends_those_that_wait_spin_or_sleep() {
    let functions = "(table funcref (elem $wait $spin $sleep $exits $traps)) (func $exits (call $exit (i32.const 9))) (func $traps (unreachable))";
    for (mode, first) in
        Mode::tiers().into_iter().flat_map(|mode| ["wait", "spin", "sleep"].map(|first| (mode.clone(), first)))
    {
        for ending in [3, 4] {
            let mut program = Program::new(&mode, functions);
            assert_eq!([0, 1, 2, ending].map(|function| program.spawn(function)), [1, 2, 3, 4]);
            let outcome = program.call::<()>(first);
            assert_eq!(outcome.as_ref().unwrap_err().downcast_ref(), Some(&Trap::Interrupt), "{first}, {mode}");
            program.threads.join();
            let error = program.threads.finish(outcome).unwrap_err();
            let found = (error.downcast_ref::<I32Exit>().copied(), error.downcast_ref::<Trap>().copied());
            assert_eq!(
                found,
                if ending == 3 { (Some(I32Exit(9)), None) } else { (None, Some(Trap::UnreachableCodeReached)) }
            );
        }
    }
}

#[test]
fn the_end_of_the_first_thread_ends_the_others_and_their_number_is_limited() {
    let mut program = Program::new(&Mode::default(), "(table funcref (elem $wait $spin $sleep))");
    program.threads.max_threads(3);
    assert_eq!([0, 1, 2, 0].map(|function| program.spawn(function)), [1, 2, 3, -6]);
    // One that ends gives its place to another.
    while program.memory().atomic_notify(0, 1) == Ok(0) {
        std::thread::yield_now();
    }
    while program.spawn(0) < 0 {
        std::thread::yield_now();
    }
    assert_eq!(program.threads.finish(Ok(5)).unwrap(), 5);
    program.threads.join();
    assert_eq!(program.spawn(0), -6);
}

#[test]
fn the_panic_of_a_host_function_reaches_the_first_thread() {
    let mut program = Program::new(&Mode::default(), "(table funcref (elem $panic))");
    program.spawn(0);
    let outcome = program.call::<()>("wait");
    let finish = std::panic::AssertUnwindSafe(|| program.threads.finish(outcome));
    assert_eq!(std::panic::catch_unwind(finish).unwrap_err().downcast_ref(), Some(&7_u8));
}
