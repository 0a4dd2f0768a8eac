//! A table for a terminal. It leaves out columns until it fits.

use super::by_pass::ByPass;
use super::figures::{Metric, Row, Table};
use crate::terminal;
use crate::words::{distinct, listed, shortened};

/// Names get at least the first width before columns go, and never more than the second.
const NAME_WIDTHS: [usize; 2] = [20, 48];
const NARROWEST_NAME: usize = 12;

/// How many sides each metric shows beside its delta, from the widest table to the narrowest. `None` leaves it out.
const LAYOUTS: [[Option<usize>; Metric::ALL.len()]; 7] = [
    [Some(2), Some(2), Some(2), Some(2), Some(2)],
    [Some(2), Some(1), Some(2), Some(2), Some(1)],
    [Some(1), Some(0), Some(1), Some(2), Some(0)],
    [Some(1), None, Some(1), Some(1), Some(0)],
    [Some(1), None, Some(1), Some(1), None],
    [Some(0), None, Some(0), Some(1), None],
    [Some(0), None, Some(0), Some(0), None],
];

pub fn lines(table: &Table) -> Vec<String> {
    let width = terminal::width().unwrap_or(usize::MAX);
    let longest = |lines: &[String]| lines.iter().map(|line| line.chars().count()).max().unwrap_or(0);
    let wanted = longest(&names(table, NAME_WIDTHS[0]));
    let layouts = LAYOUTS.iter().map(|layout| figures(table, layout));
    let figures =
        layouts.reduce(|wide, narrow| if wanted + longest(&wide) <= width { wide } else { narrow }).unwrap_or_default();
    let names = names(table, width.saturating_sub(longest(&figures)).clamp(NARROWEST_NAME, NAME_WIDTHS[1]));
    let join = |(name, figures): (&String, &String)| format!("{name:0$}{figures}", longest(&names)).trim_end().into();
    let mut lines: Vec<String> = names.iter().zip(&figures).map(join).collect();

    let sources: Vec<_> =
        table.rows.iter().map(|row| row.function.as_ref()?.source.as_ref().map(terminal::plain)).collect();
    if sources.iter().flatten().all(|source| longest(&lines) + 3 + source.chars().count() <= width) {
        lines[2..].iter_mut().zip(sources).for_each(|(line, source)| line.extend(source.map(|it| format!(" | {it}"))));
    }
    lines
}

/// Says where each function with a mark was inlined.
pub fn inlining(table: &Table) -> Option<String> {
    let short = |name: &str| shortened(name, NAME_WIDTHS[1]);
    let place = |row: &Row| {
        let function = row.function.as_ref()?;
        let (hosts, used) = (function.hosts(), function.inlined_into.each_ref().map(|hosts| !hosts.is_empty()));
        let side =
            if used[0] == used[1] { String::new() } else { format!(" ({} only)", table.sides[usize::from(used[1])]) };
        (!hosts.is_empty())
            .then(|| format!("{} into {}{side}", short(&row.label), listed(hosts.into_iter().map(short), 2)))
    };
    let places: Vec<String> = table.rows.iter().filter_map(place).collect();
    (!places.is_empty()).then(|| format!("* Counted here, wherever it was inlined: {}.", places.join("; ")))
}

pub fn passes(by_pass: &ByPass) -> Vec<String> {
    let rows = [ByPass::HEADINGS.map(String::from)].into_iter().chain(by_pass.rows());
    rows.map(|[pass, count, ratio, share]| format!("{pass:21} {count:>19} {ratio:>11} {share:>6}")).collect()
}

/// The first column, with its two lines of headings.
fn names(table: &Table, width: usize) -> Vec<String> {
    let functions = table.rows.iter().filter_map(|row| row.function.as_ref());
    let short = distinct(&functions.clone().map(|it| (it.index, &*it.label)).collect::<Vec<_>>(), width - 1);
    let marked = short.into_iter().zip(functions).map(|(name, it)| name + if it.hosts().is_empty() { "" } else { "*" });
    let sums = table.others.iter().chain([&table.total]).map(|row| row.label.clone());
    [String::new(), "function".into()].into_iter().chain(marked).chain(sums).collect()
}

/// The rest of each line.
fn figures(table: &Table, layout: &[Option<usize>; Metric::ALL.len()]) -> Vec<String> {
    let mut lines = vec![String::new(); table.all_rows().count() + 2];
    for (metric, sides) in table.metrics().filter_map(|metric| Some((metric, layout[metric as usize]?))) {
        let mut group = vec![String::new(); lines.len()];
        for side in (0..sides).map(Some).chain([None]) {
            let cell = |row: &Row| {
                row.get(metric).map(|it| side.map_or(it.delta.to_string(), |side| metric.show(it.sides[side])))
            };
            let heading = side.map_or("delta", |side| table.sides[side]).to_string();
            let cells: Vec<String> =
                [heading].into_iter().chain(table.all_rows().map(|row| cell(row).unwrap_or_default())).collect();
            let width = cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0)
                + if side == Some(0) || sides == 0 { 0 } else { 2 };
            group[1..].iter_mut().zip(cells).for_each(|(line, cell)| *line += &format!("{cell:>width$}"));
        }
        let heading = if sides == 0 { metric.name().into() } else { metric.heading() };
        let width = group[1].chars().count().max(heading.len());
        group[0] = format!("{heading:width$}");
        lines.iter_mut().zip(group).for_each(|(line, cells)| *line += &format!(" | {cells:>width$}"));
    }
    lines
}
