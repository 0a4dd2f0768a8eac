//! The report for programs.

use serde_json::{Map, Value, json};

use super::Report;
use super::by_pass::Worth;
use super::figures::{Metric, Row, Table};

pub fn json(report: &Report, table: &Table) -> Value {
    let pass = |worth: &Worth| json!({"name": worth.pass, "executed_saved": worth.saved, "share": worth.share});
    json!({
        "finding": report.finding,
        "tier": report.measured.tier as u8,
        "runs": report.measured.runs,
        "functions": table.rows.iter().map(row).collect::<Vec<_>>(),
        "others": table.others.as_ref().map(row),
        "total": row(&table.total),
        "passes": report.by_pass.as_ref().filter(|it| it.is_whole).map(|it| it.passes.iter().map(pass).collect::<Vec<_>>()),
    })
}

fn row(row: &Row) -> Value {
    let delta = |metric: Metric| {
        let delta = row.get(metric).map(|compared| compared.delta).filter(|delta| delta.ratio().is_some());
        let entry = delta.map(|it| json!({"ratio": it.ratio(), "margin": it.margin(), "different": it.is_different()}));
        (metric.key().into(), entry.into())
    };
    let deltas: Map<String, Value> = Metric::ALL.into_iter().map(delta).collect();
    let mut entry = json!({"with": side(row, 0), "without": side(row, 1), "delta": deltas});
    if let Some(function) = &row.function {
        entry["index"] = function.index.into();
        entry["name"] = function.name.clone().into();
        entry["source"] = function.source.clone().into();
        for (side, hosts) in ["with", "without"].into_iter().zip(&function.inlined_into) {
            entry[side]["inlined_into"] = hosts.iter().map(|&(index, _)| index).collect();
        }
    }
    entry
}

fn side(row: &Row, side: usize) -> Value {
    let mut entry = json!({});
    for (metric, figure) in Metric::ALL.into_iter().filter_map(|metric| Some((metric, row.get(metric)?.sides[side]))) {
        if metric.is_time() {
            entry[metric.key()] = figure.value.into();
            entry[format!("{}_spread", metric.key())] = figure.spread.into();
        } else {
            entry[metric.key()] = (figure.value as u64).into();
        }
    }
    entry
}
