//! The kind of each variable of a function, and why it has that.

use patchpoint_optimizer::EnteredAt;
use patchpoint_optimizer::ir::{FrameSlot, Function, Op, Value, ValueFlags};

use super::symbols::Symbols;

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

/// The variables that stand for a local or an operand, by slot, and then the boxes.
pub(super) fn classify(function: &Function, symbols: &Symbols, has_ssa: bool) -> Vec<Variable> {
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
                ("fixed", format!("live at the patchpoint at {}", symbols.place(offset)))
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

pub(super) fn describe_slot(&FrameSlot { offset, load, loads, replaced, hindrance }: &FrameSlot) -> Variable {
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
