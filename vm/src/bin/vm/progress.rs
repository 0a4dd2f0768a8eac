//! A line that says how far long work has come. It is shown only on a terminal, and is gone afterwards.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use crate::terminal;

/// Shorter work shows nothing.
const WORTH_SHOWING: Duration = Duration::from_millis(500);

/// The most characters of a label. A line that wraps could not be written over.
const LONGEST_LABEL: usize = 60;

pub struct ProgressLine {
    label: String,
    /// `None` if standard error is not a terminal.
    start: Option<Instant>,
    /// The percentage that is shown.
    shown: Option<u64>,
}

impl ProgressLine {
    pub fn new(label: String) -> Self {
        let label = terminal::plain(label).chars().take(LONGEST_LABEL).collect();
        Self { label, start: io::stderr().is_terminal().then(Instant::now), shown: None }
    }

    pub fn show(&mut self, done: usize, total: usize) {
        let percent = 100 * done as u64 / total.max(1) as u64;
        if self.shown != Some(percent) && self.start.is_some_and(|start| start.elapsed() >= WORTH_SHOWING) {
            self.shown = Some(percent);
            overwrite(&self.line(percent));
        }
    }

    /// For work that ends at the latest when its time is up.
    pub fn show_time(&mut self, used: Duration, allowed: Duration) {
        self.show(used.min(allowed).as_millis() as usize, allowed.as_millis() as usize);
    }

    fn line(&self, percent: u64) -> String {
        format!("{}: {percent:3}%", self.label)
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        if let Some(percent) = self.shown {
            overwrite(&format!("{}\r", " ".repeat(self.line(percent).chars().count())));
        }
    }
}

fn overwrite(line: &str) {
    let _ = io::stderr().write_all(format!("\r{line}").as_bytes());
}
