//! Follows one function through the optimizer.

use std::cell::RefCell;
use std::sync::Arc;

use patchpoint_optimizer::ir::{Function, Id, Position, Verdict};
use patchpoint_optimizer::{EnteredAt, Observer, bytecode};

use super::disassembly::disassemble;
use super::history::{entries, history};
use super::listing::{LineKind, Listing};
use super::rerun::again;
use super::symbols::Symbols;
use super::variables::{Variable, classify, describe_slot};
use crate::error::bail;
use crate::execute::validated;
use crate::tiering::{Counted, Tiering, compile_native};
use crate::{Config, Module, Result, Tier};

/// One function, from stack code to machine code. The texts are for people, and may change in any release.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Explanation {
    /// Why it did or did not move up a tier in the run, in sentences.
    pub history: Vec<String>,
    /// The instructions that tier 0 runs.
    pub stack_code: Listing,
    /// What the higher tiers make of it.
    pub compilations: Vec<Compilation>,
}

/// Which compilations an [`Explanation`] has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// For every tier that the settings allow, whether or not the run got it there, and for each patchpoint at which the run had it compiled.
    Everything,
    /// The one for calls in this tier, or in the highest that there is.
    Tier(Tier),
    /// The same, with its code alone.
    Code(Tier),
}

/// One trip through the optimizer.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compilation {
    /// The tier that it is for.
    pub tier: Tier,
    /// Where the loop is at which the code is entered, in words; `None` if it is entered by a call.
    pub patchpoint: Option<String>,
    /// The function as it was decoded, and after each pass that changed it.
    pub stages: Vec<Stage>,
    /// Its variables when SSA was first built, or as they were decoded if it never was; and then the slots of its shadow frame.
    pub variables: Vec<Variable>,
    /// Whether each innermost loop was vectorized, or why not, in sentences.
    pub loops: Vec<String>,
    /// The bytecode, or the assembly text; otherwise why there is none.
    pub code: Result<Listing, String>,
}

/// The function after one pass.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stage {
    /// The name of the pass.
    pub pass: String,
    /// The IR.
    pub listing: Listing,
    /// The function of each call that has been inlined so far.
    pub inlined: Vec<u32>,
    successors: Vec<Vec<(usize, f32)>>,
}

/// A block of a control-flow graph.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BasicBlock {
    /// Its part of the IR, one instruction to a line.
    pub text: String,
    /// The position of each block that may follow it, and how likely that is.
    pub successors: Vec<(usize, f32)>,
}

impl Stage {
    /// The control-flow graph. An edge leads to an earlier block only to close a cycle.
    pub fn blocks(&self) -> Vec<BasicBlock> {
        let lines = &self.listing.lines;
        let blocks =
            lines.chunk_by(|_, next| next.kind != LineKind::Label).filter(|block| block[0].kind == LineKind::Label);
        let text = |block: &[super::Line]| block.iter().map(|line| &*line.text).collect::<Vec<_>>().join("\n");
        blocks
            .zip(&self.successors)
            .map(|(block, successors)| BasicBlock { text: text(block), successors: successors.clone() })
            .collect()
    }
}

/// Explains a function of a module that has run, as it is compiled under `config`.
pub fn explain(earlier: &Module, config: &Config, function: u32, scope: Scope) -> Result<Explanation> {
    let (rerun, ran) = (prepare(earlier, config, function)?, earlier.used_tiering());
    let symbols = Symbols::new(&rerun.code.module, function, rerun.code.functions[function as usize].body())?;
    let wanted = match scope {
        Scope::Everything => entries(&ran.policy, function),
        Scope::Tier(tier) | Scope::Code(tier) => vec![(tier.min(rerun.policy.max_tier), EnteredAt::Call)],
    };
    let wanted = wanted.into_iter().filter(|&(tier, _)| Tier::Stack < tier && tier <= rerun.policy.max_tier);
    let follow = |(tier, entry)| follow(&rerun, &symbols, function, tier, entry, !matches!(scope, Scope::Code(_)));
    Ok(Explanation {
        history: history(&ran.policy, function, &symbols),
        stack_code: symbols.stack_code(),
        compilations: wanted.map(follow).collect(),
    })
}

