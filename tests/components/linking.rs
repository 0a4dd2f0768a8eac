//! Loading components, finding their imports, and calls that wait.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use patchpoint::component::{CanonicalTrap, Component, Linker, MissingImport, TypedFunc};
use patchpoint::{Config, Engine, InvalidModule, Module, Store, Unsupported, WasmBacktrace};
use patchpoint_tests::{Mode, seeds};

use crate::{instantiate, trap};

/// `run` calls the host's `next` through a second component.
fn forwarding(interface: &str) -> String {
    format!(
        r#"(component (import "{interface}" (instance $host (export "next" (func (param "n" u32) (result u32)))))
             (component $link (import "next" (func $next (param "n" u32) (result u32)))
               (core func $next (canon lower (func $next)))
               (core module $code (import "" "next" (func $next (param i32) (result i32)))
                 (func $forward (export "run") (param i32) (result i32) (call $next (i32.add (local.get 0) (i32.const 1)))))
               (core instance $code (instantiate $code (with "" (instance (export "next" (func $next))))))
               (func (export "run") (param "n" u32) (result u32) (canon lift (core func $code "run"))))
             (instance $inner (instantiate $link (with "next" (func $host "next"))))
             (instance $outer (instantiate $link (with "next" (func $inner "run"))))
             (export "run" (func $outer "run")))"#
    )
}

type Run = TypedFunc<(u32,), (u32,)>;

#[test]
fn an_interface_serves_every_compatible_version_and_a_missing_one_is_named() {
    let (mut store, engine) = Some(Engine::default()).map(|engine| (Store::new(&engine, ()), engine)).unwrap();
    let mut linker = Linker::new(&engine);
    for (version, factor) in [("0.2.1", 10), ("0.2.9", 100), ("1.0.0", 1000)] {
        linker
            .instance(&format!("a:b/c@{version}"))
            .unwrap()
            .func_wrap("next", move |_, (n,): (u32,)| Ok((n * factor,)))
            .unwrap();
    }
    for (version, expected) in [("0.2.1", 30), ("0.2.0", 300), ("0.2.12", 300), ("1.7.0", 3000)] {
        let run: Run = instantiate(&mut store, &linker, &forwarding(&format!("a:b/c@{version}")))
            .get_typed_func(&store, "run")
            .unwrap();
        assert_eq!(run.call(&mut store, (1,)).unwrap(), (expected,));
    }

    let component = Component::new(&engine, forwarding("a:b/c@0.3.0")).unwrap();
    let error = linker.instantiate(&mut store, &component).unwrap_err();
    assert_eq!(error.downcast_ref::<MissingImport>().unwrap().name(), "a:b/c@0.3.0");
    assert!(
        error.to_string().starts_with("unknown import `next` of `a:b/c@0.3.0` (the host has a:b/c@0.2.1, "),
        "{error}"
    );
    linker.define_unknown_imports_as_traps(&component).unwrap();
    let run: Run = linker.instantiate(&mut store, &component).unwrap().get_typed_func(&store, "run").unwrap();
    assert_eq!(run.call(&mut store, (1,)).unwrap_err().downcast_ref::<WasmBacktrace>().unwrap().frames().len(), 2);

    linker
        .allow_shadowing(true)
        .instance("a:b/c@0.3.0")
        .unwrap()
        .func_wrap("next", |_, (n,): (i32,)| Ok((n,)))
        .unwrap();
    let error = linker.instantiate(&mut store, &component).unwrap_err().to_string();
    assert!(error.contains("func(n: u32) -> u32") && error.contains("(i32,)"), "{error}");
}

#[test]
fn a_call_through_two_components_waits_yields_and_can_be_dropped() {
    for mode in Mode::tiers() {
        let engine = Engine::new(mode.config().consume_fuel(true)).unwrap();
        let (mut store, mut linker) = (Store::new(&engine, ()), Linker::new(&engine));
        let slowly = linker.instance("host").unwrap().func_wrap_async("next", |_, (n,): (u32,)| {
            let mut steps = [Poll::Pending, Poll::Ready(Ok((2 * n,)))].into_iter();
            Box::new(std::future::poll_fn(move |_| steps.next().unwrap()))
        });
        slowly.and_then(|()| store.set_fuel(1000)).and_then(|()| store.fuel_async_yield_interval(Some(1))).unwrap();
        let run: Run = instantiate(&mut store, &linker, &forwarding("host")).get_typed_func(&store, "run").unwrap();
        let context = &mut Context::from_waker(Waker::noop());
        {
            let mut call = pin!(run.call_async(&mut store, (5,)));
            let (polls, result) = (0..)
                .find_map(
                    |polls| if let Poll::Ready(it) = call.as_mut().poll(context) { Some((polls, it)) } else { None },
                )
                .unwrap();
            assert!(polls >= 3 && result.unwrap() == (14,), "{mode}");
        }
        assert!(pin!(run.call_async(&mut store, (5,))).poll(context).is_pending());
        assert_eq!(trap(run.call(&mut store, (5,))), CanonicalTrap::CannotEnter);
    }
}

