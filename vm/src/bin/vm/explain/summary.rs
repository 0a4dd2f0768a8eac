//! The explanation that a person will read to its end.

use patchpoint::inspect::{Compilation, Explanation, Listing, Variable};

use super::{changes, code, everything};
use crate::source::{self, SourceLine, Sources};
use crate::view::code_name;
use crate::words::{counted, cut, grouped, listed};

/// A function is small with so many lines of source, or of stack code.
const SMALL_SOURCE: usize = 40;
const SMALL_STACK_CODE: usize = 300;

/// How many lines each part may have, and the whole. The code gets what the others leave.
struct Room {
    whole: usize,
    source: usize,
    /// Of one kind.
    variables: usize,
    sentences: usize,
}

const FOR_SMALL: Room = Room { whole: 190, source: 50, variables: 5, sentences: 6 };
const FOR_LARGE: Room = Room { whole: 480, source: 90, variables: 8, sentences: 12 };

const LONGEST_SOURCE_LINE: usize = 140;

pub fn lines(explanation: &Explanation, compilation: &Compilation, sources: &mut Sources) -> Vec<String> {
    let (stack_code, code) = (&explanation.stack_code, compilation.code.as_ref().ok());
    let own = sources.lines([stack_code]);
    let is_small = (1..=SMALL_SOURCE).contains(&own.len()) || stack_code.lines.len() <= SMALL_STACK_CODE;
    let room = if is_small { FOR_SMALL } else { FOR_LARGE };
    let mut lines = first(explanation.history.clone(), room.sentences);
    let tier = compilation.tier as u8;

    if own.iter().any(|line| line.text.is_some()) {
        let source = sources.lines([stack_code].into_iter().chain(code));
        let counts = if is_counted(code) { ", with the instructions that ran for each line" } else { "" };
        section(&mut lines, &format!("Source{counts}"), source_lines(&source, code, room.source));
    } else {
        let missing = own.first().map(|line| line.file_and_number().0);
        let missing = missing.map(|file| format!("Its source, {file}, is not below this folder or the module's."));
        let is_short = stack_code.lines.len() <= room.source;
        let rest = format!("It has {}; --tier 0 shows them.", counted(stack_code.lines.len(), "line"));
        let shown = if is_short { code::whole(stack_code) } else { vec![rest] };
        section(&mut lines, "Tier 0: stack code", missing.into_iter().chain(shown).collect());
    }
    section(&mut lines, &format!("Passes for tier {tier}; --pass NAME shows one"), changes::lines(&compilation.stages));
    section(&mut lines, "Variables", variables(&compilation.variables, room.variables));
    section(&mut lines, "Loops", first(compilation.loops.clone(), room.sentences));

    let left = room.whole.saturating_sub(lines.len());
    let (heading, name) = (format!("Tier {tier}"), code_name(compilation.tier));
    match &compilation.code {
        Ok(listing) => {
            let counts = if is_counted(code) { ", with how often each block ran" } else { "" };
            let size = counted(listing.instructions().count(), "instruction");
            let part = code::hottest(listing, left).map(|mut part| {
                let which = if is_counted(code) { "its hottest blocks" } else { "its first blocks" };
                part.push(format!("These are {which}. For the rest, use --all or --html FILE."));
                part
            });
            section(
                &mut lines,
                &format!("{heading}: {name}, {size}{counts}"),
                part.unwrap_or_else(|| code::whole(listing)),
            );
        }
        Err(reason) => section(&mut lines, &format!("{heading}: no {name}"), vec![reason.clone()]),
    }
    lines
}

fn is_counted(code: Option<&Listing>) -> bool {
    code.is_some_and(|code| code.instructions().any(|line| line.heat.is_some()))
}

fn section(lines: &mut Vec<String>, heading: &str, text: Vec<String>) {
    if !text.is_empty() {
        lines.extend([String::new(), format!("## {heading}")].into_iter().chain(text));
    }
}

fn first(mut lines: Vec<String>, room: usize) -> Vec<String> {
    if lines.len() > room {
        let more = lines.len() - (room - 1);
        lines.splice(room - 1.., [format!("… {more} more, which --all shows")]);
    }
    lines
}

/// All of them, or those for which most ran.
fn source_lines(source: &[SourceLine], code: Option<&Listing>, room: usize) -> Vec<String> {
    let groups = code.map(source::by_origin).unwrap_or_default();
    let executed = |line: &SourceLine| source::executed(groups.get(&Some(&line.origin)).into_iter().flatten());
    let width = source.iter().map(executed).max().filter(|&most| most > 0).map_or(0, |most| grouped(most).len());
    let show = |kept: Vec<bool>| {
        let (mut lines, mut last) = (Vec::new(), None::<&SourceLine>);
        for (line, _) in source.iter().zip(kept).filter(|(line, is_kept)| *is_kept && line.text.is_some()) {
            let (file, number) = line.file_and_number();
            match last.replace(line) {
                Some(last) if line.follows(last) => {}
                Some(last) if last.file_and_number().0 == file => lines.push(format!("{:width$}     …", "")),
                _ => lines.push(format!("{file}:")),
            }
            let count = Some(executed(line)).filter(|&count| count > 0).map(grouped).unwrap_or_default();
            let text = cut(line.text.as_deref().unwrap_or_default(), LONGEST_SOURCE_LINE);
            lines.push(format!("{count:>width$} {number:5}  {text}").trim_end().into());
        }
        lines
    };
    let all = show(vec![true; source.len()]);
    if all.len() <= room {
        return all;
    }
    let mut part = show(code::choose(source.iter().map(|line| (executed(line), 1)).collect(), room - 1));
    part.truncate(room - 1);
    part.push(format!("The page of --html FILE has all {} lines.", source.len()));
    part
}

fn variables(variables: &[Variable], room: usize) -> Vec<String> {
    let of_kind = |kind: &str| variables.iter().filter(|variable| variable.kind == kind).collect::<Vec<_>>();
    let (free, mut lines) = (of_kind("free"), Vec::new());
    if !free.is_empty() {
        let mut origins: Vec<&str> = free.iter().map(|variable| &*variable.origin).collect();
        origins.dedup();
        lines.push(format!("{} free, for {}", free.len(), listed(origins.into_iter().map(|it| cut(it, 30)), room)));
    }
    for kind in ["fixed", "no-SSA", "indirect", "memory"] {
        lines.extend(first(of_kind(kind).into_iter().map(everything::variable).collect(), room));
    }
    lines
}
