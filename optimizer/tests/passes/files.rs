//! The tests in `files/`: each is a module in Wasm text, or a function in the IR's, followed by what passes make of it.
//! `BLESS=1 cargo test` writes the expectations anew.
//!
//! Lines that start with these words say what to do with the module's last function:
//!
//! - `;; run: NAME…` runs these passes, or with `all` the whole pipeline. Each such line has its own expectation.
//!   Among the names, `native`, `profiling`, `no-ssa`, `at-loop` and `details` change the job or the printing.
//! - `;; module: TEXT` gives the module around a function in IR.

use std::fs;
use std::path::Path;

use bumpalo::Bump;
use patchpoint_optimizer::{Entry, Options, Target, decode, ir, passes};

use crate::program::Module;

const EXPECTED: &str = "\n(; expected\n";
const SETTINGS: [&str; 5] = ["native", "profiling", "no-ssa", "at-loop", "details"];

#[test]
fn each_file_gives_what_it_expects() {
    let mut failures = Vec::new();
    for path in paths() {
        let text = fs::read_to_string(&path).unwrap();
        let input = text.split(EXPECTED).next().unwrap();
        let outputs: Vec<_> = runs(input).map(|words| format!("\n;; {words}\n{}", run(&path, input, words))).collect();
        let actual = format!("{input}{EXPECTED}{};)\n", outputs.concat());
        if std::env::var_os("BLESS").is_some() {
            fs::write(&path, actual).unwrap();
        } else if actual != text {
            failures.push(format!("{} should end in:\n{}", path.display(), outputs.concat()));
        }
    }
    assert!(failures.is_empty(), "{}\nIf that is right, run the tests with BLESS=1.", failures.join("\n"));
}

#[test]
fn each_pass_has_a_file() {
    let texts: Vec<_> = paths().map(|path| fs::read_to_string(path).unwrap()).collect();
    for pass in passes::all()
        .filter(|pass| !["slots", "fusion", "superinstructions", "register-allocation"].contains(&pass.name))
    {
        assert!(texts.iter().flat_map(|text| runs(text)).any(|words| words.contains(pass.name)), "{}", pass.name);
    }
}

fn paths() -> impl Iterator<Item = std::path::PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/passes/files");
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

fn runs(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| line.strip_prefix(";; run: "))
}

fn run(path: &Path, input: &str, words: &str) -> String {
    let (settings, names): (Vec<_>, Vec<_>) = words.split(' ').partition(|word| SETTINGS.contains(word));
    let has = |setting| settings.contains(&setting);
    let around = input.lines().find_map(|line| line.strip_prefix(";; module: "));
    let (module, arena) = (Module::from_text(around.unwrap_or(input)), Bump::new());
    let index = module.functions().end - 1;
    let entry = if has("at-loop") { Entry::Patchpoint(module.loops(index)[0]) } else { Entry::Call };
    let target = if has("native") { Target::Native } else { Target::Bytecode { profiling: has("profiling") } };
    let options = Options { ssa: !has("no-ssa"), verify: true, ..Options::default() };
    let job = module.job(index, entry, target, &options);
    let mut function = match around {
        Some(_) => ir::parse(&arena, input).unwrap_or_else(|error| panic!("{}: {error}", path.display())),
        None => decode::decode(&arena, &job).unwrap(),
    };
    let outcome =
        if names == ["all"] { passes::optimize(&mut function, &job) } else { passes::run(&mut function, &job, &names) };
    outcome.unwrap_or_else(|error| panic!("{}: {error}\n{function}", path.display()));
    let detailed = format!("{function:#}");
    assert_eq!(format!("{:#}", ir::parse(&arena, &detailed).unwrap()), detailed, "the text reads back as it was");
    if has("details") { detailed } else { function.to_string() }
}
