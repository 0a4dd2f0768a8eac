//! The report as a page.

use std::fmt::{self, Display, Formatter};

use patchpoint::inspect::{self, Explanation, Scope};

use super::by_pass::ByPass;
use super::estimate::Delta;
use super::figures::{Function, Row, Table};
use super::{Report, finding};
use crate::html::{self, text};
use crate::source::Sources;
use crate::view::{self, Subject};
use crate::words::{listed, shortened};

/// The functions that the chart shows.
const CHARTED: usize = 12;

/// The views of so many functions have every stage. The others have the source and both codes, which keeps the page small.
const WITH_STAGES: usize = 20;

const LONGEST_NAME: usize = 40;

pub fn page(report: &Report, table: &Table, sources: &mut Sources) -> String {
    let functions = table.rows.iter().filter_map(|row| row.function.as_ref()).enumerate();
    let views: String =
        functions.filter_map(|(rank, function)| data(report, function, rank < WITH_STAGES, sources)).collect();
    let body = fmt::from_fn(|f| {
        let ([first, second], notes) = (table.sides, finding::notes(report, table).join(" "));
        writeln!(f, "<p class=\"finding\">{}</p>", text(&report.finding))?;
        chart(f, table)?;
        writeln!(f, "<p>Each delta is how far “{first}” is above or below “{second}”. {}</p>", text(&notes))?;
        figures(f, table)?;
        report.by_pass.iter().filter(|by_pass| by_pass.is_whole).try_for_each(|by_pass| passes(f, by_pass))?;
        writeln!(f, "<div id=\"view\" data-titled></div>\n{views}{}", view::SCRIPT)?;
        writeln!(f, "<script>\n{}</script>", include_str!("page.js"))
    });
    html::page(&report.title(), body).to_string()
}

fn data(report: &Report, function: &Function, has_stages: bool, sources: &mut Sources) -> Option<String> {
    let (index, tier) = (function.index, report.measured.tier);
    let explain = |side: usize, scope| -> Option<Explanation> {
        let mut explanation = inspect::explain(&report.module, &report.configs[side], index, scope).ok()?;
        let code = explanation.compilations.last_mut().and_then(|compilation| compilation.code.as_mut().ok());
        let counts = report.measured.sides[side].counts.instructions.get(&index);
        code.zip(counts).into_iter().for_each(|(code, counts)| code.set_counts(counts));
        Some(explanation)
    };
    let explanation = explain(0, if has_stages { Scope::Tier(tier) } else { Scope::Code(tier) })?;
    let other = explain(1, Scope::Code(tier))?;
    let title =
        &function.source.as_ref().map_or(function.label.clone(), |source| format!("{} ({source})", function.label));
    let against = other.compilations.last().map(|other| (report.against.sides(), other));
    Some(format!("{}\n", view::data(&Subject { index, title, explanation: &explanation, against }, sources)))
}

/// A bar for each delta, to the left of its axis if it is a fall. Each column has a scale of its own.
fn chart(f: &mut Formatter, table: &Table) -> fmt::Result {
    let rows = || [&table.total].into_iter().chain(table.rows.iter().take(CHARTED));
    write!(f, "<table class=\"chart\"><thead><tr><th class=\"name\">function")?;
    table.metrics().try_for_each(|metric| write!(f, "<th>{}", metric.name()))?;
    writeln!(f, "<tbody>")?;
    for row in rows() {
        write!(f, "<tr>{}", name(row, false))?;
        for (metric, delta) in table.metrics().filter_map(|metric| Some((metric, row.get(metric)?.delta))) {
            write!(f, "<td class=\"{}\">", class(delta))?;
            let Some(ratio) = delta.ratio() else {
                write!(f, "<small>too few samples</small>")?;
                continue;
            };
            // A function that more than doubled should not flatten the others.
            let size = |ratio: f64| ratio.abs().min(1.0);
            let scale = rows().filter_map(|row| row.get(metric)?.delta.ratio()).map(size).fold(0.01, f64::max);
            let length = 50.0 * size(ratio) / scale;
            let (x, label, anchor) = if ratio < 0.0 { (50.0 - length, 52, "start") } else { (50.0, 48, "end") };
            write!(f, "<svg><line x1=\"50%\" x2=\"50%\" y1=\"-25%\" y2=\"125%\"/>")?;
            write!(f, "<rect x=\"{x:.1}%\" y=\"12%\" width=\"{length:.1}%\" height=\"76%\"/>")?;
            write!(f, "<text x=\"{label}%\" y=\"72%\" text-anchor=\"{anchor}\">{delta}</text></svg>")?;
        }
        writeln!(f)?;
    }
    writeln!(f, "</table>")
}

