//! The optimizer's throughput, in bytes of WebAssembly, by the engine's own measure of its compile time.
//!
//! The three shapes hold the same amount of code, so a cost that grows faster than a function does shows between them.

use std::time::Duration;

use criterion::{Criterion, Throughput};
use patchpoint::{Config, Engine, Module, Tier};
use patchpoint_benches::{generated_module, run};

fn main() {
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    for (shape, functions, steps) in
        [("small functions", 200, 20), ("large functions", 10, 400), ("one function", 1, 4000)]
    {
        let bytes = generated_module(functions, steps);
        let mut group = criterion.benchmark_group(format!("optimizing {shape}"));
        group.throughput(Throughput::Bytes(bytes.len() as u64));
        for (tier, ssa) in
            [(Tier::Bytecode, false), (Tier::Bytecode, true), (Tier::Native, false), (Tier::Native, true)]
        {
            let engine = Engine::new(Config::new().max_tier(tier).eager(true).ssa(ssa)).unwrap();
            // A tier that this build or processor lacks must not be reported with another's time.
            if compile_time(&engine, &bytes, tier).is_some() {
                let name = format!("tier {}{}", tier as u8, if ssa { "" } else { " without SSA" });
                group.bench_function(name, |bencher| {
                    bencher.iter_custom(|count| (0..count).map(|_| compile_time(&engine, &bytes, tier).unwrap()).sum());
                });
            }
        }
        group.finish();
    }
    criterion.final_summary();
}

/// The time to compile all of a new module, if all of it reached `tier`.
fn compile_time(engine: &Engine, bytes: &[u8], tier: Tier) -> Option<Duration> {
    let module = Module::new(engine, bytes).unwrap();
    run(engine, &module, 1);
    module.stats().iter().map(|function| (function.tier == tier).then_some(function.compile_time)).sum()
}
