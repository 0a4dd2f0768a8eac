//! Each kernel in each tier, already compiled, and from cold with the tiers changing as they do by default.

use criterion::{BatchSize, Criterion};
use patchpoint::{Config, Engine, Module, Tier};
use patchpoint_benches::{KERNELS, run};

fn main() {
    let mut criterion = Criterion::default().sample_size(30).configure_from_args();
    for kernel in KERNELS {
        let mut group = criterion.benchmark_group(kernel.name);
        let run_checked =
            |engine: &Engine, module: &Module| assert_eq!(run(engine, module, kernel.size), kernel.answer);

        for tier in [Tier::Stack, Tier::Bytecode, Tier::Native] {
            let engine = Engine::new(Config::new().max_tier(tier).eager(true)).unwrap();
            let module = Module::new(&engine, kernel.text).unwrap();
            run_checked(&engine, &module);
            // A tier that this build or processor lacks must not be reported with another's time.
            if module.stats().iter().all(|function| function.tier == tier) {
                group.bench_function(format!("tier {}", tier as u8), |bencher| {
                    bencher.iter(|| run_checked(&engine, &module))
                });
            }
        }

        let engine = Engine::default();
        group.bench_function("from cold", |bencher| {
            let load = || Module::new(&engine, kernel.text).unwrap();
            bencher.iter_batched_ref(load, |module| run_checked(&engine, module), BatchSize::PerIteration);
        });
        group.finish();
    }
    criterion.final_summary();
}
