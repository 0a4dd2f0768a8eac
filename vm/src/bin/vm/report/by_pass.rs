//! What each pass adds to the saving in instructions run.
//!
//! Both sides lose one pass after another, from the last to the first. So a pass gets what it adds to those before it, what two could
//! each do is counted once, and the parts add up.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use patchpoint::inspect::{self, Counts};
use patchpoint::{Config, Result};

use crate::progress::ProgressLine;
use crate::replay::Replay;
use crate::words::grouped;

pub struct ByPass {
    /// The most valuable first.
    pub passes: Vec<Worth>,
    /// Whether there was time for every pass.
    pub is_whole: bool,
}

pub struct Worth {
    pub pass: &'static str,
    /// Its part of the saving, in instructions.
    pub saved: i64,
    /// That as a part of those that the second side runs.
    pub ratio: f64,
    /// And as a part of the saving.
    pub share: f64,
}

impl ByPass {
    /// Tries all passes, or those that use SSA, for as long as is `allowed`. With every pass, the sides have these `counts`.
    pub fn find(
        replay: &Replay,
        configs: &[Config; 2],
        counts: [&Counts; 2],
        is_about_ssa: bool,
        allowed: Duration,
    ) -> Result<Self> {
        let total = |counts: &Counts| counts.work.iter().map(|work| work.amount as i64).sum::<i64>();
        let [first, second] = counts.map(total);
        let candidates = patchpoint::passes().filter(|pass| pass.uses_ssa() || !is_about_ssa);
        let candidates: Vec<&str> = candidates.map(|pass| pass.name()).collect();
        let (start, mut progress) = (Instant::now(), ProgressLine::new("trying each pass".into()));
        let (mut configs, mut left, mut savings) = (configs.clone(), second - first, Vec::new());
        for &pass in candidates.iter().rev().take_while(|_| start.elapsed() < allowed) {
            let mut without = |side: usize| {
                inspect::count(&replay.module, configs[side].disable_pass(pass), |module| replay.run(module))
                    .map(|it| total(&it))
            };
            let now = without(1)? - without(0)?;
            savings.push((pass, std::mem::replace(&mut left, now) - now));
            progress.show(savings.len(), candidates.len());
        }
        savings.sort_by_key(|&(_, saved)| Reverse(saved));
        let part = |saved: i64, whole: i64| if whole == 0 { 0.0 } else { saved as f64 / whole as f64 };
        let worth =
            |&(pass, saved)| Worth { pass, saved, ratio: part(saved, second), share: part(saved, second - first) };
        Ok(Self { passes: savings.iter().map(worth).collect(), is_whole: savings.len() == candidates.len() })
    }

    pub const HEADINGS: [&str; 4] = ["pass", "instructions saved", "of all run", "share"];

    pub const NOTE: &str = "Each pass has what it adds to those before it in `vm passes`.";

    /// A row for each pass that makes a difference.
    pub fn rows(&self) -> impl Iterator<Item = [String; 4]> {
        self.passes.iter().filter(|worth| worth.saved != 0).map(|&Worth { pass, saved, ratio, share }| {
            let count = format!("{}{}", if saved < 0 { "-" } else { "" }, grouped(saved.unsigned_abs()));
            [pass.into(), count, format!("{:.1}%", 100.0 * ratio), format!("{:.0}%", 100.0 * share)]
        })
    }
}
