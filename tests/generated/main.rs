//! Random programs must do the same in every mode as in tier 0.
//!
//! `SEEDS=A..B` tries other programs than the usual few.

mod program;

use patchpoint::{Engine, Instance, Module, Store, WasmBacktrace};
use patchpoint_tests::Mode;

#[test]
fn every_mode_agrees_with_tier_0() {
    let seeds = std::env::var("SEEDS").unwrap_or("0..25".into());
    let (first, end) = seeds.split_once("..").expect("SEEDS is a range");
    let modes = [Mode::all(), Mode::with_fewer_passes()].concat();
    let mut patchpoint_entries = 0;
    for seed in first.parse::<u64>().unwrap()..end.parse().unwrap() {
        let text = program::generate(seed);
        let (expected, _) = observe(&modes[0], &text, seed);
        // Each program meets every seventh mode.
        for mode in modes.iter().skip(1 + seed as usize % 7).step_by(7) {
            let (found, entries) = observe(mode, &text, seed);
            patchpoint_entries += entries;
            if let Some((expected, found)) = expected.iter().zip(&found).find(|(expected, found)| expected != found) {
                panic!("{text}\nseed {seed} with {mode}:\nexpected {expected}\nfound    {found}");
            }
        }
    }
    assert!(patchpoint_entries > 0, "no tier changed in mid-loop");
}

/// How each call ended, with the memory and in every third program the fuel that it left, and how often a running call changed tier.
fn observe(mode: &Mode, text: &str, seed: u64) -> (Vec<String>, u64) {
    let fuel = seed.is_multiple_of(3).then_some(seed * 7919 % 20_000);
    let engine = Engine::new(mode.config().consume_fuel(fuel.is_some())).unwrap();
    let module = Module::new(&engine, text).unwrap_or_else(|error| panic!("{text}\n{error}"));
    let mut store = Store::new(&engine, ());
    let instance = Instance::new(&mut store, &module, &[]).unwrap();
    let main = instance.get_typed_func::<i32, i64>(&mut store, "main").unwrap();
    let memory = instance.get_memory(&mut store, "memory").unwrap();
    let observe = |argument| {
        fuel.into_iter().for_each(|fuel| store.set_fuel(fuel).unwrap());
        let ending = main.call(&mut store, argument).map_err(|error| {
            // An exception's backtrace starts where it was last thrown again, which inlining may change.
            let backtrace = error.downcast_ref::<WasmBacktrace>().filter(|_| error.is::<patchpoint::Trap>());
            format!("{error} {backtrace:?}")
        });
        format!(
            "main({argument}) = {ending:?}, fuel {:?}, memory {:x?}",
            store.get_fuel().ok(),
            &memory.data(&store)[..program::USED_MEMORY]
        )
    };
    let observations = [0, 1, -1, 2, 77, i32::MIN, 1000, 3].map(observe).into();
    (observations, module.stats().iter().map(|function| function.patchpoint_entries).sum())
}
