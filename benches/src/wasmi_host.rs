// A small host in Wasmi's terms, without its `use` line. `embedding.rs` includes it once for each library.

const GUEST: &str = r#"(module
  (import "host" "log" (func $log (param i32 i32)))
  (memory (export "memory") 1)
  (global (export "greeted") (mut i32) (i32.const 0))
  (func (export "greet") (param $length i32) (result i32)
    (call $log (i32.const 0) (local.get $length))
    (global.set 0 (i32.add (global.get 0) (i32.const 1)))
    (memory.grow (i32.const 1)))
  (func (export "spin") (loop (br 0))))"#;

pub const EXPECTED: &str = "hello, hel; grew 1 -1; greeted 2; stopped true";

struct State {
    lines: Vec<String>,
    limits: StoreLimits,
}

pub fn run() -> String {
    let engine = engine(Config::default().consume_fuel(true));
    let module = Module::new(&engine, patchpoint_benches::binary(GUEST)).unwrap();
    let limits = StoreLimitsBuilder::new().memory_size(2 << 16).build();
    let mut store = Store::new(&engine, State { lines: Vec::new(), limits });
    store.limiter(|state| &mut state.limits);
    store.set_fuel(100_000).unwrap();

    let mut linker = <Linker<State>>::new(&engine);
    let log = |mut caller: Caller<'_, State>, address: u32, length: u32| {
        let memory = caller.get_export("memory").and_then(Extern::into_memory).unwrap();
        let mut bytes = vec![0; length as usize];
        memory.read(&caller, address as usize, &mut bytes).unwrap();
        caller.data_mut().lines.push(String::from_utf8(bytes).unwrap());
    };
    linker.func_wrap("host", "log", log).unwrap();
    let instance = instantiate(&linker, &mut store, &module);

    instance.get_memory(&store, "memory").unwrap().write(&mut store, 0, b"hello").unwrap();
    let first = instance.get_typed_func::<u32, i32>(&store, "greet").unwrap().call(&mut store, 5).unwrap();
    let mut results = [Val::I32(0)];
    instance.get_func(&store, "greet").unwrap().call(&mut store, &[Val::I32(3)], &mut results).unwrap();
    let greeted = instance.get_global(&store, "greeted").unwrap().get(&store).i32().unwrap();
    let stopped = instance.get_typed_func::<(), ()>(&store, "spin").unwrap().call(&mut store, ()).is_err();
    let (lines, second) = (store.data().lines.join(", "), results[0].i32().unwrap());
    format!("{lines}; grew {first} {second}; greeted {greeted}; stopped {stopped}")
}
