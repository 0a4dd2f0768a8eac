//! Runs a program, and lists what its hot functions compute once they are optimized, and which rules got them there.
//!
//! A harvest is text, with an item to a line, so that the harvests of several programs can be joined.

mod expressions;
mod fired;
mod run;
mod sequences;

use std::collections::BTreeMap;
use std::fmt;

pub use run::{Program, harvest};

use crate::{Error, Result};

/// What was seen of one item.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    /// An estimate of its share of the run, in percent.
    pub heat: f64,
    /// In how many places it stands.
    pub sites: usize,
    /// In how many of those nothing else uses what it computes on the way.
    pub alone: usize,
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        *self = Self {
            heat: self.heat + other.heat,
            sites: self.sites.saturating_add(other.sites),
            alone: self.alone.saturating_add(other.alone),
        };
    }
}

/// Items by their text.
pub type Items = BTreeMap<String, Tally>;

/// What was found in some runs.
#[derive(Default)]
pub struct Harvest {
    /// Expressions on integers, written as the patterns of rules.
    pub expressions: Items,
    /// Native sequences: what is live after each, a colon, and the instructions with `;` between them.
    pub sequences: Items,
    /// The rules that were applied, each with its place. `sites` says how often.
    pub rules: Items,
}

impl Harvest {
    /// Adds what a harvest's text lists.
    pub fn read(&mut self, text: &str) -> Result<()> {
        let lines =
            (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
        for (number, line) in lines {
            self.read_item(line).ok_or_else(|| Error::new(format!("line {number}: this is no item of a harvest")))?;
        }
        Ok(())
    }

    fn read_item(&mut self, line: &str) -> Option<()> {
        let [kind, heat, sites, alone, text] = line.splitn(5, '\t').collect::<Vec<_>>()[..] else { return None };
        let items = match kind {
            "expression" => &mut self.expressions,
            "sequence" => &mut self.sequences,
            "rule" => &mut self.rules,
            _ => return None,
        };
        *items.entry(text.into()).or_default() +=
            Tally { heat: heat.parse().ok()?, sites: sites.parse().ok()?, alone: alone.parse().ok()? };
        Some(())
    }
}

/// The hottest first, and then the most frequent.
pub fn by_heat(items: &Items) -> Vec<(&str, Tally)> {
    let mut sorted: Vec<_> = items.iter().map(|(text, &tally)| (text.as_str(), tally)).collect();
    sorted.sort_by(|(_, a), (_, b)| b.heat.total_cmp(&a.heat).then(b.sites.cmp(&a.sites)));
    sorted
}

impl fmt::Display for Harvest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "# kind\theat (%)\tsites\talone\titem")?;
        for (kind, items) in [("expression", &self.expressions), ("sequence", &self.sequences), ("rule", &self.rules)] {
            for (text, Tally { heat, sites, alone }) in by_heat(items) {
                writeln!(formatter, "{kind}\t{heat:.5}\t{sites}\t{alone}\t{text}")?;
            }
        }
        Ok(())
    }
}
