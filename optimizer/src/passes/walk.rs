//! The walk that the rewriting passes share. It knows what each value was made from and whether it may still be used,
//! so that no pass has to know the kinds of variable, or whether SSA was built.
//!
//! In SSA the walk goes down the dominator tree; outside, each block stands alone. A clock ticks at each block and
//! each assignment. A variable [holds](Walk::holds) what it held at an earlier time if that was in this block and it
//! has not been assigned since, a fixed version holds while it is current, and any other value always does.
//!
//! A pass replaces a result by making its instruction a copy. The walk [propagates copies](copies) as it goes, unless that
//! pass is off, so one replacement leads to the next at once.

use bumpalo::collections::Vec as ArenaVec;

use super::{Context, copies};
use crate::analysis::Dominators;
use crate::ir::{Block, Edge, Expression, Function, Id, IdVec, Inst, Op, Position, Value, ValueFlags};
use crate::ssa::Versions;

/// A pass that a walk drives.
pub(super) trait Visitor {
    /// Whether the walk may propagate copies for it.
    const PROPAGATES: bool = true;

    /// Starts a block.
    fn enter(&mut self, _walk: &mut Walk, _block: Block) {}

    /// May change an instruction. Its destination is not yet assigned, and its block is without instructions meanwhile.
    fn visit<'a>(&mut self, walk: &mut Walk<'_, 'a>, inst: &mut Inst<'a>);
}

/// Shows `visitor` every instruction, each after those that dominate it. The live limits must be in place.
pub(super) fn walk<V: Visitor>(function: &mut Function, context: &Context, visitor: &mut V) {
    let dominators = context.in_ssa.then(|| context.dominators(function));
    let mut walk = Walk {
        known: function.values.table(Known { time: Time(0), origin: Origin::Unknown }),
        versions: if context.has_fixed { Versions::new(&function.values) } else { Versions::none() },
        function,
        dominators,
        propagates: V::PROPAGATES && context.propagates_copies,
        block: Block::ENTRY,
        block_start: Time(0),
        now: Time(0),
        emitted: Vec::new(),
        index: 0,
    };
    for place in 0..walk.function.blocks.len() {
        walk.visit_block(dominators.map_or(Block::new(place), |tree| tree.preorder()[place]), visitor);
    }
}

/// A moment of the walk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Time(u32);

pub(super) struct Walk<'w, 'a> {
    pub function: &'w mut Function<'a>,
    dominators: Option<&'w Dominators>,
    known: IdVec<Value, Known>,
    versions: Versions,
    propagates: bool,
    block: Block,
    block_start: Time,
    now: Time,
    /// New instructions, each with the index of the one that it goes before.
    emitted: Vec<(usize, Inst<'a>)>,
    index: usize,
}

/// The last assignment of a value.
#[derive(Clone, Copy)]
struct Known {
    time: Time,
    origin: Origin,
}

#[derive(Clone, Copy)]
enum Origin {
    Unknown,
    Copied(Value),
    Computed(Expression),
}

impl<'a> Walk<'_, 'a> {
    /// The time at which the current instruction reads its arguments.
    pub fn now(&self) -> Time {
        self.now
    }

    /// The time at which it will assign its destination.
    pub fn next(&self) -> Time {
        Time(self.now.0 + 1)
    }

    /// The current block.
    pub fn block(&self) -> Block {
        self.block
    }

    /// The index of the current instruction in its block.
    pub fn index(&self) -> usize {
        self.index
    }

    /// How many blocks pass on what they know to the current one.
    pub fn depth(&self) -> u32 {
        self.dominators.map_or(0, |tree| tree.depth(self.block))
    }

    /// The nearest of those blocks.
    pub fn dominator(&self) -> Option<Block> {
        self.dominators?.parent(self.block)
    }

    /// The one edge that leads to the current block, if the walk knows what is true at its source.
    pub fn only_edge(&self) -> Option<Edge> {
        match self.function.blocks[self.block].preds[..] {
            [edge] if self.dominators.is_some() => Some(edge),
            _ => None,
        }
    }

    /// The condition of the branch that alone leads to the current block, and whether it was true. It is no variable.
    #[inline]
    pub fn branch_taken(&self) -> Option<(Value, bool)> {
        let edge = self.only_edge()?;
        let terminator = self.function.blocks[edge.block].terminator();
        let is_known =
            matches!(terminator.op, Op::Branch { .. }) && !self.function.values.is_variable(terminator.args[0]);
        is_known.then(|| (terminator.args[0], edge.index == 0))
    }

