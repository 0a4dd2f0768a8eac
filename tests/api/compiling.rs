//! Compilations that end early: by a panic, at a deadline, or because their module is gone.
//!
//! The optimizer enters a `tracing` span for each pass. The subscriber here runs a test's own code there, so each event
//! falls in the middle of a compilation and nothing is timed.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Once, mpsc};

use patchpoint::{Config, Engine, Instance, Module, Store, Tier, Trap, TypedFunc};
use patchpoint_tests::Mode;
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

#[test]
fn a_panic_is_reported_once_and_the_function_stays_in_its_tier() {
    let mut eager = Config::new();
    eager.eager(true);
    for (index, mut config) in (5000..).zip([Mode::tier_up_after(3).config(), eager]) {
        let (mut subject, watch) =
            (Subject::new(index, config.verify(false)), Watch::new(index, |_| panic!("planted")));
        for _ in 0..5 {
            assert_eq!(subject.call().unwrap(), EXPECTED);
        }
        assert_eq!([watch.passes.load(SeqCst), watch.warnings.load(SeqCst)], [1, 1]);
        let stats = &subject.module.stats()[0];
        assert_eq!(stats.tier, Tier::Stack);
        assert!(stats.held_back.as_ref().unwrap().ends_with("fault in the optimizer: it panicked: planted"));
    }
}

#[test]
fn under_verify_a_panic_fails_a_call() {
    let mut subject = Subject::new(5010, &Mode::tier_up_after(3).config());
    Watch::new(5010, |_| panic!("planted"));
    assert!(subject.call().unwrap_err().to_string().contains("it panicked: planted"));
    assert_eq!(subject.call().unwrap(), EXPECTED);

    // From the compiler's thread it reaches whichever call comes next.
    let mut subject = Subject::new(5011, Config::new().verify(true));
    Watch::new(5011, |_| panic!("planted"));
    let error = std::iter::repeat_with(|| subject.call()).take(1_000_000).find_map(Result::err).unwrap();
    assert!(error.to_string().contains("it panicked: planted"));
}

#[test]
fn a_deadline_ends_a_compilation_that_the_program_waits_for() {
    for (index, mode) in (5020..).zip([Mode::only(Tier::Bytecode), Mode::only(Tier::Native), Mode::tier_up_after(1)]) {
        let mut subject = Subject::new(index, mode.config().epoch_interruption(true));
        let engine = subject.module.engine().clone();
        let watch = Watch::new(index, move |pass| {
            if pass == 3 {
                engine.increment_epoch();
            }
        });
        subject.store.set_epoch_deadline(1);
        assert_eq!(subject.call().unwrap_err().downcast_ref(), Some(&Trap::Interrupt), "{mode}");
        assert_eq!(watch.passes.load(SeqCst), 3, "{mode}");

        // Nothing is lost by it.
        subject.store.set_epoch_deadline(1);
        assert_eq!(subject.call().unwrap(), EXPECTED);
        let stats = &subject.module.stats()[0];
        assert!(stats.tier > Tier::Stack && stats.held_back.is_none(), "{mode}: {stats:?}");
    }
}

#[test]
fn dropping_a_module_does_not_wait_for_its_compilation_and_ends_it() {
    let mut subject = Subject::new(5030, &Config::new());
    let ((started, has_started), (go_on, may_go_on)) = (mpsc::channel(), mpsc::channel::<()>());
    let may_go_on = Mutex::new(may_go_on);
    let watch = Watch::new(5030, move |pass| {
        if pass == 3 {
            started.send(()).unwrap();
            let _ = may_go_on.lock().unwrap().recv();
        }
    });
    while has_started.try_recv().is_err() {
        subject.call().unwrap();
    }
    drop(subject);
    drop(go_on);
    while watch.ends.load(SeqCst) == 0 {
        std::thread::yield_now();
    }
    assert_eq!(watch.passes.load(SeqCst), 3);
}

/// A function with two loops, long enough for its compilation to be worth abandoning, and alone in its engine.
struct Subject {
    module: Module,
    store: Store<()>,
    function: TypedFunc<(), i32>,
}

const EXPECTED: i32 = 2 * 10 * 1000;

impl Subject {
    /// Each test has indices of its own, by which the subscriber knows its compilations.
    fn new(index: u32, config: &Config) -> Self {
        let steps = "(local.set 0 (i32.add (local.get 0) (i32.const 1)))".repeat(1000);
        let turns = format!("(loop {steps} (br_if 0 (i32.rem_u (local.get 0) (i32.const 10000))))").repeat(2);
        let others = "(func)".repeat(index as usize);
        let text = format!(r#"(module {others} (func (export "f") (result i32) (local i32) {turns} (local.get 0)))"#);
        let engine = Engine::new(config).unwrap();
        let (module, mut store) = (Module::new(&engine, text).unwrap(), Store::new(&engine, ()));
        let function = Instance::new(&mut store, &module, &[]).unwrap().get_typed_func(&mut store, "f").unwrap();
        Self { module, store, function }
    }

    fn call(&mut self) -> patchpoint::Result<i32> {
        self.function.call(&mut self.store, ())
    }
}

/// What the compilations of one function did.
struct Watch {
    /// Runs at the start of each pass, with how many have started.
    at_pass: Box<dyn Fn(usize) + Send + Sync>,
    passes: AtomicUsize,
    warnings: AtomicUsize,
    ends: AtomicUsize,
}

static WATCHES: Mutex<BTreeMap<String, Arc<Watch>>> = Mutex::new(BTreeMap::new());

thread_local! {
    /// The watch of the compilation that this thread is doing.
    static CURRENT: RefCell<Option<Arc<Watch>>> = const { RefCell::new(None) };
}

impl Watch {
    fn new(function: u32, at_pass: impl Fn(usize) + Send + Sync + 'static) -> Arc<Self> {
        static SUBSCRIBE: Once = Once::new();
        SUBSCRIBE.call_once(|| tracing::subscriber::set_global_default(Watcher).unwrap());
        let watch = Arc::new(Self { at_pass: Box::new(at_pass), passes: 0.into(), warnings: 0.into(), ends: 0.into() });
        WATCHES.lock().unwrap().insert(function.to_string(), watch.clone());
        watch
    }
}

struct Watcher;

const COMPILATION: u64 = 1;
const PASS: u64 = 2;

impl Subscriber for Watcher {
    fn enabled(&self, metadata: &Metadata) -> bool {
        matches!(metadata.name(), "compile" | "pass") || *metadata.level() == Level::WARN
    }

    fn new_span(&self, span: &Attributes) -> Id {
        span.record(&mut |field: &Field, value: &dyn std::fmt::Debug| {
            if field.name() == "function" {
                CURRENT.set(WATCHES.lock().unwrap().get(&format!("{value:?}")).cloned());
            }
        });
        Id::from_u64(if span.metadata().name() == "pass" { PASS } else { COMPILATION })
    }

    fn enter(&self, span: &Id) {
        if let Some(watch) = CURRENT.with_borrow(Clone::clone).filter(|_| span.into_u64() == PASS) {
            (watch.at_pass)(watch.passes.fetch_add(1, SeqCst) + 1);
        }
    }

    fn exit(&self, span: &Id) {
        if span.into_u64() == COMPILATION {
            CURRENT.take().map(|watch| watch.ends.fetch_add(1, SeqCst));
        }
    }

    fn event(&self, _: &Event) {
        CURRENT.with_borrow(|watch| watch.as_ref().map(|watch| watch.warnings.fetch_add(1, SeqCst)));
    }

    fn record(&self, _: &Id, _: &Record) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}
}
