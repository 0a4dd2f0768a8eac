//! The work and the memory of a compilation grow no faster than its function. Both are counted, so nothing is timed.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use patchpoint_optimizer::{Budget, EnteredAt, Error, Job, PassOptions, Target, bytecode};

use crate::program::Module;
use crate::shapes::{self, SHAPES};

/// The one is a power of two times the other, since vectors grow by doubling. A square would grow by 64.
const SIZES: [usize; 2] = [160, 1280];
const MOST_GROWTH: f64 = 12.0;

const TARGETS: &[Target] = &[
    Target::Bytecode { profiling: true },
    #[cfg(feature = "native")]
    Target::Native,
];

#[test]
fn every_shape_costs_in_proportion_to_its_size() {
    let mut faults = Vec::new();
    for &(name, shape) in SHAPES {
        let modules = SIZES.map(|size| Module::from_text(&shapes::module(shape, size)));
        for &target in TARGETS {
            let [small, large] = modules.each_ref().map(|module| {
                let (outcome, costs) = compile(module, target);
                outcome.unwrap_or_else(|error| panic!("{name}, {target:?}: {error}"));
                costs
            });
            if small.iter().zip(large).any(|(&small, large)| large as f64 > MOST_GROWTH * small as f64) {
                faults.push(format!("{name}, {target:?}: steps and bytes grow from {small:?} to {large:?}"));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// Each of these bodies has a few thousand bytes, and would decode to millions of instructions.
#[test]
fn the_decoder_keeps_to_the_budget() {
    let (count, types) = (2000, "i32 ".repeat(1000));
    let (open, close) = ("block (type $results) ".repeat(count), "end ".repeat(count));
    let labels: String = (0..count).map(|label| format!("{label} ")).collect();
    for body in [
        "call $many call $sink ".repeat(count),
        format!("{open} call $many call $many local.get 0 br_table {labels} {close}"),
        format!("block (type $results) call $many call $many {} br 0 end", "local.get 0 br_if 0 ".repeat(count)),
        format!(
            "block (type $results) try_table {} call $many br 1 end unreachable end",
            "(catch $tag 0)".repeat(count)
        ),
    ] {
        let module = Module::from_text(&format!(
            r#"(type $results (func (result {types})))
            (import "host" "many" (func $many (type $results))) (import "host" "sink" (func $sink (param {types})))
            (tag $tag (param {types})) (func (param i32) {body} return)"#
        ));
        let (outcome, [steps, bytes]) = compile(&module, TARGETS[0]);
        assert_eq!(outcome, Err(Error::OverBudget), "{}", &body[..40]);
        assert!(steps < 100_000_000 && bytes < steps, "{}: {steps} steps, {bytes} bytes", &body[..40]);
    }
}

/// Compiles the last function, and counts the steps and the bytes that it takes. Allowances have no fixed part, so that
/// a small function behaves like a huge one.
fn compile(module: &Module, target: Target) -> (Result<(), Error>, [u64; 2]) {
    let options = PassOptions { verify: false, ..PassOptions::default() };
    let job = module.job(module.functions().end - 1, EnteredAt::Call, target, &options);
    let job = Job { budget: job.budget.with_allowances(0, Budget::ALLOWED_PER_PART), ..job };
    let before = ALLOCATED.get();
    let outcome = match target {
        #[cfg(feature = "native")]
        Target::Native => patchpoint_optimizer::isa::x64::compile(&job, &Default::default()).map(drop),
        _ => bytecode::compile(&job, false).map(drop),
    };
    (outcome, [job.budget.spent(), ALLOCATED.get() - before])
}

thread_local! {
    static ALLOCATED: Cell<u64> = const { Cell::new(0) };
}

/// Counts the bytes that each thread ever asks for.
struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: it passes every request on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + layout.size() as u64);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}
