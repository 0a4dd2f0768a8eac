//! What each pass did to a function, in a line.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use patchpoint::inspect::{LineKind, Stage};

use crate::words::{counted, cut, listed};

/// So many kinds of instruction are named, of those that went and of those that came.
const NAMED: usize = 3;

/// All the turns of one pass.
#[derive(Default)]
struct Change<'s> {
    turns: usize,
    /// By how many the instructions of each kind grew.
    operations: BTreeMap<&'s str, i64>,
    blocks: i64,
    /// The instructions that are not as before.
    rewritten: usize,
    inlined: Vec<&'s str>,
}

/// The passes in the order of their first turns. Each line has how much it changed the number of instructions.
pub fn lines(stages: &[Stage]) -> Vec<String> {
    let mut changes = Vec::<(&str, Change)>::new();
    for (before, after) in stages.iter().zip(stages.iter().skip(1)) {
        let position = changes.iter().position(|(pass, _)| *pass == after.pass).unwrap_or(changes.len());
        changes.extend((position == changes.len()).then(|| (&*after.pass, Change::default())));
        changes[position].1.add(before, after);
    }
    let size = |label: &str, stage: &Stage| {
        let instructions = stage.listing.instructions().count();
        format!("{label:21}{instructions:6}  instructions in {}", counted(blocks(stage) as usize, "block"))
    };
    let line = |(pass, change): &(&str, Change)| {
        let turns = if change.turns > 1 { format!(" ({} turns)", change.turns) } else { String::new() };
        let growth = Some(change.operations.values().sum::<i64>()).filter(|&growth| growth != 0);
        format!("{pass:21}{:>6}  {}{turns}", growth.map_or("0".into(), |it| format!("{it:+}")), change.describe())
    };
    let [first, last] =
        [("as decoded", stages.first()), ("in the end", stages.last())].map(|(label, stage)| Some(size(label, stage?)));
    first.into_iter().chain(changes.iter().map(line)).chain(last).collect()
}

fn blocks(stage: &Stage) -> i64 {
    stage.listing.lines.iter().filter(|line| line.kind == LineKind::Label).count() as i64
}

/// The kind of the instruction on a line of the IR.
fn operation(text: &str) -> &str {
    text.split_once(" = ").map_or(text, |(_, rest)| rest).trim_start().split([' ', '[']).next().unwrap_or_default()
}

impl<'s> Change<'s> {
    fn add(&mut self, before: &'s Stage, after: &'s Stage) {
        self.turns += 1;
        self.blocks += blocks(after) - blocks(before);
        for (stage, step) in [(before, -1), (after, 1)] {
            stage
                .listing
                .instructions()
                .for_each(|line| *self.operations.entry(operation(&line.text)).or_default() += step);
        }
        let old: HashSet<&str> = before.listing.instructions().map(|line| &*line.text).collect();
        self.rewritten += after.listing.instructions().filter(|line| !old.contains(&*line.text)).count();
        let callees = after.listing.lines.iter().filter(|line| line.text.trim_start().starts_with("inlined "));
        for callee in callees.skip(before.inlined.len()) {
            let name =
                if callee.names.is_empty() { callee.text.split_whitespace().nth(1) } else { Some(&*callee.names) };
            self.inlined.extend(name.filter(|name| !self.inlined.contains(name)));
        }
    }

    fn describe(&self) -> String {
        let kinds = |verb: &str, sign: i64| {
            let mut kinds: Vec<_> = self.operations.iter().filter(|&(_, growth)| growth.signum() == sign).collect();
            kinds.sort_by_key(|&(_, growth)| Reverse(growth.abs()));
            let named = kinds.iter().take(NAMED).map(|(kind, growth)| format!("{} {kind}", growth.abs()));
            let rest: i64 = kinds.iter().skip(NAMED).map(|(_, growth)| growth.abs()).sum();
            let all = named.chain((rest > 0).then(|| format!("{rest} more")));
            (!kinds.is_empty()).then(|| format!("{verb} {}", listed(all, usize::MAX)))
        };
        let mut parts: Vec<String> = match self.inlined.is_empty() {
            true => kinds("removes", -1).into_iter().chain(kinds("adds", 1)).collect(),
            false => vec![format!("takes in {}", listed(self.inlined.iter().map(|name| cut(name, 30)), NAMED))],
        };
        let blocks = counted(self.blocks.unsigned_abs() as usize, "block");
        parts
            .extend((self.blocks != 0).then(|| format!("{blocks} {}", if self.blocks < 0 { "fewer" } else { "more" })));
        match self.rewritten {
            _ if !parts.is_empty() => parts.join("; "),
            0 => "moves instructions, or changes the variables' marks".into(),
            rewritten => format!("rewrites {}", counted(rewritten, "instruction")),
        }
    }
}
