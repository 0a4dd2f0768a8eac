//! After `fork`, parent and child each go on as if alone.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use patchpoint::{Engine, Instance, Module, Store, Tier};
use patchpoint_tests::Mode;

use crate::in_own_process;

/// The export `N` gives `N`, through a callee that is too large to be inlined.
fn program(functions: u32) -> String {
    let padding = "(global.set $count (i32.add (global.get $count) (i32.load (global.get $zero))))".repeat(60);
    let function = |n| {
        format!(
            r#"(func $f{n} (result i32) {padding} (i32.const {n}))
               (func (export "{n}") (param i32) (result i32) (if (result i32) (local.get 0) (then (call $f{n})) (else (i32.const {n}))))"#
        )
    };
    let functions: String = (0..functions).map(function).collect();
    format!(
        "(module (memory 1) (global $count (mut i32) (i32.const 0)) (global $zero (mut i32) (i32.const 0)) {functions})"
    )
}

struct Running(Module, Store<()>, Instance);

impl Running {
    fn new(module: &Module) -> Self {
        let mut store = Store::new(module.engine(), ());
        let instance = Instance::new(&mut store, module, &[]).unwrap();
        Self(module.clone(), store, instance)
    }

    fn check(&mut self, export: i32, uses_callee: bool) {
        let function = self.2.get_typed_func::<i32, i32>(&self.1, &export.to_string()).unwrap();
        assert_eq!(function.call(&mut self.1, uses_callee.into()).unwrap(), export);
    }

    /// Calls an export until it is in the highest tier.
    fn warm_up(&mut self, export: i32) {
        let index = 2 * export as u32 + 1;
        while !self.0.stats().iter().any(|function| function.index == index && function.tier == Mode::top_tier()) {
            (0..1000).for_each(|_| self.check(export, true));
            std::thread::sleep(Duration::from_micros(200));
        }
    }
}

/// Runs `work` in a child, whose id it gives.
fn start_child(work: impl FnOnce()) -> libc::pid_t {
    // SAFETY: the child only runs the library, and ends without returning.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // SAFETY: these have no preconditions. The alarm turns a deadlock into a failure.
        unsafe {
            libc::alarm(120);
            libc::_exit(panic::catch_unwind(AssertUnwindSafe(work)).is_err().into());
        }
    }
    child
}

fn assert_succeeds(child: libc::pid_t) {
    let mut status = -1;
    // SAFETY: it writes only `status`.
    assert_eq!((unsafe { libc::waitpid(child, &mut status, 0) }, status), (child, 0));
}

fn in_child(work: impl FnOnce()) {
    assert_succeeds(start_child(work));
}

#[test]
fn neither_process_sees_the_others_code() {
    in_own_process(|| {
        let mut running = Running::new(&Module::new(&Mode::only(Tier::Native).engine(), program(4)).unwrap());
        // The callee of this one is not compiled yet, so its call will be patched.
        running.check(0, false);
        let (mut reader, writer) = std::io::pipe().unwrap();
        let mut writer = Some(writer);
        let child = start_child(|| {
            writer.take();
            [1, 0].into_iter().for_each(|export| running.check(export, true));
            std::io::Read::read_to_end(&mut reader, &mut Vec::new()).unwrap();
            [1, 0, 3, 1].into_iter().for_each(|export| running.check(export, true));
        });
        [2, 3].into_iter().for_each(|export| running.check(export, true));
        writer.take();
        assert_succeeds(child);
        [0, 1, 2, 3].into_iter().for_each(|export| running.check(export, true));
    });
}

#[test]
fn a_child_and_its_child_tier_up() {
    in_own_process(|| {
        let mut running = Running::new(&Module::new(&Engine::default(), program(3)).unwrap());
        running.warm_up(0);
        in_child(|| {
            running.warm_up(1);
            in_child(|| running.warm_up(2));
        });
        running.warm_up(2);
    });
}

#[test]
fn a_fork_may_come_while_other_threads_run_and_compile() {
    const FUNCTIONS: i32 = 40;
    in_own_process(|| {
        let (module, is_done) =
            (Module::new(&Mode::many_threads().engine(), program(FUNCTIONS as u32)).unwrap(), AtomicBool::new(false));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                for export in (0..FUNCTIONS).cycle().take_while(|_| !is_done.load(Relaxed)) {
                    Running::new(&module).warm_up(export);
                }
            });
            let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
                (0..FUNCTIONS).for_each(|export| in_child(|| Running::new(&module).warm_up(export)));
            }));
            is_done.store(true, Relaxed);
            outcome.unwrap();
        });
    });
}

#[test]
fn a_child_keeps_the_module_as_it_was_opened() {
    in_own_process(|| {
        let file = crate::rewritten_files::Rewritten::new(4 << 20);
        let module = file.open(true);
        in_child(|| {
            file.rewrite();
            file.check(&module);
        });
        file.check(&module);
    });
}
