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
}

impl ScriptReport {
    /// Runs the script `text` in `mode`.
    pub fn of(text: &str, mode: &Mode) -> Self {
        let run = Vm::new(["wast"]).args(mode.flags()).args(["-"]).input(text).run();
        let counts: Vec<usize> = run.stdout.split(' ').filter_map(|word| word.parse().ok()).collect();
        let &[passed, failed, skipped] = counts.as_slice() else { panic!("no summary:\n{}", run.stderr) };

        let failures = run.stderr.lines().filter(|line| line.contains(": failed: "));
        let failed_lines: Vec<_> = failures.filter_map(|line| line.split(':').nth(1)?.parse().ok()).collect();
        assert_eq!((failed_lines.len(), run.status), (failed, (failed > 0).into()), "{}", run.stderr);
        Self { passed, skipped, failed_lines, reasons: run.stderr }
    }
}
