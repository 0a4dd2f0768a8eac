//! Leaves out the code that has never run.
//!
//! An edge of an `if`, a `br_if` or a `br_table` that leads to such code becomes an *exit*: a block that hands the live locals
//! and the operands to tier 0, which runs that branch again and goes on from there. So does a handler in which nothing has landed.
//!
//! ```text
//! local.get $p   i32.eqz                   branch v0 -> b1, b2
//! if   …a long way to fail…   end          b1: exit[…] $p, 1
//! local.get $p   i32.load                  b2: v1 = i32.load $p
//! ```
//!
//! That is exact whichever edges are chosen, so the profile only has to be a good guess. A branch has no effect but to choose, and
//! it chooses the same again. The [`Outline`] counts every local as live that tier 0 may still read. Fuel is paid before a
//! stretch, so the branch has been paid for and what follows it has not.
//!
//! No exit has a reference among its values. It would make each box that is live there escape, on a path that never runs.

use super::builder::{Builder, Task};
use crate::ir::{Block, Continuation, EnteredAt, ExitFrame, MOST_EXIT_VALUES, MOST_INLINED_DEPTH, Op, Position, Value};
use crate::job::{Exits, Profile};
use crate::wasm::{Outline, Type, VectorOp};

/// Code that never ran is compiled all the same if it has at most this many bytes before it joins code that did. An exit would
/// be no smaller, and taking it would cost a compilation.
const MOST_KEPT_BYTES: u32 = 20;

/// The most values of a function that is being inlined. The compiled function itself has the rest.
const MOST_CALLEE_VALUES: usize = 40;

/// All the exits of a function have at most this many values for each byte of its body, and so many more.
const ALL_VALUES: (usize, usize) = (2, 256);

/// In a test, one edge in so many is an exit.
const RANDOM_EDGES: u32 = 4;

/// Which edges of a function become exits.
pub(super) struct Plan {
    outline: Outline,
    /// Whether each stretch is compiled.
    is_kept: Vec<bool>,
    seed: Option<u64>,
    /// The most values that one frame may have, and that all the rest may.
    most_values: usize,
    values_left: usize,
}

impl Plan {
    pub fn new(outline: Outline, profile: &Profile, task: Task) -> Self {
        let mut is_kept = reached(&outline, profile, task.entry);
        let mut bytes_to_join = vec![u32::MAX; is_kept.len()];
        for (index, stretch) in outline.stretches.iter().enumerate().rev() {
            let beyond = outline.successors(index).iter().map(|&next| next as usize).filter(|&next| !is_kept[next]);
            let own = stretch.last - stretch.first;
            bytes_to_join[index] = beyond.fold(own, |sum, next| sum.saturating_add(bytes_to_join[next]));
        }
        is_kept.iter_mut().zip(bytes_to_join).for_each(|(is_kept, bytes)| *is_kept |= bytes <= MOST_KEPT_BYTES);

        let bytes = outline.stretches.last().map_or(0, |end| end.last - outline.stretches[0].first) as usize;
        let own_values = MOST_EXIT_VALUES - MOST_INLINED_DEPTH * MOST_CALLEE_VALUES;
        Self {
            outline,
            is_kept,
            seed: if let Exits::Random(seed) = task.exits { Some(seed) } else { None },
            most_values: if task.is_callee { MOST_CALLEE_VALUES } else { own_values },
            values_left: ALL_VALUES.0 * bytes + ALL_VALUES.1,
        }
    }

    /// About how much of the body is compiled.
    pub fn kept_bytes(&self) -> usize {
        let kept = self.outline.stretches.iter().zip(&self.is_kept).filter(|(_, is_kept)| **is_kept);
        kept.map(|(stretch, _)| (stretch.last - stretch.first) as usize + 1).sum()
    }

    /// Whether the edge between two stretches should be an exit.
    fn leaves(&self, fork: usize, target: u32) -> bool {
        match self.seed {
            Some(seed) => {
                let edge = u64::from(self.outline.stretches[fork].last) << u32::BITS | u64::from(target);
                fastrand::Rng::with_seed(seed ^ edge).u32(..RANDOM_EDGES) == 0
            }
            None => !self.is_kept[target as usize],
        }
    }
}

/// Whether each stretch can be reached by edges that the profile saw. Landings are counted where the body of their `try` ends.
fn reached(outline: &Outline, profile: &Profile, entry: EnteredAt) -> Vec<bool> {
    let root = if let EnteredAt::Patchpoint(offset) = entry { Some(offset) } else { None };
    let mut is_reached = vec![false; outline.stretches.len()];
    let mut pending: Vec<usize> = [0].into_iter().chain(root.map(|root| outline.stretch_at(root))).collect();
    for (index, stretch) in outline.stretches.iter().enumerate().filter(|(_, stretch)| !stretch.is_fork) {
        pending.extend(outline.handler(index).filter(|_| !profile.outcomes(stretch.last).is_empty()));
    }
    while let Some(index) = pending.pop() {
        if std::mem::replace(&mut is_reached[index], true) {
            continue;
        }
        let stretch = &outline.stretches[index];
        let counts = stretch.is_fork.then(|| profile.outcomes(stretch.last));
        let was_taken =
            |position: usize| counts.is_none_or(|counts| counts.get(position).is_some_and(|&count| count > 0));
        let taken = outline.successors(index).iter().enumerate().filter(|&(position, _)| was_taken(position));
        pending.extend(taken.map(|(_, &next)| next as usize));
    }
    is_reached
}

