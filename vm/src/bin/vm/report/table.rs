//! The report for a terminal.

use super::Report;
use super::figures::Row;
use crate::terminal;

/// Longer names are cut.
const NAME_WIDTH: usize = 32;

/// The table of the first `top` functions and the total of all.
pub fn lines(report: &Report, top: usize) -> Vec<String> {
    if report.functions == 0 {
        return vec!["No function was hot enough to be optimized. With --eager, all that run are reported.".into()];
    }
    let [first, second] = report.sides();
    let headings = report.metrics().flat_map(|_| [first, second, "delta"]);
    let mut rows = vec![["function"].into_iter().chain(headings).map(String::from).collect::<Vec<_>>()];
    rows.extend(report.rows.iter().take(top).map(|row| cells(report, row, row.label())));
    rows.push(cells(report, &report.total, format!("total of {}", report.functions)));

    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows[0].len()).map(width).collect();
    let mut groups = " ".repeat(widths[0]);
    for (metric, widths) in report.metrics().zip(widths[1..].chunks(3)) {
        groups += &format!(" | {:width$}", metric.heading(), width = widths.iter().sum::<usize>() + 4);
    }

    let mut lines = vec![String::new(), report.title(), String::new(), groups.trim_end().into()];
    let mut sources = [None].into_iter().chain(report.rows.iter().take(top).map(|row| row.source.as_ref()));
    for row in &rows {
        let mut line = format!("{:width$}", row[0], width = widths[0]);
        for (column, (cell, &width)) in row.iter().zip(&widths).enumerate().skip(1) {
            line += &format!("{}{cell:>width$}", if column % 3 == 1 { " | " } else { "  " });
        }
        line.extend(sources.next().flatten().map(|source| format!(" | {source}")));
        lines.push(line);
    }
    lines.push(String::new());
    lines.extend(report.notes());
    lines
}

fn cells(report: &Report, row: &Row, label: String) -> Vec<String> {
    let mut label = terminal::plain(label);
    if label.chars().count() > NAME_WIDTH {
        label = label.chars().take(NAME_WIDTH - 1).chain(['…']).collect();
    }
    let mut cells = vec![label];
    for metric in report.metrics() {
        cells.extend((0..2).map(|side| row.figure(side, metric).map(|figure| metric.show(figure)).unwrap_or_default()));
        cells.push(row.delta(metric).map(|delta| delta.to_string()).unwrap_or_default());
    }
    cells
}
