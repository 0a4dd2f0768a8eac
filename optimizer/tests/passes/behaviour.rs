//! Random programs do the same before and after the pipeline: results, memory, globals, traps and backtraces.
//! `SEEDS=5000..9000` tries others.

use bumpalo::Bump;
use fastrand::Rng;
use patchpoint_optimizer::ir::Function;
use patchpoint_optimizer::{EnteredAt, Job, PassOptions, Target, decode, passes};

use crate::generator;
use crate::interpreter::Machine;
use crate::program::Module;
use crate::random::Choices;

const TARGETS: [Target; 3] =
    [Target::Bytecode { profiling: false }, Target::Bytecode { profiling: true }, Target::Native];

#[test]
fn optimizing_changes_no_behaviour() {
    let seeds = std::env::var("SEEDS").unwrap_or("0..250".into());
    let (first, end) = seeds.split_once("..").expect("SEEDS is a range");
    let (mut runs, mut returned, mut rebuilt) = (0, 0, 0);
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        let (text, mut random) = (generator::module(seed), Rng::with_seed(seed));
        let (module, arena, plain) = (Module::from_text(&text), Bump::new(), PassOptions::default());
        let decoded = |index, entry| decode::decode(&arena, &module.job(index, entry, Target::Native, &plain)).unwrap();
        let originals: Vec<Function> = module.functions().map(|index| decoded(index, EnteredAt::Call)).collect();
        for index in module.functions().skip(2) {
            let loops = module.loops(index);
            let at_loop = (!loops.is_empty()).then(|| EnteredAt::Patchpoint(random.pick(&loops)));
            for entry in at_loop.into_iter().chain([EnteredAt::Call]) {
                let original = decoded(index, entry);
                for target in TARGETS {
                    let mut options = options(&mut random);
                    // The interpreter here has no vectors; the `operators` suite runs those loops.
                    options.disabled.push("vectorization".into());
                    let mut job = module.job(index, entry, target, &options);
                    // One case in four has allowances that run out.
                    let allowed = random.usize(..4 * 12);
                    if allowed < 12 {
                        job = Job { budget: job.budget.with_allowances(0, allowed), ..job };
                    }
                    let mut function = decode::decode(&arena, &job).unwrap();
                    let case = format!("seed {seed}, {target:?}, {options:?}, {allowed} allowed");
                    let outcome = passes::optimize(&mut function, &job, Some(&crate::processor::MADE_UP));
                    let statistics = outcome.unwrap_or_else(|fault| panic!("{case}: {fault}\n{function}"));
                    rebuilt += usize::from(statistics.ssa_rounds > 1);
                    for _ in 0..6 {
                        let slots = slots(&mut random);
                        let [before, after] = [&original, &function].map(|function| {
                            let mut machine = Machine::new();
                            (machine.run(&originals, function, &slots), machine)
                        });
                        assert_eq!(before, after, "{case}, {slots:?}\n{original}\n{function}");
                        (runs, returned) = (runs + 1, returned + usize::from(before.0.is_ok()));
                    }
                }
            }
        }
    }
    assert!(3 * returned > runs, "only {returned} of {runs} runs got to their end");
    assert!(rebuilt > 0, "SSA was never built a second time");
}

fn options(random: &mut Rng) -> PassOptions {
    let options = PassOptions { verify: true, ..PassOptions::default() };
    match random.usize(..8) {
        0 => PassOptions { ssa: false, ..options },
        1 => PassOptions { level: random.usize(..6) as u8, ..options },
        2 => PassOptions { disabled: vec![random.pick(&Vec::from_iter(passes::all())).name.into()], ..options },
        _ => options,
    }
}

/// A value for each local of a generated function.
fn slots(random: &mut Rng) -> [u64; 8] {
    [false, false, true, false, false, true, true, true]
        .map(|is_wide| random.integer() & if is_wide { !0 } else { !0 >> 32 })
}
