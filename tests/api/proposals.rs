//! The proposals beyond WebAssembly 3.0: what the library shows of those that run, and what it says of the others.

use patchpoint::{Config, Engine, Instance, InvalidModule, Memory, MemoryType, Module, Store, Trap, Unsupported};

use crate::{in_every_mode, instantiate};

#[test]
fn a_host_makes_and_grows_a_memory_of_single_bytes() {
    let mut store = Store::new(&Engine::new(Config::new().max_memory_size(70_001)).unwrap(), ());
    let ty = MemoryType::builder().min(10).page_size_log2(0).build().unwrap();
    let memory = Memory::new(&mut store, ty).unwrap();
    assert_eq!((memory.size(&store), memory.data_size(&store), memory.page_size(&store)), (10, 10, 1));
    assert_eq!([69_992, 69_991, 1].map(|pages| memory.grow(&mut store, pages).ok()), [None, Some(10), None]);
    assert!(memory.write(&mut store, 70_000, &[1]).is_ok() && memory.write(&mut store, 70_001, &[1]).is_err());

    instantiate(&mut store, r#"(module (import "" "" (memory 1 (pagesize 1))))"#, &[memory.into()]);
    let ordinary = Module::new(store.engine(), r#"(module (import "" "" (memory 1)))"#).unwrap();
    let error = Instance::new(&mut store, &ordinary, &[memory.into()]).unwrap_err().to_string();
    assert!(error.contains("expected (memory 1), found (memory 70001 (pagesize 1))"), "{error}");
}

#[test]
fn the_builder_refuses_what_no_module_could_declare() {
    let refusal = |builder: &mut patchpoint::MemoryTypeBuilder| builder.build().unwrap_err().to_string();
    assert!(refusal(MemoryType::builder().page_size_log2(12)).contains("page size"));
    assert!(refusal(MemoryType::builder().min(2).max(Some(1))).contains("maximum"));
    assert!(refusal(MemoryType::builder().min(1 << 32).page_size_log2(0)).contains("4294967295 pages"));
    assert!(refusal(MemoryType::builder().shared(true)).contains("must have a maximum"));
    assert_eq!(MemoryType::builder().min(1 << 20).memory64(true).build().unwrap(), MemoryType::new64(1 << 20, None));
}

#[test]
fn atomics_have_traps_of_their_own() {
    const TEXT: &str = r#"(module (memory 1) (func (export "wait") (param i32) (result i32)
        (memory.atomic.wait32 (local.get 0) (i32.const 0) (i64.const -1))))"#;
    in_every_mode(|engine| {
        let mut store = Store::new(engine, ());
        let wait = instantiate(&mut store, TEXT, &[]).get_typed_func::<i32, i32>(&mut store, "wait").unwrap();
        let traps = [0, 2, 65536].map(|address| *wait.call(&mut store, address).unwrap_err().downcast_ref().unwrap());
        assert_eq!([Trap::AtomicWaitNonSharedMemory, Trap::HeapMisaligned, Trap::MemoryOutOfBounds], traps);
    });
}

#[test]
fn compact_imports_cannot_multiply_a_name_without_bound() {
    let items: String = (0..1000).map(|index| format!(r#"(item "{index}")"#)).collect();
    let load = |length| Module::new(&Engine::default(), format!(r#"(import "{}" {items} (func))"#, "m".repeat(length)));
    assert_eq!(load(1000).unwrap().imports().len(), 1000);
    assert!(load(100_000).unwrap_err().to_string().contains("limit on repeated module names"));
}

#[test]
fn a_proposal_that_is_missing_is_named_as_unsupported() {
    let cases = [
        ("shared-everything threads", "(global (shared i32) (i32.const 0)) (func $f)"),
        ("shared-everything threads", "(type (shared (struct))) (func $f)"),
        ("shared-everything threads", "(func $f (drop (ref.i31_shared (i32.const 0))))"),
        ("stack switching", "(type $t (func)) (type (cont $t)) (func $f)"),
        ("stack switching", "(tag (result i32)) (func $f)"),
        ("stack switching", "(tag $t) (func $f (suspend $t))"),
        ("stack switching", "(func $f (local contref))"),
        ("memory control", "(memory 1) (func $f (memory.discard (i32.const 0) (i32.const 0)))"),
        ("custom descriptors", "(rec (type $a (descriptor $b) (struct)) (type $b (describes $a) (struct))) (func $f)"),
        ("custom descriptors", "(type $t (struct)) (func $f (local (ref null (exact $t))))"),
        ("acquire-release atomics", "(func $f pause)"),
        ("acquire-release atomics", "(memory 1) (func $f (drop (i32.atomic.load acqrel (i32.const 0))))"),
        (
            "multibyte array access",
            "(type $t (array i8)) (func $f (drop (i32.load (type $t) (ref.null $t) (i32.const 0))))",
        ),
    ];
    for is_lazy in [false, true] {
        let engine = Engine::new(Config::new().lazy_validation(is_lazy)).unwrap();
        let refusal = |text: String| {
            let module = Module::new(&engine, text);
            module.and_then(|module| Instance::new(Store::new(&engine, ()), &module, &[])).unwrap_err()
        };
        for (name, fields) in cases {
            let error = refusal(format!("(module {fields} (start $f))"));
            assert!(error.is::<Unsupported>() && error.to_string().contains(name), "{fields}: {error}");
        }
        assert!(refusal(";; no core module\n(component (core module))".into()).is::<Unsupported>());
        assert!(refusal("(module (memory 2 1 shared))".into()).is::<InvalidModule>());
    }
}

#[test]
fn a_proposal_that_is_switched_off_is_refused_even_in_a_body_that_never_runs() {
    let uses = [
        ("bulk-memory", "(memory 1) (func (memory.fill (i32.const 0) (i32.const 0) (i32.const 0)))"),
        ("multi-value", "(func (result i32 i32) unreachable)"),
        ("multi-memory", "(memory 1) (memory 1)"),
        ("memory64", "(memory i64 1)"),
        ("reference-types", "(func (drop (ref.null extern)))"),
        ("function-references", "(func unreachable ref.as_non_null drop)"),
        ("gc", "(func (drop (ref.i31 (i32.const 0))))"),
        ("simd", "(func (drop (v128.const i64x2 0 0)))"),
        ("relaxed-simd", "(func unreachable f32x4.relaxed_min drop)"),
        ("tail-call", "(func (return_call 0))"),
        ("threads", "(func atomic.fence)"),
        ("extended-const", "(global i32 (i32.add (i32.const 1) (i32.const 2)))"),
        ("exceptions", "(func (try_table))"),
        ("legacy-exceptions", "(func try end)"),
        ("wide-arithmetic", "(func unreachable i64.add128 drop drop)"),
        ("custom-page-sizes", "(memory 1 (pagesize 1))"),
        ("compact-imports", r#"(import "a" (item "b" (func)) (item "c" (func)))"#),
    ];
    assert_eq!(
        uses.map(|(name, _)| name).to_vec(),
        Config::PROPOSALS.iter().map(|(name, _)| *name).collect::<Vec<_>>()
    );
    for ((name, switch), (_, fields)) in Config::PROPOSALS.iter().zip(uses) {
        for (is_on, is_lazy) in [(true, false), (false, false), (false, true)] {
            let engine = Engine::new(switch(Config::new().lazy_validation(is_lazy), is_on)).unwrap();
            assert_eq!(Module::new(&engine, format!("(module {fields})")).is_ok(), is_on, "{name}");
            Module::new(&engine, "(module (memory 1) (func (result i32) (i32.load (i32.const 0))))").unwrap();
        }
    }
}
