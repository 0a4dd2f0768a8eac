//! From the measurements of several runs to one figure for each function, with its noise.

use std::collections::HashMap;
use std::fmt;

use clap::ValueEnum;
use patchpoint::Module;
use patchpoint::inspect::{self, Measurement};

use super::runs::Side;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Metric {
    /// Code size
    Size,
    /// Instructions in the code
    Instructions,
    /// Bytecode instructions run
    Executed,
    /// Self time
    Time,
    /// Compile time
    Compile,
}

impl Metric {
    pub const ALL: [Self; 5] = [Self::Size, Self::Instructions, Self::Executed, Self::Time, Self::Compile];

    pub fn heading(self) -> &'static str {
        ["code bytes", "instructions", "executed", "self time, ms", "compile time, ms"][self as usize]
    }

    pub fn is_time(self) -> bool {
        matches!(self, Self::Time | Self::Compile)
    }

    /// Its value in one run; times are in seconds.
    fn of(self, function: &Measurement) -> Option<f64> {
        match self {
            Self::Size => Some(function.code_bytes as f64),
            Self::Instructions => Some(function.instructions as f64),
            Self::Executed => function.executed.map(|count| count as f64),
            Self::Time => function.self_time.map(|time| time.as_secs_f64()),
            Self::Compile => Some(function.compile_time.as_secs_f64()),
        }
    }

    /// A figure as people read it.
    pub fn show(self, figure: Figure) -> String {
        if self.is_time() {
            let digits = if self == Self::Time { 1 } else { 2 };
            return format!("{:.digits$} ±{:.digits$}", figure.value * 1e3, figure.spread * 1e3);
        }
        let digits = format!("{:.0}", figure.value);
        let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
        groups.join(",")
    }
}

/// The median of some runs, and half their range or the error of sampling, whichever is more.
#[derive(Clone, Copy)]
pub struct Figure {
    pub value: f64,
    pub spread: f64,
}

/// One function, or the total.
pub struct Row {
    pub index: Option<u32>,
    pub name: Option<String>,
    /// `file:line:column`.
    pub source: Option<String>,
    /// By side, then by metric.
    figures: [[Option<Figure>; 5]; 2],
}

/// How the first side differs from the second.
#[derive(Clone, Copy)]
pub struct Delta {
    /// As a part of the second; infinite if that is zero and the first is not.
    pub ratio: f64,
    pub is_noise: bool,
}

/// A row for each function that both sides compiled, and their total.
pub fn rows(module: &Module, sides: &[Side; 2]) -> (Vec<Row>, Row) {
    let in_both = sides[0].timed[0].iter().filter(|function| find(&sides[1].timed[0], function.index).is_some());
    let indices: Vec<u32> = in_both.map(|function| function.index).collect();
    let names: HashMap<_, _> = inspect::functions(module).collect();
    let figures =
        |indices: &[u32]| sides.each_ref().map(|side| Metric::ALL.map(|metric| figure(side, metric, indices)));
    let row = |(&index, source): (&u32, _)| Row {
        index: Some(index),
        name: names[&index].map(String::from),
        source,
        figures: figures(&[index]),
    };
    let rows = indices.iter().zip(inspect::sources(module, &indices)).map(row).collect();
    (rows, Row { index: None, name: None, source: None, figures: figures(&indices) })
}

/// Puts the largest first, by both sides together. Where a figure is missing or equal, the next best tells.
pub fn sort(rows: &mut [Row], metric: Metric) {
    for metric in [Metric::Size, Metric::Executed, metric] {
        let key =
            |row: &Row| (0..2).filter_map(|side| row.figure(side, metric)).map(|figure| figure.value).sum::<f64>();
        rows.sort_by(|a, b| key(b).total_cmp(&key(a)));
    }
}

fn find(run: &[Measurement], index: u32) -> Option<&Measurement> {
    run.binary_search_by_key(&index, |function| function.index).ok().map(|position| &run[position])
}

/// The sum of a metric over some functions.
fn figure(side: &Side, metric: Metric, indices: &[u32]) -> Option<Figure> {
    let runs = if metric == Metric::Executed { std::slice::from_ref(&side.counted) } else { &side.timed };
    let sum = |run: &Vec<_>| indices.iter().try_fold(0.0, |sum, &index| Some(sum + metric.of(find(run, index)?)?));
    let mut values: Vec<f64> = runs.iter().map(sum).collect::<Option<_>>()?;
    values.sort_by(f64::total_cmp);
    let last = values.len() - 1;
    // A count of n samples varies by √n by chance alone, even if a few runs happen to agree.
    let period = Measurement::SAMPLING_PERIOD.as_secs_f64();
    let least = if metric == Metric::Time { period * (values[last] / period).max(1.0).sqrt() } else { 0.0 };
    Some(Figure {
        value: values[last / 2].midpoint(values[last.div_ceil(2)]),
        spread: least.max((values[last] - values[0]) / 2.0),
    })
}

impl Row {
    pub fn label(&self) -> String {
        match (&self.name, self.index) {
            (Some(name), _) => name.clone(),
            (None, Some(index)) => format!("function {index}"),
            (None, None) => "total".into(),
        }
    }

    pub fn figure(&self, side: usize, metric: Metric) -> Option<Figure> {
        self.figures[side][metric as usize]
    }

    pub fn delta(&self, metric: Metric) -> Option<Delta> {
        let (first, second) = (self.figure(0, metric)?, self.figure(1, metric)?);
        let difference = first.value - second.value;
        let ratio = if difference == 0.0 { 0.0 } else { difference / second.value };
        Some(Delta { ratio, is_noise: metric.is_time() && difference.abs() <= first.spread + second.spread })
    }
}

impl fmt::Display for Delta {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.is_noise, self.ratio.is_finite()) {
            (true, true) => write!(f, "({:+.0}%)", self.ratio * 100.0),
            (true, false) => f.write_str("(from 0)"),
            (false, true) => write!(f, "{:+.1}%", self.ratio * 100.0),
            (false, false) => f.write_str("from 0"),
        }
    }
}