/// A function's code in the highest tier, with no comments: its bytecode or its assembly text.
pub fn listing(earlier: &Module, config: &Config, function: u32) -> Result<String> {
    let Some(compilation) = explain(earlier, config, function, Scope::Code(Tier::Native))?.compilations.pop() else {
        bail!("the settings allow no tier above 0");
    };
    Ok(compilation.code.map_err(crate::Error::msg)?.lines.into_iter().map(|line| line.text + "\n").collect())
}

/// A rerun in which the function is validated.
fn prepare(earlier: &Module, config: &Config, function: u32) -> Result<Arc<Tiering>> {
    let (_, rerun) = again(earlier, config, Counted::None)?;
    let Some(own) = rerun.code.own_function(function) else { bail!("the module defines no function {function}") };
    validated(&rerun.code, own)?;
    Ok(rerun)
}

fn follow(
    rerun: &Tiering,
    symbols: &Symbols,
    index: u32,
    tier: Tier,
    entry: EnteredAt,
    has_stages: bool,
) -> Compilation {
    let patchpoint = if let EnteredAt::Patchpoint(offset) = entry { Some(symbols.place(offset)) } else { None };
    let (stages, variables, loops) = Default::default();
    let seen = RefCell::new((
        Compilation { tier, patchpoint, stages, variables, loops, code: Err(String::new()) },
        String::new(),
    ));
    let config = &rerun.policy.config().optimizer;
    let shown_after = if config.ssa && config.runs("ssa") { "ssa" } else { "decode" };
    let observer = |pass: &str, function: &Function| {
        let (Compilation { stages, variables, loops, .. }, last) = &mut *seen.borrow_mut();
        *loops = describe_loops(function, symbols);
        if pass == shown_after && variables.is_empty() {
            *variables = classify(function, symbols, pass == "ssa");
        }
        if pass == "shadow-frames" {
            variables.extend(function.frame_slots.iter().map(describe_slot));
        }
        let text = function.to_string();
        if text != *last {
            let successors = function
                .blocks
                .iter()
                .map(|block| block.succs.iter().map(|edge| (edge.block.index(), edge.probability)).collect());
            let inlined = function.inlined.iter().map(|call| call.function).collect();
            stages.push(Stage {
                pass: pass.into(),
                listing: symbols.ir(function, &text),
                inlined,
                successors: successors.collect(),
            });
            *last = text;
        }
    };
    let (function, observer) = (&rerun.code.functions[index as usize], has_stages.then_some(&observer as Observer));
    let code = rerun.compiler().with_job(function, tier, entry, observer, |job| match tier {
        Tier::Native => compile_native(job, &rerun.code.module).map(|(native, _)| disassemble(symbols, index, &native)),
        _ => bytecode::list(job).map(|code| symbols.bytecode(&code)),
    });
    Compilation { code: code.map_err(|error| error.to_string()), ..seen.into_inner().0 }
}

fn describe_loops(function: &Function, symbols: &Symbols) -> Vec<String> {
    let describe = |&(Position { offset, inlined }, verdict): &(Position, Verdict)| {
        let callee = inlined.checked_sub(1).map(|call| symbols.function(function.inlined[call as usize].function));
        let within = callee.map_or(String::new(), |callee| format!(", inlined from {callee},"));
        format!("The loop at {}{within} is {verdict}.", symbols.place(offset))
    };
    // A function that was inlined twice brings its loops twice.
    let mut seen = hashbrown::HashSet::new();
    function.verdicts.iter().map(describe).filter(|sentence| seen.insert(sentence.clone())).collect()
}
