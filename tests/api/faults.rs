//! A fault that is not the program's goes where it would have gone without us. Each case has a process of its own.

use std::ffi::{c_int, c_void};
use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use patchpoint::{Caller, Extern, Func, Store, Trap};
use patchpoint_tests::Mode;

use crate::{instantiate, own_process, run_in_own_process};

const PROGRAM: &str = r#"(module (import "" "" (func $host)) (memory (export "memory") 1)
    (func (export "host") (call $host))
    (func (export "load") (drop (i32.load (i32.const 65536))))
    (func (export "divide") (drop (i32.div_u (i32.const 1) (i32.load (i32.const 0)))))
    (func (export "unreachable") (unreachable)))"#;

/// Runs `fault` as a host function, called from the highest tier, between two rounds of the program's own traps. It gets the
/// address just past the memory.
fn run_around(fault: impl Fn(*mut u8) + Send + Sync + 'static) {
    // SAFETY: it reads only the limit that it is given.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
    let mut store = Store::new(&Mode::only(Mode::top_tier()).engine(), ());
    let host = Func::wrap(&mut store, move |mut caller: Caller<'_, ()>| {
        let memory = caller.get_export("memory").and_then(Extern::into_memory).unwrap();
        fault(memory.data_mut(&mut caller).as_mut_ptr_range().end);
    });
    let instance = instantiate(&mut store, PROGRAM, &[host.into()]);
    for name in ["load", "divide", "unreachable", "host", "load", "divide", "unreachable"] {
        let outcome = instance.get_typed_func::<(), ()>(&store, name).unwrap().call(&mut store, ());
        assert_eq!(outcome.is_err_and(|error| error.is::<Trap>()), name != "host");
        print!("{name} ");
        std::io::Write::flush(&mut std::io::stdout()).unwrap();
    }
}

/// The exit status of a case's process, or 128 plus its signal. The program's own traps must have come to no handler.
fn status_of(case: &str) -> i32 {
    let output = run_in_own_process(case);
    assert!(String::from_utf8_lossy(&output.stdout).contains("load divide unreachable "), "{output:?}");
    output.status.code().unwrap_or_else(|| 128 + output.status.signal().unwrap())
}

/// A page that cannot be touched.
fn closed_page() -> usize {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: a new mapping disturbs nothing.
    unsafe { libc::mmap(std::ptr::null_mut(), 4096, libc::PROT_NONE, flags, -1, 0) }.expose_provenance()
}

fn touch(address: usize) {
    // SAFETY: the page is no allocation of Rust's. The write faults, and if it is then let through, nothing reads it.
    unsafe { std::ptr::with_exposed_provenance_mut::<u8>(address).write_volatile(1) };
}

fn install(signal: c_int, handler: usize, flags: c_int) {
    // SAFETY: zeros are a valid action, and each caller's handler has the type that its flags say.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (handler, flags);
        libc::sigaction(signal, &action, std::ptr::null_mut());
    }
}

#[test]
fn a_host_functions_own_fault_ends_the_process() {
    fn recurse(depth: u64) -> u64 {
        if std::hint::black_box(true) { std::hint::black_box(recurse(depth + 1)) + 1 } else { depth }
    }
    match own_process().as_deref() {
        Some("wild") => run_around(|_| touch(closed_page())),
        Some("past the memory") => run_around(|end| touch(end.expose_provenance())),
        Some("recursion") => run_around(|_| _ = recurse(0)),
        // SAFETY: it ends the process.
        #[cfg(target_arch = "x86_64")]
        Some("illegal") => run_around(|_| unsafe { std::arch::asm!("ud2") }),
        // SAFETY: as above.
        #[cfg(target_arch = "aarch64")]
        Some("illegal") => run_around(|_| unsafe { std::arch::asm!("udf #0") }),
        // SAFETY: as above.
        Some(_) => run_around(|_| _ = unsafe { libc::raise(libc::SIGFPE) }),
        None => {
            assert_eq!(
                ["wild", "recursion", "sent"].map(status_of),
                [libc::SIGSEGV, libc::SIGSEGV, libc::SIGFPE].map(|signal| 128 + signal)
            );
            if Mode::top_tier() == patchpoint::Tier::Native {
                assert_eq!(["past the memory", "illegal"].map(status_of), [128 + libc::SIGSEGV, 128 + libc::SIGILL]);
            }
        }
    }
}

#[test]
fn an_earlier_handler_gets_the_hosts_faults_and_no_others() {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn exit(_: c_int) {
        // SAFETY: it may be called in a handler.
        unsafe { libc::_exit(42) }
    }
    extern "C" fn note(signal: c_int) {
        if CALLS.fetch_add(1, Relaxed) > 0 {
            exit(signal);
        }
    }
    extern "C" fn repair(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
        CALLS.fetch_add(1, Relaxed);
        // SAFETY: the kernel passes the details, and the address is that of the test's own page.
        unsafe { libc::mprotect((*info).si_addr(), 4096, libc::PROT_WRITE) };
    }
    let Some(case) = own_process() else {
        return assert_eq!(["exits", "runs once", "repairs"].map(status_of), [42, 128 + libc::SIGSEGV, 0]);
    };
    match case.as_str() {
        "exits" => [libc::SIGSEGV, libc::SIGILL, libc::SIGFPE]
            .into_iter()
            .for_each(|signal| install(signal, exit as *const () as usize, 0)),
        "runs once" => install(libc::SIGSEGV, note as *const () as usize, libc::SA_RESETHAND),
        _ => install(libc::SIGSEGV, repair as *const () as usize, libc::SA_SIGINFO),
    }
    run_around(|_| touch(closed_page()));
    assert_eq!(CALLS.load(Relaxed), 1);
}
