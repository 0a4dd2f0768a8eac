//! The tests in `files/`: each is a module in Wasm text, or a function in the IR's, followed by what passes make of it.
//!
//! Lines that start with these words say what to do with the module's last function:
//!
//! - `;; run: NAME…` runs these passes, or with `all` the whole pipeline.
//!   Among the names, `native`, `profiling`, `no-ssa`, `at-loop` and `details` change the job or the printing, and `huge` leaves
//!   no allowance, as if the function were.
//!   `exits` leaves out what a line `;; counts: 9 0, 0 9` did not see, which has the outcomes of each branch in turn.
//! - `;; module: TEXT` gives the module around a function in IR.

use std::fs;
use std::path::Path;

use bumpalo::Bump;
use patchpoint_optimizer::{EnteredAt, Exits, PassOptions, Target, decode, ir, passes};

use crate::expectations::{self, paths, runs};
use crate::processor::MADE_UP;
use crate::program::Module;

const FOLDER: &str = "passes/files";
const SETTINGS: [&str; 7] = ["exits", "native", "profiling", "no-ssa", "at-loop", "details", "huge"];

#[test]
fn each_file_gives_what_it_expects() {
    expectations::check_folder(FOLDER, run);
}

#[test]
fn each_pass_has_a_file() {
    let texts: Vec<_> = paths(FOLDER).map(|path| fs::read_to_string(path).unwrap()).collect();
    for pass in passes::all()
        .filter(|pass| !["slots", "fusion", "superinstructions", "register-allocation"].contains(&pass.name))
    {
        assert!(texts.iter().flat_map(|text| runs(text)).any(|words| words.contains(pass.name)), "{}", pass.name);
    }
}

fn run(path: &Path, input: &str, words: &str) -> String {
    let (settings, names): (Vec<_>, Vec<_>) = words.split(' ').partition(|word| SETTINGS.contains(word));
    let has = |setting| settings.contains(&setting);
    let around = input.lines().find_map(|line| line.strip_prefix(";; module: "));
    let (mut module, arena) = (Module::from_text(around.unwrap_or(input)), Bump::new());
    let counts = input.lines().filter_map(|line| line.strip_prefix(";; counts: ")).flat_map(|line| line.split(", "));
    module.outcomes = counts.map(|branch| branch.split(' ').map(|count| count.parse().unwrap()).collect()).collect();
    let exits = if has("exits") { Exits::Unreached } else { Exits::Never };
    let index = module.functions().end - 1;
    let entry = if has("at-loop") { EnteredAt::Patchpoint(module.loops(index)[0]) } else { EnteredAt::Call };
    let target = if has("native") { Target::Native } else { Target::Bytecode { profiling: has("profiling") } };
    let options = PassOptions { ssa: !has("no-ssa"), verify: true, exits, ..PassOptions::default() };
    let mut job = module.job(index, entry, target, &options);
    if has("huge") {
        job.budget = job.budget.with_allowances(0, 0);
    }
    let mut function = match around {
        Some(_) => ir::parse(&arena, input).unwrap_or_else(|error| panic!("{}: {error}", path.display())),
        None => decode::decode(&arena, &job).unwrap(),
    };
    let outcome = if names == ["all"] {
        passes::optimize(&mut function, &job, Some(&MADE_UP))
    } else {
        passes::run(&mut function, &job, &MADE_UP, &names)
    };
    outcome.unwrap_or_else(|error| panic!("{}: {error}\n{function}", path.display()));
    let detailed = format!("{function:#}");
    assert_eq!(format!("{:#}", ir::parse(&arena, &detailed).unwrap()), detailed, "the text reads back as it was");
    if has("details") { detailed } else { function.to_string() }
}
