//! The figures of a report, in rows that add up to its total.

use clap::ValueEnum;

use super::estimate::{Delta, Figure};
use crate::words::{counted, grouped};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Metric {
    /// Code size
    Size,
    /// Instructions in the code
    Instructions,
    /// Instructions run
    Executed,
    /// Self time
    Time,
    /// Compile time
    Compile,
}

impl Metric {
    pub const ALL: [Self; 5] = [Self::Size, Self::Instructions, Self::Executed, Self::Time, Self::Compile];

    pub fn name(self) -> &'static str {
        ["code bytes", "instructions", "executed", "self time", "compile time"][self as usize]
    }

    pub fn heading(self) -> String {
        format!("{}{}", self.name(), if self.is_time() { ", ms" } else { "" })
    }

    /// Its name in JSON.
    pub fn key(self) -> &'static str {
        ["code_bytes", "instructions", "executed", "self_seconds", "compile_seconds"][self as usize]
    }

    pub fn is_time(self) -> bool {
        matches!(self, Self::Time | Self::Compile)
    }

    /// A figure as people read it. Times are in seconds.
    pub fn show(self, figure: Figure) -> String {
        match self.is_time() {
            true => format!("{:.2} ±{:.2}", figure.value * 1e3, figure.spread * 1e3),
            false => grouped(figure.value as u64),
        }
    }
}

/// One metric on both sides.
#[derive(Clone, Copy)]
pub struct Compared {
    pub sides: [Figure; 2],
    pub delta: Delta,
}

impl Compared {
    pub fn unpaired(sides: [Figure; 2]) -> Self {
        Self { sides, delta: Delta::unpaired(sides) }
    }

    /// By how much the first side is below the second.
    pub fn saving(self) -> f64 {
        self.sides[1].value - self.sides[0].value
    }
}

/// By metric.
pub type Figures = [Option<Compared>; Metric::ALL.len()];

#[derive(Clone)]
pub struct Function {
    pub index: u32,
    /// As the module has it.
    pub name: Option<String>,
    pub label: String,
    /// `file:line:column`.
    pub source: Option<String>,
    /// On each side, the indices and labels of the functions as part of which it ran, by how much.
    pub inlined_into: [Vec<(u32, String)>; 2],
}

/// One function, or some together.
#[derive(Clone)]
pub struct Row {
    pub function: Option<Function>,
    pub label: String,
    figures: Figures,
}

impl Row {
    pub fn get(&self, metric: Metric) -> Option<Compared> {
        self.figures[metric as usize]
    }
}

pub struct Table {
    pub sides: [&'static str; 2],
    pub rows: Vec<Row>,
    /// The functions that have no row.
    pub others: Option<Row>,
    pub total: Row,
}

impl Table {
    /// Has the first `top` functions by a metric. `figures` gives the sums for those at some positions.
    pub fn new(
        sides: [&'static str; 2],
        functions: &[Function],
        figures: impl Fn(&[usize]) -> Figures,
        (sort, top): (Metric, usize),
    ) -> Self {
        let row = |(position, function): (usize, &Function)| {
            let label = function.label.clone();
            (position, Row { function: Some(function.clone()), label, figures: figures(&[position]) })
        };
        let mut rows: Vec<(usize, Row)> = functions.iter().enumerate().map(row).collect();
        // By both sides together. Where a figure is missing or equal, the next best tells.
        for metric in [Metric::Size, Metric::Executed, sort] {
            let key = |row: &Row| row.get(metric).map_or(0.0, |it| it.sides[0].value + it.sides[1].value);
            rows.sort_by(|(_, a), (_, b)| key(b).total_cmp(&key(a)));
        }
        let (all, mut rows): (Vec<usize>, Vec<Row>) = rows.into_iter().unzip();
        rows.truncate(top);
        let (sum, rest) = (|label, some| Row { function: None, label, figures: figures(some) }, &all[rows.len()..]);
        let others = (!rest.is_empty()).then(|| sum(counted(rest.len(), "other"), rest));
        Self { sides, rows, others, total: sum(format!("total of {}", all.len()), &all) }
    }

    /// The figures that it has.
    pub fn metrics(&self) -> impl Iterator<Item = Metric> + Clone {
        Metric::ALL.into_iter().filter(|&metric| self.total.get(metric).is_some())
    }

    pub fn all_rows(&self) -> impl Iterator<Item = &Row> + Clone {
        self.rows.iter().chain(&self.others).chain([&self.total])
    }
}

impl Function {
    /// Where it ran inlined, on either side.
    pub fn hosts(&self) -> Vec<&str> {
        let [first, second] = &self.inlined_into;
        first.iter().chain(second.iter().filter(|host| !first.contains(host))).map(|(_, label)| &**label).collect()
    }
}
