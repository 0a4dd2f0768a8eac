//! The table of passes is the order in which they first run, so what the table's constraints say holds of the pipeline.

use std::cell::RefCell;

use bumpalo::Bump;
use patchpoint_optimizer::ir::Function;
use patchpoint_optimizer::{EnteredAt, Job, PassOptions, Target, decode, passes};

use crate::processor::MADE_UP;
use crate::program::Module;

/// The passes that an observer is shown, each at its first run.
fn first_runs(target: Target) -> Vec<String> {
    let (module, options, arena) = (Module::from_text("(module (func))"), PassOptions::default(), Bump::new());
    let seen = RefCell::new(Vec::new());
    let observer = |name: &str, _: &Function| {
        if passes::all().any(|pass| pass.name == name) && !seen.borrow().iter().any(|earlier| earlier == name) {
            seen.borrow_mut().push(name.to_string());
        }
    };
    let job = Job { observer: Some(&observer), ..module.job(0, EnteredAt::Call, target, &options) };
    let mut function = decode::decode(&arena, &job).unwrap();
    passes::optimize(&mut function, &job, Some(&MADE_UP)).unwrap();
    if target == Target::Native {
        passes::prepare(&mut function, &job, &MADE_UP).unwrap();
    }
    seen.take()
}

#[test]
fn the_pipeline_follows_the_table() {
    let runs = [Target::Bytecode { profiling: true }, Target::Native].map(first_runs);
    let table = || passes::all().map(|pass| pass.name.to_string());
    for run in &runs {
        assert_eq!(*run, table().filter(|name| run.contains(name)).collect::<Vec<_>>());
    }
    let never: Vec<String> = table().filter(|name| !runs.concat().contains(name)).collect();
    assert_eq!(
        never,
        ["exits", "found-rules", "slots", "fusion", "superinstructions", "register-allocation"],
        "the decoder or a back end asks for these"
    );
}
