//! The report for programs.

use serde_json::{Value, json};

use super::Report;
use super::figures::{Metric, Row};

pub fn json(report: &Report) -> Value {
    let function = |row: &Row| json!({"index": row.index, "name": row.name, "source": row.source, "with": side(row, 0), "without": side(row, 1)});
    json!({
        "functions": report.rows.iter().map(function).collect::<Vec<_>>(),
        "total": {"with": side(&report.total, 0), "without": side(&report.total, 1)},
    })
}

fn side(row: &Row, side: usize) -> Value {
    let count = |metric| row.figure(side, metric).map(|figure| figure.value as u64);
    let [time, compile] = [Metric::Time, Metric::Compile].map(|metric| row.figure(side, metric));
    json!({
        "code_bytes": count(Metric::Size),
        "instructions": count(Metric::Instructions),
        "executed": count(Metric::Executed),
        "self_seconds": time.map(|time| time.value),
        "self_seconds_spread": time.map(|time| time.spread),
        "compile_seconds": compile.map(|time| time.value),
        "compile_seconds_spread": compile.map(|time| time.spread),
    })
}
