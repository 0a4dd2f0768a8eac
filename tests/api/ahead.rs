//! A large module's functions are translated ahead of their first calls, which the program cannot tell.
//!
//! Each test has a process of its own, whose subscriber notes what the other threads did.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use patchpoint::{Config, Engine, Instance, Module, Store};
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

use crate::{has_spare_core, in_own_process};

const PADDING: usize = 4 << 20;

/// The export is function 0. It calls the other functions, which give numbers, only if its argument is not 0.
struct Program(Module, Store<()>, Instance);

impl Program {
    fn new(callees: usize, functions: &str) -> Self {
        let _ = tracing::subscriber::set_global_default(Watcher);
        let calls: String = (1..=callees).map(|callee| format!("(i32.add (call {callee}))")).collect();
        let text = format!(
            r#"(module (data "{}")
                 (func (export "sum") (param i32) (result i32) (br_if 0 (i32.const 0) (i32.eqz (local.get 0))) {calls})
                 {functions})"#,
            "x".repeat(PADDING)
        );
        let engine = Engine::new(Config::new().lazy_validation(true)).unwrap();
        let (module, mut store) = (Module::new(&engine, text).unwrap(), Store::new(&engine, ()));
        let instance = Instance::new(&mut store, &module, &[]).unwrap();
        Self(module, store, instance)
    }

    fn call(&mut self, calls_others: bool) -> patchpoint::Result<i32> {
        self.2.get_typed_func::<i32, i32>(&self.1, "sum")?.call(&mut self.1, calls_others.into())
    }

    /// Calls only the export, and gives the functions that are then translated ahead.
    fn start(&mut self) -> Vec<u32> {
        assert_eq!(self.call(false).unwrap(), 0);
        let pause = |_| std::thread::sleep(Duration::from_millis(10));
        assert!(!has_spare_core() || (0..6000).map(pause).any(|()| FINISHED.load(SeqCst) > 0));
        TRANSLATED.lock().unwrap().clone()
    }

    fn called(&self) -> Vec<u32> {
        self.0.stats().iter().map(|function| function.index).collect()
    }
}

#[test]
fn two_levels_of_callees_are_translated_and_do_not_count_as_called() {
    in_own_process(|| {
        let functions = "(func (result i32) (call 3)) (func (result i32) (i32.const 20))
            (func (result i32) (call 4)) (func (result i32) (i32.const 1)) (func)";
        let mut program = Program::new(2, functions);
        assert_eq!(program.start(), if has_spare_core() { vec![2, 1, 3] } else { vec![] });
        assert_eq!(program.called(), [0]);
        assert_eq!(program.call(true).unwrap(), 21);
        assert_eq!(program.called(), [0, 1, 2, 3, 4]);
    });
}

#[test]
fn an_invalid_body_fails_only_its_own_call() {
    in_own_process(|| {
        let functions = "(func (result i32) (i32.const 1)) (func (result i32) (i64.const 2))";
        let mut program = Program::new(2, functions);
        assert_eq!(program.start(), if has_spare_core() { vec![1] } else { vec![] });
        assert_eq!(program.call(false).unwrap(), 0);
        let error = format!("{:#}", program.call(true).unwrap_err());
        assert!(error.contains("type mismatch"), "{error}");
        assert_eq!(program.called(), [0, 1]);
    });
}

#[test]
fn wrong_guesses_take_at_most_half_of_the_modules_size() {
    const CALLEES: usize = 200;
    const BODY: usize = 12_000;
    in_own_process(|| {
        let steps = "(drop (i64.const 0x7fffffffffffffff))".repeat(BODY / 12);
        let functions = format!("(func (result i32) {steps} (i32.const 1))").repeat(CALLEES);
        let mut program = Program::new(CALLEES, &functions);
        let translated = program.start().len();
        assert_eq!(translated > 0, has_spare_core());
        // Each has a copy of its body, and stack code that is larger still.
        assert!(translated * 2 * BODY < (PADDING + CALLEES * BODY) / 2, "{translated}");
        assert_eq!(program.call(true).unwrap(), CALLEES as i32);
    });
}

/// The functions that were translated ahead, and how often a thread has run out of guesses.
static TRANSLATED: Mutex<Vec<u32>> = Mutex::new(Vec::new());
static FINISHED: AtomicUsize = AtomicUsize::new(0);

struct Watcher;

impl Subscriber for Watcher {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().ends_with("::ahead")
    }

    fn event(&self, event: &Event) {
        event.record(&mut |field: &Field, value: &dyn std::fmt::Debug| {
            if field.name() == "function" {
                TRANSLATED.lock().unwrap().push(format!("{value:?}").parse().unwrap());
            }
        });
    }

    fn exit(&self, _: &Id) {
        FINISHED.fetch_add(1, SeqCst);
    }

    fn new_span(&self, _: &Attributes) -> Id {
        Id::from_u64(1)
    }

    fn enter(&self, _: &Id) {}

    fn record(&self, _: &Id, _: &Record) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}
}
