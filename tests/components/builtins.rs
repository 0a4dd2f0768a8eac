//! The async built-ins, called at random against ends of the host's that behave at random.

use std::pin::Pin;
use std::task::{Context, Poll};

use fastrand::Rng;
use patchpoint::component::{
    CanonicalTrap, Component, Destination, Linker, Source, StreamConsumer, StreamProducer, StreamReader, StreamResult,
    Val, VecBuffer,
};
use patchpoint::{Engine, Result, Store, StoreContextMut};

/// Each has its definition, its arguments and its result. A letter is a kind of handle: the `r`eadable and `w`ritable ends of streams,
/// those of futures as `R` and `W`, a `s`et, a sub`t`ask, or `a`ny. `p` is a pointer, `n` a count, and `-` a result that is no handle.
const BUILTINS: [(&str, &str, &str); 22] = [
    ("stream.new $s", "", "rw"),
    ("stream.read $s async $m", "rpn", "-"),
    ("stream.write $s async $m", "wpn", "-"),
    ("stream.read $s $m", "rpn", "-"),
    ("stream.cancel-read $s async", "r", "-"),
    ("stream.cancel-write $s", "w", "-"),
    ("stream.drop-readable $s", "r", ""),
    ("stream.drop-writable $s", "w", ""),
    ("future.new $f", "", "RW"),
    ("future.read $f async $m", "Rp", "-"),
    ("future.write $f async $m", "Wp", "-"),
    ("future.drop-readable $f", "R", ""),
    ("waitable-set.new", "", "s"),
    ("waitable-set.poll $m", "sp", "-"),
    ("waitable-set.drop", "s", ""),
    ("waitable.join", "as", ""),
    ("thread.yield", "", "-"),
    ("lower (func $give)", "r", ""),
    ("lower (func $take)", "", "r"),
    ("lower (func $sleep) async $m", "", "t"),
    ("subtask.cancel", "t", "-"),
    ("subtask.drop", "t", ""),
];