    /// Whether what was learnt in a block is true here.
    #[inline]
    pub fn sees(&self, block: Block) -> bool {
        block == self.block || self.dominators.is_some_and(|tree| tree.dominates(block, self.block))
    }

    /// Whether `value` may be read here for what it was at `since`, a time in a block that dominates this one.
    #[inline]
    pub fn holds(&self, value: Value, since: Time) -> bool {
        let data = &self.function.values[value];
        match data.variable {
            Some(variable) => self.versions.current(variable) == Some(value),
            None => self.is_unchanged(value, since),
        }
    }

    /// Whether `value` names what it named at `since`, even if that can no longer be read.
    #[inline]
    pub fn is_unchanged(&self, value: Value, since: Time) -> bool {
        let is_variable = self.function.values[value].flags.contains(ValueFlags::NO_SSA);
        !is_variable || self.block_start <= since && self.known[value].time <= since
    }

    /// The version that the fixed variable of `dest` holds, if `dest` is fixed and that may be read here.
    #[inline]
    pub fn previous_version(&self, dest: Value) -> Option<Value> {
        self.versions.current(self.function.values[dest].variable?)
    }

    /// The value of which `value` is a copy, if that may be read in its place; otherwise `value`.
    #[inline]
    pub fn original(&self, value: Value) -> Value {
        match self.known.get(value.index()) {
            Some(&Known { time, origin: Origin::Copied(source) })
                if self.is_unchanged(value, time) && self.holds(source, Time(time.0 - 1)) =>
            {
                source
            }
            _ => value,
        }
    }

    /// The expression that gave `value`, and the time at which that read its operands.
    #[inline]
    pub fn expression(&self, value: Value) -> Option<(Expression, Time)> {
        match *self.known.get(value.index())? {
            Known { time, origin: Origin::Computed(expression) } if self.is_unchanged(value, time) => {
                Some((expression, Time(time.0 - 1)))
            }
            _ => None,
        }
    }

    /// An instruction that computes an expression into a new value.
    pub fn temporary(&mut self, expression: Expression, position: Position) -> Inst<'a> {
        let dest = self.function.values.temporary(expression.operation.result());
        self.function.inst(expression.operation.into(), Some(dest), expression.operands(), position)
    }

    /// Puts what [`Walk::temporary`] made just before the current instruction, and gives its result.
    pub fn emit(&mut self, inst: Inst<'a>) -> Value {
        let dest = inst.dest.expect("a temporary has a destination");
        self.known.resize(self.function.values.count(), Known { time: Time(0), origin: Origin::Unknown });
        self.define(&inst);
        self.emitted.push((self.index, inst));
        self.original(dest)
    }

    fn visit_block(&mut self, block: Block, visitor: &mut impl Visitor) {
        self.now = self.next();
        (self.block, self.block_start) = (block, self.now);
        self.versions.enter(self.depth(), &self.function.blocks[block].phis, &self.function.values);
        visitor.enter(self, block);
        let mut insts = self.function.take_insts(block);
        for (index, inst) in insts.iter_mut().enumerate() {
            self.index = index;
            if self.propagates {
                copies::propagate_to_inst(self, inst);
            }
            visitor.visit(self, inst);
            self.define(inst);
        }
        self.function.blocks[block].insts = if self.emitted.is_empty() { insts } else { self.with_emitted(insts) };
        if self.propagates {
            copies::propagate_to_phis(self);
        }
    }

    #[inline(always)]
    fn define(&mut self, inst: &Inst) {
        let Some(dest) = inst.dest else { return };
        let origin = match inst.op {
            Op::Copy => Origin::Copied(inst.args[0]),
            _ => inst.expression().map_or(Origin::Unknown, Origin::Computed),
        };
        self.now = self.next();
        self.known[dest] = Known { time: self.now, origin };
        self.versions.define(dest, &self.function.values);
    }

    fn with_emitted(&mut self, insts: ArenaVec<'a, Inst<'a>>) -> ArenaVec<'a, Inst<'a>> {
        let mut merged = ArenaVec::with_capacity_in(insts.len() + self.emitted.len(), self.function.arena);
        let mut emitted = self.emitted.drain(..).peekable();
        for (index, inst) in insts.into_iter().enumerate() {
            while let Some((_, new)) = emitted.next_if(|&(before, _)| before == index) {
                merged.push(new);
            }
            merged.push(inst);
        }
        merged
    }
}
