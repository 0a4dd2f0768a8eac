//! Our own scripts, in every mode: those in `scripts/`, and those that are too long to write out.
//!
//! Their loops run for thousands of turns, so that each `--tier-up-after` changes tier in the middle of one. Where
//! tiers should mix, the functions that matter have the indices 0 to 3, which `--only-functions` splits up.

mod large;

use std::path::Path;
use std::sync::Arc;

use libtest_mimic::{Arguments, Trial};
use patchpoint::Tier;
use patchpoint_tests::{Mode, ScriptReport};

fn main() {
    let mut trials = Vec::new();
    let mut add = |name: &str, text: String, modes: Vec<Mode>| {
        let text = Arc::<str>::from(text);
        // A script that runs in every mode is quick enough for a collection at every allocation.
        let precompiled = Mode::precompiled().into_iter().take(if modes.len() == Mode::all().len() { 2 } else { 1 });
        trials.extend(modes.into_iter().chain(precompiled).map(|mode| trial(name, Arc::clone(&text), mode)));
    };

    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("behaviour/scripts");
    let mut paths: Vec<_> = directory.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    for path in paths {
        add(path.file_name().unwrap().to_str().unwrap(), std::fs::read_to_string(&path).unwrap(), Mode::all());
    }
    // Without native code, a memory of 4 GiB is an allocation of that size.
    if Mode::top_tier() == Tier::Native {
        add("wrapping", include_str!("wrapping.wast").into(), Mode::main());
    }
    add("wide signatures", large::wide_signatures(), Mode::all());
    add("many locals", large::many_locals(), Mode::main());
    add("deep operand stack", large::deep_operand_stack(), Mode::main());
    add("many arms", large::many_arms(), Mode::main());
    add("long branches", large::long_branches(), Mode::main());
    add("crowded", large::crowded(0), Mode::main());
    add("crowded and nested", large::crowded(750), Mode::main());
    add("deep labels and far fields", large::deep_labels_and_far_fields(), Mode::main());
    add("many functions", large::many_functions(), Mode::main());

    let mut arguments = Arguments::from_args();
    arguments.quiet |= arguments.format.is_none() && !arguments.list;
    libtest_mimic::run(&arguments, trials).exit();
}

fn trial(name: &str, text: Arc<str>, mode: Mode) -> Trial {
    Trial::test(format!("{name} {mode}"), move || {
        let report = ScriptReport::of(&text, &mode);
        let all_passed = report.passed > 0 && report.skipped == 0 && report.failed_lines.is_empty();
        if all_passed { Ok(()) } else { Err(report.reasons.into()) }
    })
}
