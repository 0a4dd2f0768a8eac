//! `--pass NAME`: a function before and after a pass.

use patchpoint::inspect::{Compilation, Line, Listing};
use similar::{Algorithm, DiffTag, capture_diff_slices_by_key, group_diff_ops};

use super::code::listing;
use crate::failure::Failure;
use crate::view::code_name;

/// So many lines that stay are shown around a change.
const CONTEXT: usize = 3;

/// A pass that leaves no trace in the IR may still make choices for the code, which is then compared with what it is `without` that pass.
pub fn lines(
    pass: &str,
    compilation: &Compilation,
    without: impl FnOnce() -> Result<Compilation, Failure>,
) -> Result<Vec<String>, Failure> {
    let (stages, tier, mut lines) = (&compilation.stages, compilation.tier as u8, Vec::new());
    let summary = patchpoint::passes().find(|own| own.name() == pass);
    lines.extend(summary.map(|own| format!("The pass {pass} {}.", own.summary())));
    let turns: Vec<_> = stages.iter().zip(stages.iter().skip(1)).filter(|(_, after)| after.pass == pass).collect();
    for (before, after) in &turns {
        lines.extend([String::new(), format!("## Tier {tier}: {pass}, after {}", before.pass)]);
        lines.extend(difference(&before.listing, &after.listing));
    }
    if turns.is_empty() {
        let changes = difference(listing(&without()?)?, listing(compilation)?);
        lines.push(match changes.is_empty() {
            true => format!("It changed nothing in tier {tier}."),
            false => format!("This is the {} without it (-) and with it (+).", code_name(compilation.tier)),
        });
        lines.extend(changes);
    }
    Ok(lines)
}

fn difference(old: &Listing, new: &Listing) -> Vec<String> {
    // The labels of native code are offsets, which move with every change.
    let key = |line: &Line| line.text.split(".L").next().unwrap_or_default().to_string();
    let changes = capture_diff_slices_by_key(Algorithm::Patience, &old.lines, &new.lines, key);
    let [old, new] = [old, new].map(|listing| listing.to_string().lines().map(String::from).collect::<Vec<_>>());
    let mut lines = Vec::new();
    for group in group_diff_ops(changes, CONTEXT) {
        lines.push("@@".into());
        for (tag, before, after) in group.iter().map(|change| change.as_tag_tuple()) {
            if tag == DiffTag::Equal {
                lines.extend(new[after].iter().map(|line| format!(" {line}")));
            } else {
                lines.extend(old[before].iter().map(|line| format!("-{line}")));
                lines.extend(new[after].iter().map(|line| format!("+{line}")));
            }
        }
    }
    lines
}
