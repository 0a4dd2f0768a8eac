//! Follows one function through the optimizer.

use std::cell::RefCell;

use patchpoint_optimizer::ir::{FrameSlot, Function, Id, Op, Position, Value, ValueFlags, Verdict};
use patchpoint_optimizer::{EnteredAt, Observer, bytecode, wasm};

use super::disassembly::disassemble;
use super::history::{entries, history};
use super::symbols::Symbols;
use crate::error::bail;
use crate::execute::validated;
use crate::tiering::{Rerun, Tiering, compile_native};
use crate::{Config, Module, Result, Tier};

/// One function, from stack code to machine code. The texts are for people, and may change in any release.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Explanation {
    /// Why it did or did not move up a tier in the run, in sentences.
    pub history: Vec<String>,
    /// The instructions that tier 0 runs.
    pub stack_code: String,
    /// What each higher tier makes of it.
    pub compilations: Vec<Compilation>,
}

/// One trip through the optimizer.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compilation {
    /// The tier that it is for.
    pub tier: Tier,
    /// The offset of the loop at which the code is entered; `None` if it is entered by a call.
    pub patchpoint: Option<u32>,
    /// Where that loop or the function is in its source, as `file:line:column`, if the module's DWARF says so.
    pub source: Option<String>,
    /// The function as it was decoded, and after each pass that changed it.
    pub stages: Vec<Stage>,
    /// Its variables when SSA was first built, or as they were decoded if it never was; and then the slots of its shadow frame.
    pub variables: Vec<Variable>,
    /// Whether each innermost loop was vectorized, or why not, in sentences.
    pub loops: Vec<String>,
    /// The bytecode, or the assembly text; otherwise why there is none.
    pub code: Result<String, String>,
}

/// The function after one pass.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stage {
    /// The name of the pass.
    pub pass: String,
    /// The IR.
    pub text: String,
    /// The control-flow graph. An edge leads to an earlier block only to close a cycle.
    pub blocks: Vec<BasicBlock>,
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

/// A variable: one web of the assignments to a local or an operand.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Variable {
    /// Its name in the IR.
    pub name: String,
    /// What it stands for in the Wasm function: a local, by its name if it has one, an operand, or some bytes of its shadow frame.
    pub origin: String,
    /// `free`, `fixed`, `no-SSA` or `indirect`; or `memory` for a slot of a shadow frame that has no variable.
    pub kind: &'static str,
    /// Why it has that kind.
    pub reason: String,
}

/// Explains a function of a module that has run, which `config` describes. It is compiled for every tier that `config`
/// allows, whether or not the run got it there, and for each patchpoint at which the run had it compiled.
pub fn explain(earlier: &Module, config: &Config, function: u32) -> Result<Explanation> {
    let (rerun, ran) = (prepare(earlier, config, function)?, earlier.used_tiering());
    let compilations = entries(&ran.policy, function).into_iter().filter(|&(tier, _)| tier <= rerun.policy.max_tier);
    let body = rerun.code.functions[function as usize].body();
    let symbols = Symbols::new(&rerun.code.module, function, body)?;
    Ok(Explanation {
        history: history(&ran.policy, function),
        stack_code: symbols.stack_code(&wasm::list(body)?),
        compilations: compilations.map(|(tier, entry)| follow(&rerun, &symbols, function, tier, entry)).collect(),
    })
}

/// The code that [`measure`](super::measure) runs for a function: its bytecode or its assembly text.
pub fn listing(earlier: &Module, config: &Config, function: u32) -> Result<String> {
    let rerun = prepare(earlier, config, function)?;
    compile(&rerun, function, rerun.policy.max_tier, EnteredAt::Call, None).map_err(crate::Error::msg)
}

/// A rerun in which the function is validated.
fn prepare(earlier: &Module, config: &Config, function: u32) -> Result<std::sync::Arc<Tiering>> {
    let rerun = super::again(earlier, config)?.rerun(Rerun { training_run: earlier.used_tiering(), tally: false });
    let Some(own) = rerun.code.own_function(function) else { bail!("the module defines no function {function}") };
    validated(&rerun.code, own)?;
    Ok(rerun)
}

fn compile(
    rerun: &Tiering,
    function: u32,
    tier: Tier,
    entry: EnteredAt,
    observer: Option<Observer>,
) -> Result<String, String> {
    let text =
        rerun.compiler().with_job(&rerun.code.functions[function as usize], tier, entry, observer, |job| match tier {
            Tier::Native => compile_native(job, &rerun.code.module).map(|(native, _)| disassemble(function, &native)),
            _ => bytecode::list(job),
        });
    text.map_err(|error| error.to_string())
}

fn follow(rerun: &Tiering, symbols: &Symbols, function: u32, tier: Tier, entry: EnteredAt) -> Compilation {
    let patchpoint = if let EnteredAt::Patchpoint(offset) = entry { Some(offset) } else { None };
    let seen = RefCell::new((Vec::<Stage>::new(), Vec::new(), Vec::new()));
    let config = &rerun.policy.config().optimizer;
    let shown_after = if config.ssa && config.runs("ssa") { "ssa" } else { "decode" };
    let observer = |pass: &str, function: &Function| {
        let (stages, variables, loops) = &mut *seen.borrow_mut();
        *loops = describe_loops(function);
        if pass == shown_after && variables.is_empty() {
            *variables = classify(function, symbols, pass == "ssa");
        }
        if pass == "shadow-frames" {
            variables.extend(function.frame_slots.iter().map(describe_slot));
        }
        let text = symbols.ir(function, &function.to_string());
        if stages.last().is_none_or(|last| last.text != text) {
            stages.push(Stage { pass: pass.into(), blocks: graph(function, &text), text });
        }
    };
    let source = symbols.source(patchpoint.unwrap_or(rerun.code.module.body(function).1));
    let code = compile(rerun, function, tier, entry, Some(&observer));
    let (stages, variables, loops) = seen.into_inner();
    Compilation { tier, patchpoint, source, stages, variables, loops, code }
}

