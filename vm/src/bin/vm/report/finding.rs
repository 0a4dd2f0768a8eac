//! What a report says in words.

use super::Report;
use super::estimate::Delta;
use super::figures::{Metric, Row, Table};
use crate::words::{counted, listed, shortened};

/// So many functions or passes are named, each with at least this share.
const NAMED: usize = 3;
const SMALLEST_SHARE: f64 = 0.05;

/// With a wider margin, it says nothing that two times cannot be told apart.
const WIDEST_MARGIN: f64 = 0.1;

const LONGEST_NAME: usize = 40;

/// What was saved, where, and by which passes. The table has every function.
pub fn finding(report: &Report, table: &Table) -> String {
    if table.rows.is_empty() {
        return "No function was hot enough to be optimized. With --eager, all that run are reported.".into();
    }
    let subject = match report.against.is_about_ssa() {
        true => "With SSA, the hot functions".into(),
        false => format!("Against {}, the hot functions", report.against.text),
    };
    let delta = |metric| table.total.get(metric).map_or(Delta::TooFewSamples, |compared| compared.delta);
    let change = |metric, [lower, higher, same]: [&str; 3]| match delta(metric).ratio().unwrap_or(0.0) {
        0.0 => same.into(),
        ratio => format!("{:.1}% {}", 100.0 * ratio.abs(), if ratio < 0.0 { lower } else { higher }),
    };
    let time = match delta(Metric::Time) {
        Delta::TooFewSamples => None,
        known @ Delta::Known { margin, .. } if known.is_different() => {
            Some(format!("take {} (±{:.1})", change(Metric::Time, ["less time", "more time", ""]), 100.0 * margin))
        }
        Delta::Known { margin, .. } => {
            (margin <= WIDEST_MARGIN).then(|| format!("take the same time within ±{:.1}%", 100.0 * margin))
        }
    };
    let executed = change(Metric::Executed, ["fewer instructions", "more instructions", "as many instructions"]);
    let size = change(Metric::Size, ["less code", "more code", "as much code"]);
    let changes = time.into_iter().chain([format!("run {executed}"), format!("have {size}")]);
    let mut sentences = vec![format!("{subject} {}.", listed(changes, usize::MAX))];
    sentences.extend(cause(report, table));
    if report.looks_optimized && report.against.is_about_ssa() {
        sentences
            .push("The module looks optimized already, which leaves SSA less to save than a debug build would.".into());
    }
    sentences.join(" ")
}

fn cause(report: &Report, table: &Table) -> Option<String> {
    // By the exact figure, since a short function's time may be noise.
    let saving = |row: &Row| row.get(Metric::Executed).map_or(0.0, |compared| compared.saving());
    let total = Some(saving(&table.total)).filter(|&total| total != 0.0)?;
    let mut rows: Vec<&Row> = table.rows.iter().filter(|row| saving(row) / total >= SMALLEST_SHARE).collect();
    rows.sort_by(|a, b| saving(b).abs().total_cmp(&saving(a).abs()));
    let names = rows.iter().take(NAMED).map(|row| shortened(&row.label, LONGEST_NAME));
    let place = if rows.is_empty() {
        "spread over many functions".into()
    } else {
        format!("largest in {}", listed(names, NAMED))
    };
    let by_pass = report.by_pass.as_ref().filter(|_| total > 0.0);
    let passes = by_pass.iter().flat_map(|it| &it.passes).filter(|worth| worth.share >= SMALLEST_SHARE).take(NAMED);
    let passes = match listed(passes.map(|worth| worth.pass), NAMED) {
        none if none.is_empty() => none,
        some if by_pass.is_some_and(|it| it.is_whole) => format!(", and owes most to {some}"),
        some => format!(", and owes most to {some}, of the passes that there was time to try (--by-pass tries all)"),
    };
    Some(format!("The {} is {place}{passes}.", if total > 0.0 { "saving" } else { "loss" }))
}

/// How to read a table.
pub fn notes(report: &Report, table: &Table) -> Vec<String> {
    let (measured, time) = (&report.measured, |row: &Row| row.get(Metric::Time).map(|compared| compared.delta));
    let mut notes = vec![format!(
        "Times are means of {} on each side, ± their 99% intervals. A delta in brackets is within its interval.",
        counted(measured.runs, "run")
    )];
    if table.all_rows().any(|row| matches!(time(row), Some(Delta::TooFewSamples))) {
        let more = if measured.ran_out_of_time { "a longer --time" } else { "more --runs" };
        notes.push(format!(
            "Where a time has too few samples, go by the instructions executed, or try a larger input or {more}."
        ));
    } else if measured.ran_out_of_time {
        notes.push("A longer --time would narrow the intervals.".into());
    }
    if let share @ SMALLEST_SHARE.. = measured.share_outside() {
        notes.push(format!(
            "No row has the {:.0}% of a run that went to the host, the runtime and tier 0.",
            100.0 * share
        ));
    }
    notes
}
