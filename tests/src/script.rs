//! Running a script with `vm wast`, and reading what it reports.

use crate::{Mode, Vm};

/// What `vm wast` reported.
pub struct ScriptReport {
    /// How many directives passed.
    pub passed: usize,
    /// How many were skipped.
    pub skipped: usize,
    /// The line of each that failed.
    pub failed_lines: Vec<usize>,
    /// Why they failed or were skipped.
    pub reasons: String,
    /// In a mode that compiles everything at once, the statistics of each function that is in a lower tier all the same.
    pub left_behind: Vec<String>,
}

impl ScriptReport {
    /// Runs the script `text` in `mode`.
    pub fn of(text: &str, mode: &Mode) -> Self {
        let stats = mode.eager_tier().map(|tier| (tier, tempfile::NamedTempFile::new().unwrap()));
        let option = stats.as_ref().map(|(_, file)| format!("--stats={}", file.path().display()));
        let run = Vm::new(["wast"]).args(mode.flags()).args(option).args(["-"]).input(text).run();
        let counts: Vec<usize> = run.stdout.split(' ').filter_map(|word| word.parse().ok()).collect();
        let &[passed, failed, skipped] = counts.as_slice() else { panic!("no summary:\n{}", run.stderr) };

        let failures = run.stderr.lines().filter(|line| line.contains(": failed: "));
        let failed_lines: Vec<_> = failures.filter_map(|line| line.split(':').nth(1)?.parse().ok()).collect();
        assert_eq!((failed_lines.len(), run.status), (failed, (failed > 0).into()), "{}", run.stderr);

        let mut left_behind = Vec::new();
        if let Some((tier, file)) = stats {
            let stats: serde_json::Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
            let functions = stats["functions"].as_array().unwrap().iter();
            left_behind.extend(functions.filter(|function| function["tier"] != tier as u8).map(ToString::to_string));
        }
        Self { passed, skipped, failed_lines, reasons: run.stderr, left_behind }
    }
}
