//! `--against OPTIONS`: two codes side by side, line of source by line of source.

use std::collections::BTreeSet;

use patchpoint::inspect::{Compilation, Line, Origin};

use super::code::{choose, listing};
use crate::against::Against;
use crate::failure::Failure;
use crate::source::{Sources, by_origin, count, executed};
use crate::terminal;
use crate::view::code_name;
use crate::words::{counted, cut, grouped};

/// The most lines without `--all`, and the most for one line of source if that is not enough.
const ROOM: usize = 400;
const ROOM_FOR_ONE: usize = 24;

const WIDEST: usize = 140;
const NARROWEST: usize = 60;

/// What both sides made of one part of the source.
struct Group<'l> {
    origin: Option<&'l Origin>,
    sides: [Vec<&'l Line>; 2],
}

/// How wide a count is, and a side with it.
struct Columns {
    count: usize,
    side: usize,
}

pub fn lines(
    against: &Against,
    compilations: [&Compilation; 2],
    sources: &mut Sources,
    shows_all: bool,
) -> Result<Vec<String>, Failure> {
    let mut sides = [by_origin(listing(compilations[0])?), by_origin(listing(compilations[1])?)];
    let totals = sides.each_ref().map(|side| (side.values().flatten().count(), executed(side.values().flatten())));
    let origins: BTreeSet<_> = sides.iter().flat_map(|side| side.keys().copied()).collect();
    let group = |origin| Group { origin, sides: sides.each_mut().map(|side| side.remove(&origin).unwrap_or_default()) };
    let mut groups: Vec<Group> = origins.into_iter().map(group).collect();

    let shows_all = shows_all || groups.iter().map(|group| group.height() + 2).sum::<usize>() <= ROOM;
    let (most, is_counted) = (if shows_all { usize::MAX } else { ROOM_FOR_ONE }, totals[0].1 + totals[1].1 > 0);
    let mut kept = vec![true; groups.len()];
    if !shows_all {
        let has_run = |line: &&Line| !is_counted || count(line) > 0;
        groups.iter_mut().flat_map(|group| &mut group.sides).for_each(|side| side.retain(has_run));
        let part = |group: &Group| (executed(group.sides.iter().flatten()), group.height().min(most + 1) + 2);
        kept = choose(groups.iter().map(part).collect(), ROOM);
    }

    let width = terminal::width().unwrap_or(WIDEST).clamp(NARROWEST, WIDEST);
    let largest = groups.iter().flat_map(|group| group.sides.iter().map(executed)).max().unwrap_or(0);
    let columns = Columns { count: if is_counted { grouped(largest).len() } else { 0 }, side: (width - 3) / 2 };
    let mut lines = terminal::paragraph(&format!("Its {} {}.", code_name(compilations[0].tier), against.comparison()));
    lines.extend([String::new(), columns.row(against.sides().map(String::from))]);
    lines.push(columns.row(totals.map(|(size, ran)| match is_counted {
        true => format!("{}, {} ran", counted(size, "instruction"), grouped(ran)),
        false => counted(size, "instruction"),
    })));
    for (group, _) in groups.iter().zip(kept).filter(|&(_, is_kept)| is_kept) {
        lines.extend([String::new(), cut(&group.heading(sources, is_counted), width)]);
        let cell =
            |side: &Vec<&Line>, row: usize| side.get(row).map(|line| columns.instruction(line)).unwrap_or_default();
        lines.extend(
            (0..group.height().min(most)).map(|row| columns.row(group.sides.each_ref().map(|side| cell(side, row)))),
        );
        let rest = |side: &Vec<&Line>| {
            if side.len() > most { format!("… {} more", side.len() - most) } else { String::new() }
        };
        lines.extend((group.height() > most).then(|| columns.row(group.sides.each_ref().map(rest))));
    }
    if !shows_all {
        let which = if is_counted { "the instructions that ran, for the hottest lines" } else { "the first lines" };
        lines.extend([String::new(), format!("These are {which}. For the rest, add --all.")]);
    }
    Ok(lines)
}

impl Group<'_> {
    fn height(&self) -> usize {
        self.sides[0].len().max(self.sides[1].len())
    }

    fn heading(&self, sources: &mut Sources, is_counted: bool) -> String {
        let place = self.origin.map_or("on entry".into(), Origin::to_string);
        let [first, second] = self.sides.each_ref().map(|side| grouped(executed(side)));
        let counts = if is_counted { format!(" [{first} against {second}]") } else { String::new() };
        let text = self.origin.and_then(|origin| sources.text(origin)).unwrap_or_default();
        format!("{place}{counts}  {}", text.trim()).trim_end().into()
    }
}

impl Columns {
    fn instruction(&self, line: &Line) -> String {
        let count = line.heat.map(|_| grouped(count(line))).unwrap_or_default();
        let names = if line.names.is_empty() { String::new() } else { format!("  ; {}", line.names) };
        format!("{count:>width$}  {}{names}", line.text.trim(), width = self.count)
    }

    fn row(&self, cells: [String; 2]) -> String {
        let [left, right] = cells.map(|cell| cut(&cell, self.side));
        format!("{left:width$} | {right}", width = self.side).trim_end().into()
    }
}
