//! The runs of arithmetic on registers in a function's native code.

use super::{Items, Tally};
use crate::effects::{Effects, liveness};
use crate::isa::x64::X64;
use crate::isa::{Inst, Isa, Role};

const LENGTHS: std::ops::RangeInclusive<usize> = 2..=12;

/// Adds each run. `heat` is the function's, of which every instruction gets an equal part.
pub(super) fn gather(listing: &str, heat: f64, items: &mut Items) {
    let mut isa = X64::default();
    let lines: Vec<&str> = listing.lines().map(str::trim).filter(|line| !line.starts_with(".byte")).collect();
    let mut stretch = Vec::new();
    for line in &lines {
        match isa.parse(line).as_deref() {
            Ok(&[inst]) => stretch.push(inst),
            _ => {
                let reads_flags = line.starts_with('j') && !line.starts_with("jmp");
                gather_stretch(&std::mem::take(&mut stretch), reads_flags, heat / lines.len() as f64, items);
            }
        }
    }
}

/// All registers are taken to be live after a stretch of straight code. The flags are only if a branch ends it.
fn gather_stretch(stretch: &[Inst], reads_flags: bool, heat: f64, items: &mut Items) {
    let isa = X64::default();
    let is_access = |inst: &Inst| isa.forms()[inst.opcode].touches_memory();
    if !stretch.split(is_access).any(|run| LENGTHS.contains(&run.len())) {
        return;
    }
    let at_end = isa.cells().iter().map(|cell| if cell.role != Role::Flag || reads_flags { u64::MAX } else { 0 });
    let (live, mut start) = (liveness(&isa, stretch, &at_end.collect::<Vec<_>>()), 0);
    for run in stretch.split(is_access) {
        let live = &live[start + run.len()];
        start += run.len() + 1;
        if LENGTHS.contains(&run.len()) {
            // Only the cells that the run uses are listed, so a shorter one may count on a spare register.
            let effects: Vec<_> = run.iter().map(|inst| Effects::of(&isa, inst)).map(|it| (it.reads(), it)).collect();
            let is_used = |cell: usize| effects.iter().any(|(reads, effects)| reads[cell] != 0 || effects.writes(cell));
            let names = isa.cells().iter().enumerate().filter(|&(cell, _)| live[cell] != 0 && is_used(cell));
            let names: Vec<_> = names.map(|(_, cell)| cell.name.as_str()).collect();
            let text = format!("{}: {}", names.join(","), isa.print(run, live).trim_end().replace('\n', "; "));
            *items.entry(text).or_default() += Tally { heat: heat * run.len() as f64, sites: 1, alone: 1 };
        }
    }
}
