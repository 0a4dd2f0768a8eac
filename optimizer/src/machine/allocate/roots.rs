//! Where the references are that each safepoint has to keep alive: see [`crate::StackMaps`].
//!
//! Colouring notes what is only in a register at each safepoint. A backward walk over each block that has one finds the
//! references that are needed after it, and any of those that was not noted is in its slot. Only a `Ref` can be all that
//! leads to an object: an address within one never outlives the access that it is for.
//!
//! A value that is in a register and in its slot is listed by its slot. That matters for a handler: a callee that can only
//! throw saves no register, so it could not say where the caller's value went.

use std::collections::BTreeSet;
use std::ops::Range;

use super::colour::Colouring;
use super::liveness::Liveness;
use super::stores::Stores;
use super::{Input, Place};
use crate::analysis::{self, Lists};
use crate::ir::{Block, Value};
use crate::job::{Allowance, Budget};
use crate::machine::Kind;
use crate::wasm::Type;

/// The steps of the allowance for one root: its record here, and its word in the finished code.
const PRICE: usize = 4;

/// Where a word is that the collector has to know of.
#[derive(Clone, Copy, Debug)]
pub enum Holder {
    /// The place of this value.
    Value(Place, Value),
    /// The slot of the variable with this number.
    Variable(u32),
    /// A callee-save whose caller's value is lost, since the function can no longer return.
    Lost(Place),
}

/// The roots of each safepoint: first what each general callee-save held on entry, then the function's own references.
#[derive(Default)]
pub struct Roots {
    /// The position of each safepoint, the last first, and its part of `holders`.
    safepoints: Vec<(usize, Range<usize>)>,
    holders: Vec<Holder>,
}

impl Roots {
    /// `None` if they are too many for an allowance.
    pub(super) fn new(
        input: Input,
        liveness: &Liveness,
        colouring: &Colouring,
        stores: &Stores,
        budget: &Budget,
    ) -> Option<Self> {
        let _span = tracing::debug_span!("stack maps").entered();
        let Input { processor, function, code, .. } = input;
        let mut allowance = budget.allowance(function, "stack maps");
        let variables = live_variables(input, &mut allowance)?;
        let mut numbers = function.values.table(None);
        code.variables.iter().zip(0..).for_each(|(&variable, number)| numbers[variable] = Some(number));
        let is_traced = |value: &Value| is_traced(input, *value);

        let (mut this, mut unstored) = (Self::default(), &colouring.unstored[..]);
        for block in function.blocks.ids().rev() {
            if !code.insts[code.range(block)].iter().any(|inst| inst.is_safepoint()) {
                continue;
            }
            let mut live: BTreeSet<Value> = live_out(input, liveness, &variables, block).filter(is_traced).collect();
            for position in code.range(block).rev() {
                let inst = &code.insts[position];
                let operands = code.operands(inst).iter();
                operands
                    .clone()
                    .filter(|operand| !operand.role.is_use())
                    .for_each(|result| _ = live.remove(&result.value));
                if inst.is_safepoint() {
                    allowance.take(PRICE * live.len()).then_some(())?;
                    let first = unstored.iter().rposition(|&(at, ..)| (at as usize) < position).map_or(0, |it| it + 1);
                    let here = unstored.split_off(first..).expect("it is within the list");
                    let holder = |value: Value| match (numbers[value], here.iter().find(|it| it.2 == value)) {
                        (Some(number), _) => Holder::Variable(number),
                        (None, Some(&(_, register, _))) => Holder::Value(Place::Reg(register), value),
                        (None, None) => Holder::Value(stores.home(value), value),
                    };
                    let start = this.holders.len();
                    this.holders.extend((processor.callee_saves & processor.integers).map(|register| {
                        let saved = code.caller_values[register].filter(|value| live.contains(value));
                        saved.map_or(Holder::Lost(Place::Reg(register)), holder)
                    }));
                    let references = live.iter().filter(|&&value| function.values[value].ty == Type::Ref);
                    this.holders.extend(references.map(|&value| holder(value)));
                    this.safepoints.push((position, start..this.holders.len()));
                }
                live.extend(
                    operands.filter(|operand| operand.role.is_use()).map(|operand| operand.value).filter(is_traced),
                );
                match inst.kind {
                    Kind::ReadsVariable(number) => live.extend(Some(code.variables[number as usize]).filter(is_traced)),
                    Kind::WritesVariable(number) => _ = live.remove(&code.variables[number as usize]),
                    _ => {}
                }
            }
        }
        Some(this)
    }

    /// The roots of the instruction at this position, if it is a safepoint.
    pub fn at(&self, position: usize) -> Option<&[Holder]> {
        let index = self.safepoints.binary_search_by(|(own, _)| position.cmp(own)).ok()?;
        Some(&self.holders[self.safepoints[index].1.clone()])
    }
}

/// Whether a value may refer to an object: it is a reference, or whatever the caller left in a general register.
pub fn is_traced(Input { processor, function, code, .. }: Input, value: Value) -> bool {
    let is_caller_value =
        || (processor.callee_saves & processor.integers).any(|register| code.caller_values[register] == Some(value));
    !function.values.is_constant(value) && (function.values[value].ty == Type::Ref || is_caller_value())
}

/// The variables that hold references and are live on entry to each block.
fn live_variables(Input { function, code, .. }: Input, allowance: &mut Allowance) -> Option<Lists<Block, Value>> {
    let is_wanted = |value: Value| function.values.is_variable(value) && function.values[value].ty == Type::Ref;
    let (mut liveness, mut pairs) = (None, Vec::new());
    for &variable in code.variables.iter().filter(|&&variable| is_wanted(variable)) {
        let liveness = liveness.get_or_insert_with(|| analysis::Liveness::new(function, is_wanted));
        let blocks = liveness.live_in_within(function, variable, PRICE, allowance)?;
        pairs.extend(blocks.iter().map(|&block| (block, variable)));
    }
    Some(Lists::new(function.blocks.len(), &pairs))
}

/// The values and the `variables` that are live at the end of a block, some more than once.
fn live_out<'l>(
    Input { function, .. }: Input<'l>,
    liveness: &'l Liveness,
    variables: &'l Lists<Block, Value>,
    block: Block,
) -> impl Iterator<Item = Value> {
    function.blocks[block].succs.iter().flat_map(move |edge| {
        let phis = &function.blocks[edge.block].phis;
        let others = liveness.live_in(edge.block)[phis.len()..].iter().map(|live| live.value);
        phis.iter().map(|phi| phi.args[edge.index as usize]).chain(others).chain(variables[edge.block].iter().copied())
    })
}
