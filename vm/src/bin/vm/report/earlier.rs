//! `--baseline`: compares the first side of a report with that of an earlier one.

use std::collections::HashMap;
use std::path::Path;

use clap::ValueEnum;
use patchpoint::Tier;
use serde_json::Value;

use super::estimate::{Delta, Figure};
use super::figures::{Compared, Function, Metric, Table};
use crate::failure::Failure;
use crate::input_file::InputFile;

/// One side's figures, by metric.
type Figures = [Option<Figure>; Metric::ALL.len()];

pub struct Earlier {
    pub file: InputFile,
    tier: Tier,
    functions: Vec<(Function, Figures)>,
    total: Figures,
}

/// By how much a total may grow.
#[derive(Clone, Copy)]
pub struct Threshold {
    metric: Metric,
    percent: f64,
}

impl Threshold {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let (metric, percent) = text.split_once('=').unwrap_or(("executed", text));
        let metric = Metric::from_str(metric, false)
            .map_err(|_| "the figures are size, instructions, executed, time and compile")?;
        let percent = percent.trim_end_matches('%').parse().ok().filter(|percent: &f64| percent.is_finite());
        Ok(Self { metric, percent: percent.ok_or("expected a percentage, as in 2 or time=5")? })
    }

    /// Only what the noise cannot explain fails.
    pub fn check(self, table: &Table) -> Result<(), Failure> {
        let (name, percent) = (self.metric.name(), self.percent);
        match table.total.get(self.metric).map(|compared| compared.delta) {
            Some(Delta::Known { ratio, margin }) if 100.0 * (ratio - margin) <= percent => Ok(()),
            Some(delta) => {
                Err(Failure::input(format!("{name} is {delta} against the baseline, and may be {percent:+}%")))
            }
            None => Err(Failure::input(format!("the baseline has no figure for {name}"))),
        }
    }
}

impl Earlier {
    pub fn read(path: &Path) -> Result<Self, Failure> {
        let file = InputFile::from(path.as_os_str());
        let bytes = file.read().map_err(|error| file.failure(error))?;
        let wrong =
            |cause: &dyn std::fmt::Display| file.failure(format_args!("this is not from `vm report --json`: {cause}"));
        let json: Value = serde_json::from_str(&patchpoint::text::decode(&bytes)).map_err(|error| wrong(&error))?;
        let function = |entry: &Value| {
            let (index, name) =
                (u32::try_from(entry["index"].as_u64()?).ok()?, entry["name"].as_str().map(String::from));
            let label = name.clone().unwrap_or(format!("function {index}"));
            Some((Function { index, name, label, source: None, inlined_into: Default::default() }, figures(entry)?))
        };
        let functions = json["functions"].as_array().and_then(|all| all.iter().map(function).collect());
        let (functions, total) =
            functions.zip(figures(&json["total"])).ok_or_else(|| wrong(&"it lacks some figures"))?;
        // A report that names no tier has counts only if it is of bytecode.
        let is_native = json["tier"].as_u64().map_or(total[Metric::Executed as usize].is_none(), |tier| tier == 2);
        Ok(Self { tier: if is_native { Tier::Native } else { Tier::Bytecode }, functions, total, file })
    }

    /// Functions are matched by name, and else by index. `now` has all of them.
    pub fn compare(&self, now: &Table, tier: Tier, order: (Metric, usize)) -> Result<Table, Failure> {
        if tier != self.tier {
            return Err(self
                .file
                .failure(format_args!("it is of tier {}, and this report of tier {}", self.tier as u8, tier as u8)));
        }
        let key = |function: &Function| function.name.clone().ok_or(function.index);
        let mut unmatched = HashMap::<_, Vec<&(Function, Figures)>>::new();
        let mut old: Vec<_> = self.functions.iter().collect();
        old.sort_by_key(|(function, _)| std::cmp::Reverse(function.index));
        old.into_iter().for_each(|entry| unmatched.entry(key(&entry.0)).or_default().push(entry));
        let mut rows: Vec<_> = now.rows.iter().filter_map(|row| Some((row.function.as_ref()?, row))).collect();
        rows.sort_by_key(|(function, _)| function.index);

        let (first_side, nothing) =
            (|row: &super::figures::Row| Metric::ALL.map(|it| Some(row.get(it)?.sides[0])), [None; 5]);
        let (mut functions, mut sides) = (Vec::new(), Vec::new());
        for (function, row) in rows {
            functions.push(Function { inlined_into: Default::default(), ..function.clone() });
            sides.push([
                first_side(row),
                unmatched.get_mut(&key(function)).and_then(Vec::pop).map_or(nothing, |old| old.1),
            ]);
        }
        let mut gone: Vec<_> = unmatched.into_values().flatten().collect();
        gone.sort_by_key(|(function, _)| function.index);
        functions.extend(gone.iter().map(|(function, _)| function.clone()));
        sides.extend(gone.iter().map(|&&(_, figures)| [nothing, figures]));

        let totals = [first_side(&now.total), self.total];
        let sums = |positions: &[usize]| {
            Metric::ALL.map(|metric| {
                let total = [totals[0][metric as usize]?, totals[1][metric as usize]?];
                let sum = |side: usize| {
                    let parts = positions.iter().filter_map(|&position| sides[position][side][metric as usize]);
                    parts.fold(Figure::exact(0.0), |a, b| Figure {
                        value: a.value + b.value,
                        spread: a.spread + b.spread,
                    })
                };
                Some(Compared::unpaired(if positions.len() == sides.len() { total } else { [sum(0), sum(1)] }))
            })
        };
        Ok(Table::new(["now", "before"], &functions, sums, order))
    }
}

fn figures(entry: &Value) -> Option<Figures> {
    let side = &entry["with"];
    let figure = |metric: Metric| {
        let spread = side[format!("{}_spread", metric.key())].as_f64().unwrap_or(0.0);
        Some(Figure { value: side[metric.key()].as_f64().filter(|&value| value >= 0.0)?, spread })
    };
    figure(Metric::Size).map(|_| Metric::ALL.map(figure))
}