fn figures(f: &mut Formatter, table: &Table) -> fmt::Result {
    write!(f, "<h2>Functions</h2>\n<div class=\"scroll\"><table id=\"functions\"><thead><tr><th>")?;
    table.metrics().try_for_each(|metric| write!(f, "<th colspan=\"3\">{}", metric.heading()))?;
    write!(f, "<tr><th class=\"name\"><button>function</button>")?;
    for heading in table.metrics().flat_map(|_| table.sides.into_iter().chain(["delta"])) {
        write!(f, "<th><button>{heading}</button>")?;
    }
    writeln!(f, "<tbody>")?;
    table.rows.iter().try_for_each(|row| figures_of(f, table, row))?;
    write!(f, "<tfoot>")?;
    table.others.iter().chain([&table.total]).try_for_each(|row| figures_of(f, table, row))?;
    writeln!(f, "</table></div>")
}

fn figures_of(f: &mut Formatter, table: &Table, row: &Row) -> fmt::Result {
    write!(f, "<tr>{}", name(row, true))?;
    for (metric, compared) in table.metrics().filter_map(|metric| Some((metric, row.get(metric)?))) {
        for figure in compared.sides {
            write!(f, "<td data-value=\"{:e}\">{}", figure.value, metric.show(figure))?;
        }
        let (delta, order) = (compared.delta, compared.delta.ratio().unwrap_or(0.0).min(f64::MAX));
        write!(f, "<td data-value=\"{order:e}\" class=\"{}\">{delta}", class(delta))?;
    }
    writeln!(f)
}

fn passes(f: &mut Formatter, by_pass: &ByPass) -> fmt::Result {
    write!(
        f,
        "<h2>Passes</h2>\n<p>{}</p>\n<table><thead><tr><th class=\"name\">{}",
        text(ByPass::NOTE),
        ByPass::HEADINGS.join("<th>")
    )?;
    writeln!(f, "<tbody>")?;
    by_pass.rows().try_for_each(|cells| writeln!(f, "<tr><td class=\"name\">{}", cells.join("<td>")))?;
    writeln!(f, "</table>")
}

/// The cell that names a row, and leads to its view.
fn name(row: &Row, has_hosts: bool) -> impl Display {
    fmt::from_fn(move |f| {
        let Some(function) = &row.function else { return write!(f, "<td class=\"name\"><b>{}</b>", text(&row.label)) };
        let (hosts, short) = (listed(function.hosts(), 3), shortened(&row.label, LONGEST_NAME));
        let title = if hosts.is_empty() { row.label.clone() } else { format!("{}, inlined into {hosts}", row.label) };
        write!(
            f,
            "<td class=\"name\" title=\"{}\"><a href=\"#f{}\">{}</a>",
            text(&title),
            function.index,
            text(&short)
        )?;
        if has_hosts && !hosts.is_empty() { write!(f, " <small>in {}</small>", text(&hosts)) } else { Ok(()) }
    })
}

fn class(delta: Delta) -> &'static str {
    match delta.ratio().filter(|_| delta.is_different()) {
        Some(..0.0) => "lower",
        Some(_) => "higher",
        None => "noise",
    }
}
