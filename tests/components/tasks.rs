//! Async functions, streams and futures, between a component and the host.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, LazyLock, mpsc};
use std::task::{Context, Poll, Waker};

use patchpoint::component::{
    self, Accessor, AccessorTask, CanonicalTrap, Component, Destination, FutureConsumer, FutureReader, HasSelf,
    Instance, Lift, Linker, Source, StreamConsumer, StreamProducer, StreamReader, StreamResult, Val, bindgen,
};
use patchpoint::{Config, Engine, Result, Store, StoreContextMut, Trap, bail};
use patchpoint_tests::Mode;
use pollster::block_on;

use crate::{ALLOCATOR, trap, wit};

bindgen!({ path: "tasks.wit", imports: { default: trappable } });

static BINARY: LazyLock<Vec<u8>> = LazyLock::new(|| {
    wit::component(
        &wit::world(include_str!("tasks.wit")),
        &format!("(module {} {ALLOCATOR})", include_str!("tasks.wat")),
    )
});

/// The tickets whose `sleep` never ends, and fails.
const ENDLESS: u32 = 2000;
const FAILING: u32 = 2001;

#[derive(Default)]
struct State {
    /// No `sleep` ends until so many have begun.
    company: usize,
    sleepers: Vec<Waker>,
    /// Each `sleep` in progress has a clone.
    token: Arc<()>,
    sum: u32,
}

impl TasksImports for State {}

impl TasksImportsWithStore<State> for HasSelf<State> {
    async fn sleep(accessor: &Accessor<State, Self>, ticket: u32) -> Result<u32> {
        let (mut _token, mut is_first) = (None, true);
        poll_fn(|context| {
            accessor.with(|mut access| {
                let state = access.get();
                if !std::mem::take(&mut is_first) {
                    return Poll::Ready(());
                }
                _token = Some(state.token.clone());
                state.sleepers.extend((ticket != ENDLESS).then(|| context.waker().clone()));
                if state.sleepers.len() >= state.company {
                    state.sleepers.drain(..).for_each(Waker::wake);
                }
                Poll::Pending
            })
        })
        .await;
        if ticket == FAILING {
            bail!("no sleep");
        }
        Ok(2 * ticket)
    }
}

fn start(engine: &Engine) -> (Store<State>, Instance) {
    let (mut store, mut linker) = (Store::new(engine, State::default()), Linker::new(engine));
    Tasks::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state).unwrap();
    store.set_epoch_deadline(1);
    let instance = linker.instantiate(&mut store, &Component::new(engine, &*BINARY).unwrap()).unwrap();
    (store, instance)
}

fn call((store, instance): &mut (Store<State>, Instance), name: &str, ticket: u32) -> Result<u32> {
    Ok(instance.get_typed_func::<_, (u32,)>(&*store, name)?.call(store, (ticket,))?.0)
}

struct Relay(Arc<Tasks>, u32);

impl AccessorTask<State> for Relay {
    async fn run(self, accessor: &Accessor<State>) -> Result<()> {
        let result = self.0.call_relay(accessor, self.1).await?;
        assert_eq!(result, 2 * self.1 + 1);
        accessor.with(|mut access| access.get().sum += result);
        Ok(())
    }
}

#[test]
fn one_instance_has_a_thousand_calls_in_progress() {
    for mode in Mode::tiers() {
        let (mut store, instance) = start(&mode.engine());
        store.data_mut().company = 1000;
        let tasks = Arc::new(Tasks::new(&store, &instance).unwrap());
        let calls: Vec<_> = (0..1000).map(|ticket| store.spawn(Relay(tasks.clone(), ticket)).unwrap()).collect();
        let all = async |_: &Accessor<State>| {
            for call in calls {
                call.await;
            }
        };
        block_on(store.run_concurrent(all)).unwrap();
        assert_eq!(store.data().sum, 1_000_000, "{mode}");
    }
}

#[test]
fn a_plain_call_runs_the_event_loop_and_a_cancelled_call_is_dropped() {
    for mode in Mode::tiers() {
        let mut own = start(&mode.engine());
        assert_eq!(["relay", "blocking"].map(|name| call(&mut own, name, 20).unwrap()), [41; 2]);
        // That is "cancelled before it returned".
        assert_eq!(call(&mut own, "impatient", ENDLESS).unwrap(), 4);
        assert_eq!(Arc::strong_count(&own.0.data().token), 1);
    }
}

#[test]
fn a_blocked_task_may_yield_and_go_on_on_another_thread_at_each_poll() {
    for mode in Mode::tiers() {
        let (mut store, instance) = start(&Engine::new(mode.config().consume_fuel(true)).unwrap());
        store.set_fuel(1000).and_then(|()| store.fuel_async_yield_interval(Some(1))).unwrap();
        let function = instance.get_typed_func::<_, (u32,)>(&store, "blocking").unwrap();
        let mut future = pin!(function.call_async(&mut store, (4_u32,)));
        let mut poll = || future.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        let mut polls =
            std::iter::repeat_with(|| std::thread::scope(|scope| scope.spawn(&mut poll).join().unwrap())).enumerate();
        assert!(matches!(polls.find(|(_, poll)| poll.is_ready()), Some((1.., Poll::Ready(Ok((9,)))))), "{mode}");
    }
}