#[test]
fn the_host_cannot_enter_the_instance_that_called_it() {
    let mut store = Store::<Option<Run>>::default();
    let mut linker = Linker::<Option<Run>>::new(store.engine());
    linker
        .instance("host")
        .unwrap()
        .func_wrap("next", |store, params| store.data().unwrap().call(store, params))
        .unwrap();
    let run = instantiate(&mut store, &linker, &forwarding("host")).get_typed_func(&store, "run").unwrap();
    *store.data_mut() = Some(run);
    assert_eq!(trap(run.call(&mut store, (0,))), CanonicalTrap::CannotEnter);
}

#[test]
fn the_host_may_supply_a_core_module() {
    let text = r#"(component
        (import "code" (core module $code (import "a" "x" (global i32)) (import "a" "y" (global i32)) (export "f" (func (result i32)))))
        (core module $a (global (export "x") i32 (i32.const 1)) (global (export "y") i32 (i32.const 2)))
        (core instance $a (instantiate $a))
        (core instance $code (instantiate $code (with "a" (instance $a))))
        (func (export "f") (result u32) (canon lift (core func $code "f"))))"#;
    let run = |module: &str| {
        let mut store = Store::<()>::default();
        let (mut linker, component) = (Linker::new(store.engine()), Component::new(store.engine(), text)?);
        linker.root().module("code", &Module::new(store.engine(), module)?)?;
        linker.instantiate(&mut store, &component)?.get_typed_func::<(), (u32,)>(&store, "f")?.call(&mut store, ())
    };
    assert_eq!(run(r#"(import "a" "y" (global i32)) (func (export "f") (result i32) (global.get 0))"#).unwrap(), (2,));
    for wrong in [
        "(module)",
        r#"(import "a" "z" (global i32)) (func (export "f"))"#,
        r#"(func (export "f"))"#,
        r#"(memory (export "f") 1)"#,
    ] {
        assert!(run(wrong).is_err(), "{wrong}");
    }
}

#[test]
fn what_does_not_load_says_why() {
    let engine = Engine::default();
    let refusal = |text: &str| Component::new(&engine, text).unwrap_err();
    assert!(refusal("(module)").to_string().contains("core module"));
    assert!(
        refusal("(component (type (map u8 u8)))").downcast::<Unsupported>().unwrap().to_string().contains("needs maps")
    );
    assert!(
        refusal("(component (core module (func i32.add)))")
            .downcast::<InvalidModule>()
            .unwrap()
            .to_string()
            .contains("core module at offset")
    );
    assert!(Component::new(&Engine::new(Config::new().wasm_component_model(false)).unwrap(), "(component)").is_err());

    // Each level instantiates the one before it twice.
    let level = |n: usize| {
        format!(
            "(component $c{n} (alias outer 1 {} (component $it)) (instance (instantiate $it)) (instance (instantiate $it)))",
            n - 1
        )
    };
    let bomb = format!(
        "(component (component $c0) {} (instance (instantiate $c60)))",
        (1..=60).map(level).collect::<String>()
    );
    assert!(refusal(&bomb).to_string().contains("limit"));
}

/// The first release with components wrote it, of the example `greeter.wat`. Never make it anew.
const FORMAT_1: &[u8] = include_bytes!("format-1.cwasm");

#[test]
fn an_image_of_format_1_from_another_build_runs() -> patchpoint::Result<()> {
    let mut store = Store::<()>::default();
    // SAFETY: it is our own image.
    let component = unsafe { Component::deserialize(store.engine(), FORMAT_1) }?;
    let instance = Linker::new(store.engine()).instantiate(&mut store, &component)?;
    let greeting = component.get_export_index(None, "example:greeter/greeting@1.0.0");
    let greet = component.get_export_index(greeting.as_ref(), "greet").unwrap();
    let greet = instance.get_typed_func::<(&str, &[u32]), ((String, u32),)>(&store, greet)?;
    assert_eq!(greet.call(&mut store, ("you", &[1, 2]))?, (("you".into(), 3),));
    Ok(())
}

#[test]
fn a_damaged_component_or_image_is_an_error_and_never_a_panic() {
    let engine = Engine::default();
    let (binary, image) = (
        patchpoint::text::assemble(forwarding("host").as_bytes()).unwrap(),
        engine.precompile_component(forwarding("host").as_bytes()).unwrap(),
    );
    for seed in seeds(0..3000) {
        let (random, mut damaged) = (
            &mut fastrand::Rng::with_seed(seed),
            [binary.clone(), crate::serving::HANDLER.clone()][seed as usize % 10 / 9].clone(),
        );
        let at = random.usize(8..damaged.len());
        if seed % 8 == 0 {
            damaged.truncate(at)
        } else {
            damaged[at] = [0, 1, 2, random.u8(..)][random.usize(..4)]
        }
        if let Ok(component) = Component::new(&engine, &damaged) {
            let mut linker = Linker::new(&engine);
            drop(
                linker
                    .define_unknown_imports_as_traps(&component)
                    .and_then(|()| linker.instantiate(Store::new(&engine, ()), &component)),
            );
        }
    }
    for length in (0..image.len()).step_by(7) {
        // SAFETY: it is our own image, and what is left of it has its checksums.
        assert!(unsafe { Component::deserialize(&engine, &image[..length]) }.is_err());
    }
    assert!(Component::new(&engine, &image).unwrap_err().to_string().contains("precompiled image"));
}
