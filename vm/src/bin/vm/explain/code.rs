//! Code as lines for a terminal, with how often each part runs.

use std::cmp::Reverse;

use patchpoint::inspect::{Compilation, Line, LineKind, Listing};

use crate::failure::Failure;
use crate::source::count;
use crate::view::{heats, show_heat};
use crate::words::counted;

/// A longer straight run is taken in parts, so that some of it fits.
const LONGEST_BLOCK: usize = 40;

/// One line for each of a listing's.
pub fn whole(listing: &Listing) -> Vec<String> {
    let heats: Vec<String> = heats(&listing.lines).map(|heat| heat.map(show_heat).unwrap_or_default()).collect();
    let width = heats.iter().map(|heat| heat.chars().count()).max().unwrap_or(0);
    let line = |((line, comment), heat): ((&Line, String), String)| match width {
        0 => line.with_comment(';', &comment),
        _ => format!("{heat:>width$} {}", line.with_comment(';', &comment)),
    };
    listing.lines.iter().zip(listing.comments()).zip(heats).map(line).collect()
}

/// The blocks that ran the most instructions, in at most `room` lines; `None` if all of it fits.
pub fn hottest(listing: &Listing, room: usize) -> Option<Vec<String>> {
    if listing.lines.len() <= room {
        return None;
    }
    let is_same = |last: &Line, next: &Line| {
        next.kind != LineKind::Label && (last.heat.is_none() || next.heat.is_none() || last.heat == next.heat)
    };
    let blocks: Vec<&[Line]> = listing.lines.chunk_by(is_same).flat_map(|block| block.chunks(LONGEST_BLOCK)).collect();
    let weights = blocks.iter().map(|block| (block.iter().map(count).sum(), block.len()));
    let (kept, mut start, mut shown) = (choose(weights.collect(), room), 0, Vec::new());
    let all = whole(listing);
    for part in blocks.iter().zip(kept).collect::<Vec<_>>().chunk_by(|last, next| last.1 == next.1) {
        let length: usize = part.iter().map(|(block, _)| block.len()).sum();
        match part[0].1 {
            true => shown.extend_from_slice(&all[start..start + length]),
            false => shown.push(format!("  … {}", counted(length, "line"))),
        }
        start += length;
    }
    Some(shown)
}

/// Which of some parts to show, given the weight and the lines of each. A line goes to each gap. If any has weight, only such ones count.
pub fn choose(parts: Vec<(u64, usize)>, room: usize) -> Vec<bool> {
    let has_weights = parts.iter().any(|&(weight, _)| weight > 0);
    let mut order: Vec<usize> = (0..parts.len()).filter(|&part| !has_weights || parts[part].0 > 0).collect();
    order.sort_by_key(|&part| Reverse(parts[part].0));
    let (mut kept, mut used) = (vec![false; parts.len()], 1);
    for part in order {
        let is_gap = |other: Option<usize>| usize::from(other.and_then(|other| kept.get(other)) == Some(&false));
        let after = used - 1 + parts[part].1 + is_gap(part.checked_sub(1)) + is_gap(Some(part + 1));
        if after <= room {
            (kept[part], used) = (true, after);
        } else if !has_weights {
            break;
        }
    }
    kept
}

/// As GNU `as` reads it.
pub fn assembly(compilation: &Compilation) -> Result<Vec<String>, Failure> {
    let code = listing(compilation)?;
    let (heading, mark) =
        if cfg!(target_arch = "aarch64") { (".arch armv8-a+lse", "//") } else { (".intel_syntax noprefix", "#") };
    let lines = code.lines.iter().zip(code.comments()).map(|(line, comment)| line.with_comment(mark, &comment));
    Ok([heading.into()].into_iter().chain(lines).collect())
}

pub fn listing(compilation: &Compilation) -> Result<&Listing, Failure> {
    let name = crate::view::code_name(compilation.tier);
    compilation.code.as_ref().map_err(|reason| Failure::input(format!("the function has no {name}: {reason}")))
}