#[test]
fn no_wait_is_endless_and_a_failure_ends_all_tasks() {
    let engine = Engine::default();
    assert_eq!(trap(call(&mut start(&engine), "hasty", 1)), CanonicalTrap::CannotBlock);
    let (mut store, instance) = start(&engine);
    assert_eq!(
        trap(instance.get_typed_func::<(), ()>(&store, "stuck").unwrap().call(&mut store, ())),
        CanonicalTrap::Deadlock
    );

    let mut own = start(&engine);
    own.0.spawn(Relay(Arc::new(Tasks::new(&own.0, &own.1).unwrap()), ENDLESS)).unwrap();
    assert_eq!((call(&mut own, "relay", 1).unwrap(), Arc::strong_count(&own.0.data().token)), (3, 2));
    assert!(call(&mut own, "blocking", FAILING).unwrap_err().to_string().contains("no sleep"));
    assert_eq!(
        (trap(call(&mut own, "relay", 1)), Arc::strong_count(&own.0.data().token)),
        (CanonicalTrap::CannotEnter, 1)
    );

    let engine = Engine::new(Config::new().epoch_interruption(true)).unwrap();
    let mut own = start(&engine);
    let token = own.0.data().token.clone();
    std::thread::spawn(move || {
        while Arc::strong_count(&token) < 3 {
            std::thread::yield_now();
        }
        engine.increment_epoch();
    });
    assert_eq!(call(&mut own, "blocking", ENDLESS).unwrap_err().downcast_ref(), Some(&Trap::Interrupt));
}

#[test]
fn a_store_may_be_dropped_with_blocked_tasks_and_counts_those_that_wait() {
    let (mut store, instance) = start(&Engine::default());
    let (tasks, token) = (Tasks::new(&store, &instance).unwrap(), store.data().token.clone());
    let begin = async |accessor: &Accessor<State>| {
        let mut call = pin!(tasks.call_blocking(accessor, ENDLESS));
        poll_fn(|context| {
            assert!(call.as_mut().poll(context).is_pending());
            context.waker().wake_by_ref();
            if Arc::strong_count(&token) == 3 { Poll::Ready(()) } else { Poll::Pending }
        })
        .await
    };
    block_on(store.run_concurrent(begin)).unwrap();
    drop(store);
    assert_eq!(Arc::strong_count(&token), 1);

    let (mut store, instance) = start(&Engine::new(Config::new().max_store_size(64 << 20)).unwrap());
    let tasks = Arc::new(Tasks::new(&store, &instance).unwrap());
    let refusal = std::iter::repeat_with(|| store.spawn(Relay(tasks.clone(), ENDLESS))).find_map(Result::err);
    assert!(refusal.unwrap().to_string().contains("max-store-size"));
}

/// Sends so many values on, one for each poll, and makes the writer wait before each.
struct Taker<V>(mpsc::Sender<V>, usize, bool);

impl<V: Lift + Unpin + 'static> StreamConsumer<State> for Taker<V> {
    type Item = V;

    fn poll_consume(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        store: StoreContextMut<State>,
        mut source: Source<V>,
        _: bool,
    ) -> Poll<Result<StreamResult>> {
        self.2 = !self.2;
        if self.2 {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        let mut value = None;
        source.read(store, &mut value)?;
        self.0.send(value.unwrap()).unwrap();
        self.1 -= 1;
        Poll::Ready(Ok(if self.1 == 0 { StreamResult::Dropped } else { StreamResult::Completed }))
    }
}

impl FutureConsumer<State> for Taker<String> {
    type Item = String;

    fn poll_consume(
        self: Pin<&mut Self>,
        context: &mut Context,
        store: StoreContextMut<State>,
        source: Source<String>,
        finish: bool,
    ) -> Poll<Result<()>> {
        StreamConsumer::poll_consume(self, context, store, source, finish).map_ok(drop)
    }
}

fn taker<V>(most: usize) -> (Taker<V>, mpsc::Receiver<V>) {
    let (sender, receiver) = mpsc::channel();
    (Taker(sender, most, false), receiver)
}

/// Counts without end, in its store's `sum`.
struct Counter;

impl StreamProducer<State> for Counter {
    type Item = u32;
    type Buffer = Option<u32>;

    fn poll_produce<'a>(
        self: Pin<&mut Self>,
        _: &mut Context,
        mut store: StoreContextMut<'a, State>,
        mut destination: Destination<'a, u32, Option<u32>>,
        _: bool,
    ) -> Poll<Result<StreamResult>> {
        store.data_mut().sum += 1;
        destination.set_buffer(Some(store.data().sum));
        Poll::Ready(Ok(StreamResult::Completed))
    }
}