impl<'a> Builder<'a, '_> {
    /// The exit for one outcome of the `if` or the `br_if` here, if that is to have one. The condition is off the stack.
    pub fn exit_when(&mut self, holds: bool) -> Option<Block> {
        let outline = &self.plan.as_ref()?.outline;
        let fork = Some(outline.stretch_at(self.offset)).filter(|&fork| outline.stretches[fork].is_fork)?;
        self.exit_to(fork, outline.successors(fork)[usize::from(!holds)], self.stack.len(), holds)
    }

    /// The exit for what lands in the `try` whose body ends here, above `height` operands, if that is to have one. Tier 0 starts
    /// each landing with a branch that only counts, and the exception waits meanwhile.
    pub fn exit_for_landing(&mut self, height: usize) -> Option<Block> {
        let outline = &self.plan.as_ref()?.outline;
        let last = outline.stretch_at(self.offset);
        self.exit_to(last, outline.handler(last)? as u32, height, false)
    }

    fn exit_to(&mut self, from: usize, target: u32, height: usize, holds: bool) -> Option<Block> {
        let plan = self.plan.as_ref().filter(|plan| plan.leaves(from, target))?;
        let locals = plan.outline.live_into([target].into_iter()).collect();
        let condition = self.constant(Type::I32, holds.into());
        self.exit(locals, height, condition)
    }

    /// The one exit for those arms of the `br_table` here that are to have it, and whether each arm is among them.
    pub fn exit_for_arms(&mut self, selector: Value) -> Option<(Block, Vec<bool>)> {
        let plan = self.plan.as_ref()?;
        let fork = plan.outline.stretch_at(self.offset);
        let targets = plan.outline.successors(fork);
        let leaves: Vec<bool> = targets.iter().map(|&target| plan.leaves(fork, target)).collect();
        let mut left = targets.iter().zip(&leaves).filter_map(|(&target, &leaves)| leaves.then_some(target)).peekable();
        left.peek()?;
        let locals = plan.outline.live_into(left).collect();
        Some((self.exit(locals, self.stack.len(), selector)?, leaves))
    }

    /// Notes what tier 0 needs to go on after the call here, whose operands are the top entries of the stack.
    pub fn note_continuation(&mut self, operands: usize) {
        let Some(plan) = &self.plan else { return };
        let (locals, height) = (plan.outline.live_after(self.offset).collect(), self.stack.len() - operands);
        let Some(state) = self.state(locals, height) else { return };
        // A vector would have to be split, and peeling the loops around a patchpoint renames temporaries.
        let (values, is_peeled) = (&self.function.values, self.function.entry != EnteredAt::Call);
        let lasts = |value: Value| values[value].ty != Type::V128 && !(is_peeled && values[value].flags.is_empty());
        if state.iter().all(|&(_, value)| lasts(value)) {
            let (frame, values) = self.frame(&state);
            let position = Position { offset: self.offset, inlined: 0 };
            self.function.continuations.insert(position, Continuation { frames: frame, values });
        }
    }

    /// A block that goes back to tier 0 just before the branch here, unless its state does not allow that.
    fn exit(&mut self, locals: Vec<u32>, height: usize, selector: Value) -> Option<Block> {
        let mut state = self.state(locals, height)?;
        state.push((self.function.locals + height as u32, selector));
        let (here, exit) = (self.block, self.function.add_block(self.offset));
        self.block = Some(exit);
        // A vector is there twice, once for each of its slots.
        for index in 0..state.len() {
            let vector = state[index].1;
            if self.function.values[vector].ty == Type::V128 {
                for (index, op) in (index..).zip([VectorOp::V128Low, VectorOp::V128High]) {
                    state[index].1 = self.compute(Op::Vector(op, 0), op.result(), &[vector]);
                }
            }
        }
        let (frame, values) = self.frame(&state);
        self.emit(Op::Exit(self.function.exits.len() as u32), None, values);
        self.function.exits.push(frame);
        self.block = here;
        Some(exit)
    }

    /// The slots and the values of some locals, and of the stack below `height`, if an exit can take them and one more.
    fn state(&mut self, mut locals: Vec<u32>, height: usize) -> Option<Vec<(u32, Value)>> {
        let most = self.plan.as_ref().map(|plan| plan.most_values.min(plan.values_left))?;
        if locals.len() + height >= most {
            return None;
        }
        locals.sort_unstable();
        let mut state = Vec::with_capacity(locals.len() + height + 1);
        for local in locals {
            let variable = self.local(local);
            let data = self.function.values[variable];
            state.extend((data.slot?..).take(data.ty.words().len()).map(|slot| (slot, variable)));
        }
        state.extend((self.function.locals..).zip(self.stack[..height].iter().copied()));
        let fits = state.len() < most && state.iter().all(|&(_, value)| self.function.values[value].ty != Type::Ref);
        self.plan.as_mut()?.values_left -= state.len().min(most);
        fits.then_some(state)
    }

    fn frame(&self, state: &[(u32, Value)]) -> (&'a [ExitFrame<'a>], &'a [Value]) {
        let arena = self.function.arena;
        let slots = arena.alloc_slice_fill_iter(state.iter().map(|&(slot, _)| slot));
        let frame = ExitFrame { function: self.function.index, offset: self.offset, slots };
        (arena.alloc_slice_copy(&[frame]), arena.alloc_slice_fill_iter(state.iter().map(|&(_, value)| value)))
    }
}
