//! The time before a program does anything of its own.

use criterion::{Criterion, Throughput};
use patchpoint::wasi::{self, WasiP1Ctx};
use patchpoint::{Config, Engine, Linker, Module, Tier};
use patchpoint_benches::{KERNELS, generated_module, run};

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    large_module(&mut criterion);
    fixed_costs(&mut criterion);
    criterion.final_summary();
}

fn large_module(criterion: &mut Criterion) {
    let bytes = generated_module(2000, 40);
    let validating = Engine::default();
    let lazy = Engine::new(Config::new().lazy_validation(true).max_tier(Tier::Stack)).unwrap();
    let load = |engine| Module::new(engine, &bytes).unwrap();

    let mut group = criterion.benchmark_group("loading");
    group.throughput(Throughput::Bytes(bytes.len() as u64));
    group.bench_function("lazily", |bencher| bencher.iter(|| load(&lazy)));
    group.bench_function("validated", |bencher| bencher.iter(|| load(&validating)));
    group.bench_function("and calling each function", |bencher| bencher.iter(|| run(&lazy, &load(&lazy), 1)));
    group.finish();
}

fn fixed_costs(criterion: &mut Criterion) {
    let engine = Engine::default();
    let small = Module::new(&engine, generated_module(1, 1)).unwrap();

    let mut group = criterion.benchmark_group("starting");
    group.bench_function("an engine", |bencher| bencher.iter(Engine::default));
    group.bench_function("a text module", |bencher| bencher.iter(|| Module::new(&engine, KERNELS[0].text).unwrap()));
    group.bench_function("an instance", |bencher| bencher.iter(|| run(&engine, &small, 0)));
    group.bench_function("a linker with WASI", |bencher| {
        bencher.iter(|| wasi::add_to_linker(&mut Linker::<WasiP1Ctx>::new(&engine), |context| context).unwrap());
    });
    group.finish();
}
