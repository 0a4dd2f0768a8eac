//! Files that end in what is expected of them. Each line `;; run: WORDS` in one asks for a run, and has its own
//! expectation. `BLESS=1 cargo test` writes the expectations anew.

use std::fs;
use std::path::{Path, PathBuf};

const EXPECTED: &str = "\n(; expected\n";

/// Checks each file in a folder of `tests`. `run` gets a file's path, its input and the words of one run.
pub fn check_folder(folder: &str, run: impl Fn(&Path, &str, &str) -> String) {
    let mut failures = Vec::new();
    for path in paths(folder) {
        let text = fs::read_to_string(&path).unwrap();
        let input = text.split(EXPECTED).next().unwrap();
        let outputs: String = runs(input).map(|words| format!("\n;; {words}\n{}", run(&path, input, words))).collect();
        assert!(!outputs.is_empty(), "{} has no line `;; run:`", path.display());
        let actual = format!("{input}{EXPECTED}{outputs};)\n");
        if std::env::var_os("BLESS").is_some() {
            fs::write(&path, actual).unwrap();
        } else if actual != text {
            failures.push(format!("{} should end in:\n{outputs}", path.display()));
        }
    }
    assert!(failures.is_empty(), "{}\nIf that is right, run the tests with BLESS=1.", failures.join("\n"));
}

pub fn paths(folder: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(folder);
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

pub fn runs(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| line.strip_prefix(";; run: "))
}
