//! `--all`: every compilation, and the function after every pass.

use patchpoint::Tier;
use patchpoint::inspect::{Explanation, Line, LineKind, Listing, Variable};

use super::code::whole;
use crate::view::{heading, show_heat};

/// For one tier or for all.
pub fn lines(explanation: &Explanation, tier: Option<Tier>) -> Vec<String> {
    let mut lines = explanation.history.clone();
    let mut section =
        |heading: &str, text: Vec<String>| lines.extend([String::new(), heading.into()].into_iter().chain(text));
    if tier.is_none_or(|tier| tier == Tier::Stack) {
        section("## Tier 0: stack code", whole(&explanation.stack_code));
    }
    for compilation in &explanation.compilations {
        section(&format!("## {}", heading(compilation)), Vec::new());
        section("### Variables", compilation.variables.iter().map(variable).collect());
        if !compilation.loops.is_empty() {
            section("### Loops", compilation.loops.clone());
        }
        for stage in &compilation.stages {
            section(&format!("### After {}", stage.pass), ir(&stage.listing));
        }
        match &compilation.code {
            Ok(code) if compilation.tier == Tier::Native => section("### Disassembly", whole(code)),
            Ok(code) => section("### Bytecode", whole(code)),
            Err(reason) => section("### No code", vec![reason.clone()]),
        }
    }
    lines
}

/// Each label says how often its block is expected to run.
fn ir(listing: &Listing) -> Vec<String> {
    let heats = listing.lines.iter().skip(1).map(|next| next.heat).chain([None]);
    let line = |((line, comment), heat): ((&Line, String), Option<_>)| {
        line.with_comment(';', &heat.filter(|_| line.kind == LineKind::Label).map_or(comment, show_heat))
    };
    listing.lines.iter().zip(listing.comments()).zip(heats).map(line).collect()
}

pub fn variable(Variable { name, origin, kind, reason, .. }: &Variable) -> String {
    format!("{name:8} {origin:11} {kind}: {reason}")
}
