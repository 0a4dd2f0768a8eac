//! Reads `expectations.txt`, whose head describes its format.

use libtest_mimic::Failed;
use patchpoint_tests::ScriptReport;

pub struct Expectations(Vec<(&'static str, Expected)>);

#[derive(Clone, Default)]
pub struct Expected {
    skips: usize,
    failed_lines: Vec<usize>,
}

impl Expectations {
    pub fn parse(text: &'static str) -> Self {
        let lines = text.lines().map(|line| line.split('#').next().unwrap_or_default());
        Self(lines.filter_map(parse_line).collect())
    }

    pub fn of(&self, script: &str) -> Expected {
        self.0.iter().find(|&&(name, _)| name == script).map(|(_, expected)| expected.clone()).unwrap_or_default()
    }
}

fn parse_line(line: &str) -> Option<(&str, Expected)> {
    let mut words = line.split_whitespace();
    let name = words.next()?;
    let number = |text: &str| text.parse().unwrap_or_else(|_| panic!("`{text}` is not a number, in `{line}`"));
    let mut expected = Expected::default();
    for word in words {
        match word.split_once('=') {
            Some(("skips", count)) => expected.skips = number(count),
            Some(("fails", lines)) => expected.failed_lines = lines.split(',').map(number).collect(),
            _ => panic!("`{word}` is neither skips= nor fails=, in `{line}`"),
        }
    }
    Some((name, expected))
}

impl Expected {
    pub fn check(&self, report: &ScriptReport) -> Result<(), Failed> {
        if report.skipped == self.skips
            && report.passed + report.skipped > 0
            && report.failed_lines == self.failed_lines
        {
            return Ok(());
        }
        let ScriptReport { passed, skipped, failed_lines, reasons } = report;
        Err(format!("{passed} passed, {skipped} skipped, failed at {failed_lines:?}: not as expected\n{reasons}")
            .into())
    }
}