fn describe_slot(&FrameSlot { offset, load, loads, replaced, hindrance }: &FrameSlot) -> Variable {
    let (kind, reason) = match hindrance {
        Some(hindrance) if replaced == 0 => ("memory", hindrance.to_string()),
        Some(hindrance) => (
            "indirect",
            format!("a variable serves {replaced} of its {loads} loads; at the hottest other, {hindrance}"),
        ),
        None => ("indirect", "its stores stay, and a variable serves all its loads".into()),
    };
    let (bytes, ty) = (load.width(), format!("{:?}", load.ty()).to_lowercase());
    Variable { name: format!("frame[{offset}]"), origin: format!("{bytes} bytes as {ty}"), kind, reason }
}

fn describe_loops(function: &Function) -> Vec<String> {
    let describe = |&(Position { offset, inlined }, verdict): &(Position, Verdict)| {
        let callee = inlined.checked_sub(1).map(|call| function.inlined[call as usize].function);
        let within = callee.map_or(String::new(), |callee| format!(", inlined from function {callee},"));
        format!("The loop at {offset:#x}{within} is {verdict}.")
    };
    function.verdicts.iter().map(describe).collect()
}

fn graph(function: &Function, text: &str) -> Vec<BasicBlock> {
    let mut blocks: Vec<BasicBlock> = Vec::new();
    // A block's label is the only line that is not indented, after the function's own.
    for line in text.lines().skip(1) {
        if !line.starts_with(' ') {
            let succs = function.blocks.as_slice()[blocks.len()].succs.iter();
            let successors = succs.map(|edge| (edge.block.index(), edge.probability)).collect();
            blocks.push(BasicBlock { text: line.into(), successors });
        } else if let Some(block) = blocks.last_mut() {
            block.text.extend(["\n", line.split(" ; ").next().unwrap_or(line).trim_end()]);
        }
    }
    blocks
}

/// The variables that stand for a local or an operand, by slot, and then the boxes.
fn classify(function: &Function, symbols: &Symbols, has_ssa: bool) -> Vec<Variable> {
    let values = &function.values;
    let mut first_phi = values.table(None);
    let (mut is_assigned, mut boxes) = (values.table(false), Vec::new());
    for (block, data) in function.blocks.entries() {
        let web = |value: Value| values[value].variable.unwrap_or(value);
        for phi in data.phis.iter().filter(|phi| !phi.args.is_empty()) {
            first_phi[web(phi.dest)].get_or_insert(block);
            is_assigned[web(phi.dest)] = true;
        }
        for (inst, dest) in data.insts.iter().filter_map(|inst| Some((inst, inst.dest?))) {
            match inst.op {
                Op::Allocate { .. } => boxes.push((dest, block)),
                _ => is_assigned[web(dest)] = true,
            }
        }
    }
    let mut found: Vec<_> = values
        .ids()
        .filter(|&value| is_assigned[value])
        .filter_map(|value| Some((values[value].slot?, value)))
        .collect();
    found.sort();
    let origin = |slot: u32| match slot.checked_sub(function.locals) {
        None => symbols.local(slot).map_or(format!("local {slot}"), String::from),
        Some(depth) => format!("operand {depth}"),
    };
    let describe = |(slot, value): (u32, Value)| {
        let flags = values[value].flags;
        let (kind, reason) = match (first_phi[value], function.entry) {
            _ if flags.contains(ValueFlags::IN_HANDLER) => {
                ("no-SSA", "a handler reads it, and its `try` assigns it".into())
            }
            (_, EnteredAt::Patchpoint(offset)) if flags.contains(ValueFlags::AT_PATCHPOINT) => {
                ("fixed", format!("live at the patchpoint at {offset:#x}"))
            }
            (Some(block), _) if flags.contains(ValueFlags::HAS_PHI) => ("fixed", format!("has a phi in {block}")),
            _ if flags.contains(ValueFlags::NO_SSA) && has_ssa => ("no-SSA", "the function has too many phis".into()),
            _ if flags.contains(ValueFlags::NO_SSA) => ("no-SSA", "SSA is off".into()),
            (Some(block), _) => ("free", format!("its phi in {block} becomes moves, which the allocator coalesces")),
            (None, _) => ("free", "assigned once".into()),
        };
        Variable { name: function.show_value(value).to_string(), origin: origin(slot), kind, reason }
    };
    let indirect = boxes.into_iter().map(|(object, block)| Variable {
        name: format!("*{}", function.show_value(object)),
        origin: values[object].slot.map_or("an object".into(), origin),
        kind: "indirect",
        reason: format!("in a box that {block} allocates, for as long as its address may be seen"),
    });
    found.into_iter().map(describe).chain(indirect).collect()
}