/// What `double` gives, if only so many numbers are taken.
fn doubled(
    store: &mut Store<State>,
    instance: Instance,
    input: StreamReader<u32>,
    most: usize,
) -> (Vec<u32>, Vec<String>) {
    let (tasks, (output, numbers), (ending, words)) = (Tasks::new(&*store, &instance).unwrap(), taker(most), taker(1));
    let work = async |accessor: &Accessor<State>| {
        let (stream, future) = tasks.call_double(accessor, input).await?;
        accessor.with(|mut store| {
            if most == 0 { Ok(()) } else { stream.pipe(&mut store, output) }.and(future.pipe(store, ending))
        })?;
        poll_fn(|context| accessor.poll_no_interesting_tasks(context)).await;
        Result::<()>::Ok(())
    };
    block_on(store.run_concurrent(work)).unwrap().unwrap();
    (numbers.try_iter().collect(), words.try_iter().collect())
}

#[test]
fn a_stream_moves_only_what_is_taken_and_ends_with_either_end() {
    for mode in Mode::tiers() {
        let ((mut store, instance), done) = (start(&mode.engine()), vec!["done".to_string()]);
        let list = StreamReader::new(&mut store, vec![1, 2, 3, 4, 5]).unwrap();
        assert_eq!(doubled(&mut store, instance, list, usize::MAX), (vec![2, 4, 6, 8, 10], done.clone()), "{mode}");
        for (most, expected, count) in [(3, vec![2, 4, 6], 3), (0, vec![], 4)] {
            let endless = StreamReader::new(&mut store, Counter).unwrap();
            assert_eq!(
                (doubled(&mut store, instance, endless, most), store.data().sum),
                ((expected, done.clone()), count),
                "{mode}"
            );
        }
    }
}

#[test]
fn a_stream_is_a_value_that_is_passed_once_in_its_own_store_and_type() {
    let engine = Engine::default();
    let ((mut store, instance), mut other) = (start(&engine), start(&engine).0);
    let (same, mut results) = (instance.get_func(&store, "same").unwrap(), [Val::Bool(false)]);
    let bytes = |store: &mut Store<State>| {
        StreamReader::new(&mut *store, b"abc".to_vec()).unwrap().try_into_stream_any(store).unwrap()
    };
    let words = StreamReader::new(&mut store, vec![1_u32]).unwrap().try_into_stream_any(&mut store).unwrap();
    let future =
        FutureReader::new(&mut store, async { Result::<u8>::Ok(1) }).unwrap().try_into_future_any(&mut store).unwrap();
    let own = [Val::Stream(bytes(&mut store))];
    same.call(&mut store, &own, &mut results).unwrap();
    assert_eq!(
        (same.ty(&store).to_string(), results[0].to_wave().unwrap()),
        ("func(bytes: stream<u8>) -> stream<u8>".into(), "<stream>".into())
    );
    let wrong = [
        (own[0].clone(), "passed on"),
        (Val::Stream(bytes(&mut other)), "another store"),
        (Val::Stream(words), "mismatch"),
        (Val::Future(future), "mismatch"),
    ];
    for (value, complaint) in wrong {
        assert!(
            same.call(&mut store, &[value], &mut [Val::Bool(false)]).unwrap_err().to_string().contains(complaint),
            "{complaint}"
        );
    }

    let ([Val::Stream(returned)], (output, received)) = (results, taker(3)) else { panic!("it is a stream") };
    returned.try_into_stream_reader::<u8>().unwrap().pipe(&mut store, output).unwrap();
    let mut own = (store, instance);
    let pumped =
        std::iter::repeat_with(|| call(&mut own, "relay", 0).map(|_| received.try_iter().collect::<Vec<_>>()).unwrap());
    assert_eq!(pumped.take(10).flatten().collect::<Vec<_>>(), b"abc");
}

#[test]
fn the_host_reads_nothing_of_a_write_that_has_ended() {
    let ((mut store, instance), (output, received)) = (start(&Engine::default()), taker(1));
    let tasks = Tasks::new(&store, &instance).unwrap();
    tasks.call_begin(&mut store).unwrap().pipe(&mut store, output).unwrap();
    let count = block_on(store.run_concurrent(async |accessor| tasks.call_finish(accessor).await)).unwrap().unwrap();
    assert_eq!((count, received.try_iter().collect::<Vec<_>>()), (1, b"z".to_vec()));
}

#[test]
fn a_recording_repeats_async_calls_and_streams_without_the_host() {
    let (engine, file) = (Engine::default(), tempfile::NamedTempFile::new().unwrap());
    let run = |mut own: (Store<State>, Instance)| {
        let results = ["relay", "blocking", "impatient"].map(|name| call(&mut own, name, 7).unwrap());
        let endless = StreamReader::new(&mut own.0, Counter).unwrap();
        let (numbers, _) = doubled(&mut own.0, own.1, endless, 5);
        (results, numbers.len(), own.0.data().sum)
    };
    let (mut first, mut second) = (start(&engine), start(&engine));
    component::record(&mut first.0, file.reopen().unwrap());
    assert_eq!(run(first), ([15, 15, 4], 5, 5));
    component::replay(&mut second.0, file);
    second.0.data_mut().company = usize::MAX;
    assert_eq!(run(second), ([15, 15, 4], 0, 0));
}
