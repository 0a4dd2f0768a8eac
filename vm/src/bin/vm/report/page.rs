//! The report as a page.

use std::fmt::{self, Display, Formatter};

use patchpoint::inspect;

use super::Report;
use super::figures::{Delta, Metric, Row};
use crate::html::{self, text};

/// The functions that the chart shows.
const CHARTED: usize = 12;

pub fn page(report: &Report) -> String {
    let body = fmt::from_fn(|f| {
        let [noise, inlining] = report.notes();
        writeln!(
            f,
            "<p>Each delta is how far “{}” is above or below “{}”. {noise} {inlining}</p>",
            report.sides()[0],
            report.sides()[1]
        )?;
        chart(f, report)?;
        table(f, report)?;
        codes(f, report)?;
        writeln!(f, "<script>\n{}</script>", include_str!("page.js"))
    });
    html::page(&report.title(), body).to_string()
}

/// A bar for each delta, to the left of its axis if it is a fall. Each column has a scale of its own.
fn chart(f: &mut Formatter, report: &Report) -> fmt::Result {
    let rows = || [&report.total].into_iter().chain(report.rows.iter().take(CHARTED));
    write!(f, "<h2>Deltas</h2>\n<table class=\"chart\"><thead><tr><th class=\"name\">function")?;
    report.metrics().try_for_each(|metric| write!(f, "<th>{}", metric.heading().trim_end_matches(", ms")))?;
    writeln!(f, "<tbody>")?;
    for row in rows() {
        write!(f, "<tr>{}", name(row))?;
        for (metric, delta) in deltas(report, row) {
            // A function that more than doubled should not flatten the others.
            let size = |delta: Delta| delta.ratio.abs().min(1.0);
            let scale = rows().filter_map(|row| row.delta(metric)).map(size).fold(0.01, f64::max);
            let length = 50.0 * size(delta) / scale;
            let (x, label, anchor) = if delta.ratio < 0.0 { (50.0 - length, 52, "start") } else { (50.0, 48, "end") };
            write!(f, "<td class=\"{}\"><svg><line x1=\"50%\" x2=\"50%\" y1=\"-25%\" y2=\"125%\"/>", class(delta))?;
            write!(f, "<rect x=\"{x:.1}%\" y=\"12%\" width=\"{length:.1}%\" height=\"76%\"/>")?;
            write!(f, "<text x=\"{label}%\" y=\"72%\" text-anchor=\"{anchor}\">{delta}</text></svg>")?;
        }
        writeln!(f)?;
    }
    writeln!(f, "</table>")
}

fn table(f: &mut Formatter, report: &Report) -> fmt::Result {
    write!(f, "<h2>Functions</h2>\n<div class=\"scroll\"><table id=\"functions\"><thead><tr><th>")?;
    report.metrics().try_for_each(|metric| write!(f, "<th colspan=\"3\">{}", metric.heading()))?;
    write!(f, "<tr><th class=\"name\"><button>function</button>")?;
    for heading in report.metrics().flat_map(|_| report.sides().into_iter().chain(["delta"])) {
        write!(f, "<th><button>{heading}</button>")?;
    }
    writeln!(f, "<tbody>")?;
    report.rows.iter().try_for_each(|row| table_row(f, report, row))?;
    write!(f, "<tfoot>")?;
    table_row(f, report, &report.total)?;
    writeln!(f, "</table></div>")
}

fn table_row(f: &mut Formatter, report: &Report, row: &Row) -> fmt::Result {
    write!(f, "<tr>{}", name(row))?;
    for (metric, delta) in deltas(report, row) {
        for figure in (0..2).filter_map(|side| row.figure(side, metric)) {
            write!(f, "<td data-value=\"{:e}\">{}", figure.value, metric.show(figure))?;
        }
        write!(f, "<td data-value=\"{:e}\" class=\"{}\">{delta}", delta.ratio.min(f64::MAX), class(delta))?;
    }
    writeln!(f)
}

fn codes(f: &mut Formatter, report: &Report) -> fmt::Result {
    writeln!(f, "<h2>Code</h2>")?;
    for (row, index) in report.rows.iter().filter_map(|row| Some((row, row.index?))) {
        let title = row.source.as_ref().map_or(row.label(), |source| format!("{} ({source})", row.label()));
        write!(f, "<details id=\"f{index}\"><summary>{}</summary><div class=\"columns\">", text(&title))?;
        for (side, config) in report.sides().iter().zip(&report.configs) {
            let code = inspect::listing(&report.module, config, index).unwrap_or_else(|error| error.to_string());
            write!(f, "<div><h3>{side}</h3><pre>{}</pre></div>", text(&code))?;
        }
        writeln!(f, "</div></details>")?;
    }
    Ok(())
}

fn deltas(report: &Report, row: &Row) -> impl Iterator<Item = (Metric, Delta)> {
    report.metrics().filter_map(|metric| Some((metric, row.delta(metric)?)))
}

/// The cell that names a row, and leads to its code.
fn name(row: &Row) -> impl Display {
    fmt::from_fn(move |f| match (row.index, text(&row.label())) {
        (Some(index), label) => write!(f, "<td class=\"name\" title=\"{label}\"><a href=\"#f{index}\">{label}</a>"),
        (None, label) => write!(f, "<td class=\"name\"><b>{label}</b>"),
    })
}

fn class(delta: Delta) -> &'static str {
    match delta.ratio {
        ratio if delta.is_noise || ratio == 0.0 => "noise",
        ..0.0 => "lower",
        _ => "higher",
    }
}