/// It exports each as `f` and its position.
fn component(engine: &Engine) -> Component {
    let export = |(index, (definition, arguments, result)): (usize, &(&str, &str, &str))| {
        let params: String = (0..arguments.len()).map(|index| format!(r#"(param "a{index}" u32)"#)).collect();
        let (result, definition) = (
            ["", "(result u32)", "(result u64)"][result.len()],
            definition.replace("$m", r#"(memory (core memory $i "m"))"#),
        );
        format!(
            r#"(core func $b{index} (canon {definition})) (func (export "f{index}") async {params} {result} (canon lift (core func $b{index})))"#
        )
    };
    let text = format!(
        r#"(component (type $s (stream u8)) (type $f (future u8))
            (import "give" (func $give (param "it" $s))) (import "take" (func $take (result $s))) (import "sleep" (func $sleep async))
            (core module $data (memory (export "m") 1)) (core instance $i (instantiate $data)) {})"#,
        BUILTINS.iter().enumerate().map(export).collect::<String>()
    );
    Component::new(engine, text).unwrap()
}

struct Whim;

fn whim(rng: &mut Rng, context: &Context, finish: bool) -> Poll<StreamResult> {
    match rng.u8(..8) {
        ..4 => {
            context.waker().wake_by_ref();
            Poll::Pending
        }
        4 => Poll::Ready(StreamResult::Dropped),
        5 if finish => Poll::Ready(StreamResult::Cancelled),
        _ => Poll::Ready(StreamResult::Completed),
    }
}

impl StreamProducer<Rng> for Whim {
    type Item = u8;
    type Buffer = VecBuffer<u8>;

    fn poll_produce<'a>(
        self: Pin<&mut Self>,
        context: &mut Context,
        mut store: StoreContextMut<'a, Rng>,
        mut destination: Destination<'a, u8, VecBuffer<u8>>,
        finish: bool,
    ) -> Poll<Result<StreamResult>> {
        let outcome = std::task::ready!(whim(store.data_mut(), context, finish));
        destination.set_buffer(vec![7; store.data_mut().usize(1..4)].into());
        Poll::Ready(Ok(outcome))
    }
}

impl StreamConsumer<Rng> for Whim {
    type Item = u8;

    fn poll_consume(
        self: Pin<&mut Self>,
        context: &mut Context,
        mut store: StoreContextMut<Rng>,
        mut source: Source<u8>,
        finish: bool,
    ) -> Poll<Result<StreamResult>> {
        source.read(&mut store, &mut None)?;
        whim(store.data_mut(), context, finish).map(Ok)
    }
}

fn linker(engine: &Engine) -> Result<Linker<Rng>> {
    let mut linker = Linker::<Rng>::new(engine);
    let mut root = linker.root();
    root.func_wrap("take", |store, (): ()| Ok((StreamReader::new(store, Whim)?,)))?;
    root.func_wrap(
        "give",
        |mut store, (stream,): (StreamReader<u8>,)| {
            if store.data_mut().u8(..4) > 0 { stream.pipe(store, Whim) } else { Ok(()) }
        },
    )?;
    root.func_wrap_concurrent("sleep", |accessor, (): ()| {
        Box::pin(std::future::poll_fn(|context| {
            accessor.with(|mut store| whim(store.data_mut(), context, false)).map(|_| Ok(()))
        }))
    })?;
    Ok(linker)
}

#[test]
fn each_call_succeeds_or_breaks_a_rule_of_the_abi() {
    let engine = Engine::default();
    let (pre, mut successes) =
        (linker(&engine).unwrap().instantiate_pre(&component(&engine)).unwrap(), [0; BUILTINS.len()]);
    for seed in patchpoint_tests::seeds(0..20_000) {
        let (mut store, mut rng, mut handles) =
            (Store::new(&engine, Rng::with_seed(!seed)), Rng::with_seed(seed), Vec::<(char, u32)>::new());
        let instance = pre.instantiate(&mut store).unwrap();
        // Each run has only some of them, so that it gets further with those.
        let chosen: Vec<_> = (0..BUILTINS.len()).filter(|&index| index == 0 || rng.bool()).collect();
        for _ in 0..100 {
            let index = *rng.choice(&chosen).unwrap();
            let argument = |kind| match kind {
                _ if rng.u8(..100) == 0 => Some(rng.u32(..) >> rng.u8(..32)),
                'p' => Some(16),
                'n' => Some(rng.u32(..4)),
                _ => rng
                    .choice(handles.iter().filter(|it| it.0 == kind || kind == 'a' && it.0 != 's').collect::<Vec<_>>())
                    .map(|it| it.1),
            };
            let (definition, kinds, made) = BUILTINS[index];
            let Some(arguments) = kinds.chars().map(argument).collect::<Option<Vec<_>>>() else { continue };
            let (values, mut results) =
                (arguments.iter().copied().map(Val::U32).collect::<Vec<_>>(), vec![Val::U32(0); made.len().min(1)]);
            if let Err(error) =
                instance.get_func(&store, format!("f{index}")).unwrap().call(&mut store, &values, &mut results)
            {
                assert!(error.is::<CanonicalTrap>(), "seed {seed}, {definition}: {error}");
                break;
            }
            successes[index] += 1;
            handles.retain(|it| !(made.is_empty() && arguments == [it.1]));
            let new = match results[..] {
                [Val::U64(ends)] => vec![ends as u32, (ends >> 32) as u32],
                [Val::U32(handle)] => vec![if made == "t" { handle >> 4 } else { handle }],
                _ => Vec::new(),
            };
            handles.extend(made.chars().zip(new).filter(|&(kind, handle)| kind != '-' && handle != 0));
        }
    }
    assert!(successes.iter().all(|&count| count > 20), "{successes:?}");
}
