//! Reads `expectations.txt`, whose head describes its format.

use libtest_mimic::Failed;
use patchpoint_tests::ScriptReport;

pub struct Expectations(Vec<(&'static str, Expected)>);

#[derive(Clone, Default)]
pub struct Expected {
    failed_lines: Vec<usize>,
    skipped: usize,
}

impl Expectations {
    pub fn parse(text: &'static str) -> Self {
        let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
        Self(lines.map(parse_line).collect())
    }

    pub fn of(&self, script: &str) -> Expected {
        self.0.iter().find(|&&(name, _)| name == script).map(|(_, expected)| expected.clone()).unwrap_or_default()
    }
}

fn parse_line(line: &str) -> (&str, Expected) {
    let number = |text: &str| text.parse().unwrap_or_else(|_| panic!("`{text}` is not a number, in `{line}`"));
    let (name, settings) = line.split_once(' ').unwrap_or_else(|| panic!("`{line}` expects nothing"));
    let mut expected = Expected::default();
    for setting in settings.split(' ') {
        match setting.split_once('=') {
            Some(("fails", lines)) => expected.failed_lines = lines.split(',').map(number).collect(),
            Some(("skips", count)) => expected.skipped = number(count),
            _ => panic!("`{setting}` is neither fails= nor skips=, in `{line}`"),
        }
    }
    (name, expected)
}

impl Expected {
    pub fn check(&self, report: &ScriptReport) -> Result<(), Failed> {
        if report.skipped == self.skipped
            && report.passed + report.skipped + report.failed_lines.len() > 0
            && report.failed_lines == self.failed_lines
        {
            return Ok(());
        }
        let ScriptReport { passed, skipped, failed_lines, reasons, .. } = report;
        Err(format!("{passed} passed, {skipped} skipped, failed at {failed_lines:?}: not as expected\n{reasons}")
            .into())
    }
}
