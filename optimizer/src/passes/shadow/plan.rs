//! Decides which loads of a frame's slots go, by two analyses of the flow.
//!
//! Forwards, a slot is *held* where its variable can have its value on every way. At a join, ways that lack it may load it if they
//! are seldom taken, like the way into a loop. Backwards, a slot is *needed* where a load that goes will read its variable. Only
//! needed slots are copied, guarded or loaded again.

use super::frame::{Frame, Step};
use super::slots::Slots;
use crate::analysis::Frequencies;
use crate::ir::{Block, Edge, Function, IdVec};
use crate::job::Allowance;

/// The ways into a join that load a slot again have at most this share of its frequency.
const SELDOM: f32 = 0.35;

/// The share of the instructions run that must be saved, to pay for another round.
const LEAST_GAIN: f32 = 0.03;

/// The steps of an allowance for a block, an edge or a step in one sweep, and for an instruction that is added.
const VISIT: usize = 4;
const ADDITION: usize = 8;

pub struct Plan {
    /// For each block, by the indices of its instructions.
    pub edits: IdVec<Block, Vec<(usize, Edit)>>,
    pub reloads: Vec<(Edge, Slots)>,
    /// The slots of which a load goes.
    pub promoted: Slots,
    /// The slots that some guard is for, and those that are known to be in bounds at every guard.
    pub guarded: Slots,
    pub reached: Slots,
    /// About how many instructions are added.
    pub additions: usize,
    /// How many fewer loads of each slot run, and how many guards do.
    savings: Vec<f32>,
    guards: f32,
}

#[derive(Clone, Copy)]
pub enum Edit {
    /// What guards and reloads need to know of the base is computed after it.
    Start,
    /// The load reads the slot's variable instead.
    Replace(usize),
    /// The value that was loaded or stored is copied to the slot's variable.
    Keep(usize),
    Guard(Slots),
}

#[derive(Clone, Copy, Default, PartialEq)]
struct State {
    held: Slots,
    /// Those that are known to be in bounds.
    reached: Slots,
}

/// `None` if too little would be gained, or if the allowance runs out.
pub fn make(function: &Function, frame: &Frame, frequencies: &Frequencies, allowance: &mut Allowance) -> Option<Plan> {
    let sweep = function.blocks.entries().map(|(block, data)| 1 + data.preds.len() + frame.steps[block].len());
    let mut planner = Planner {
        function,
        frame,
        frequencies,
        sweep: VISIT * sweep.sum::<usize>(),
        allowance,
        reloadable: Slots::ALL,
    };
    let mut plan = planner.plan()?;
    let losers = Slots::of(plan.savings.iter().map(|&saving| saving < 0.0));
    if !losers.is_empty() {
        planner.reloadable = Slots::ALL - losers;
        plan = planner.plan()?;
    }
    let gain = plan.savings.iter().sum::<f32>() - plan.guards;
    (gain > LEAST_GAIN * frequencies.instructions(function) && allowance.take(ADDITION * plan.additions))
        .then_some(plan)
}

struct Planner<'p, 'a, 'b> {
    function: &'p Function<'a>,
    frame: &'p Frame,
    frequencies: &'p Frequencies,
    allowance: &'p mut Allowance<'b>,
    /// What one sweep takes of that.
    sweep: usize,
    /// The slots that may be loaded again on the way into a join.
    reloadable: Slots,
}

impl Planner<'_, '_, '_> {
    fn plan(&mut self) -> Option<Plan> {
        let (function, states) = (self.function, self.find_held()?);
        let mut needed = function.block_table(Slots::default());
        let mut is_changing = true;
        while std::mem::take(&mut is_changing) {
            self.allowance.take(self.sweep).then_some(())?;
            for block in function.blocks.ids().rev() {
                let at_start = self.walk_back(block, &states[block], &needed, |_, _| {});
                is_changing |= std::mem::replace(&mut needed[block], at_start) != at_start;
            }
        }

        let (edits, savings) = (function.block_table(Vec::new()), vec![0.0; self.frame.slots.len()]);
        let mut plan = Plan {
            edits,
            reloads: Vec::new(),
            promoted: Slots::default(),
            guarded: Slots::default(),
            reached: Slots::ALL,
            additions: 0,
            savings,
            guards: 0.0,
        };
        for (block, data) in function.blocks.entries() {
            let frequency = self.frequencies.block(block);
            self.walk_back(block, &states[block], &needed, |index, edit| plan.add(block, index, edit, frequency));
            plan.edits[block].reverse();
            if plan.edits[block].iter().any(|(_, edit)| matches!(edit, Edit::Guard(_))) {
                plan.reached = plan.reached & states[block].reached_at_guards;
            }
            for (index, successor) in data.succs.iter().enumerate() {
                let missing = needed[successor.block] - states[block].at_end.held;
                if !missing.is_empty() {
                    missing.for_each(|slot| plan.savings[slot] -= self.frequencies.edge(function, block, index));
                    plan.additions += 2 + missing.count();
                    plan.reloads.push((Edge { block, index: index as u32 }, missing));
                }
            }
        }
        Some(plan)
    }

    /// Starts from all slots everywhere, and takes away what some way lacks.
    fn find_held(&mut self) -> Option<IdVec<Block, Held>> {
        let at_end = State { held: Slots::ALL, reached: Slots::ALL };
        let mut states =
            self.function.block_table(Held { at_end, before_loads: Vec::new(), reached_at_guards: Slots::ALL });
        let mut is_changing = true;
        while std::mem::take(&mut is_changing) {
            self.allowance.take(self.sweep).then_some(())?;
            for block in self.function.blocks.ids() {
                let mut state = self.meet(block, &states)?;
                let Held { at_end, before_loads, reached_at_guards } = &mut states[block];
                *reached_at_guards = Slots::ALL;
                before_loads.clear();
                for &(_, step) in &self.frame.steps[block] {
                    match step {
                        Step::Load { slot, .. } => before_loads.push(state.held.contains(slot)),
                        Step::Foreign => *reached_at_guards = *reached_at_guards & state.reached,
                        _ => {}
                    }
                    state = state.after(step);
                }
                is_changing |= std::mem::replace(at_end, state) != state;
            }
        }
        Some(states)
    }

    fn meet(&mut self, block: Block, states: &IdVec<Block, Held>) -> Option<State> {
        let preds = &self.function.blocks[block].preds;
        let ways = || preds.iter().map(|edge| states[edge.block].at_end);
        let both = |a: State, b: State| State { held: a.held & b.held, reached: a.reached & b.reached };
        let mut state = ways().reduce(both).unwrap_or_default();
        let anywhere = ways().fold(Slots::default(), |slots, way| slots | way.held);
        for slot in (anywhere - state.held) & state.reached & self.reloadable {
            self.allowance.take(preds.len()).then_some(())?;
            let lacking = preds.iter().filter(|edge| !states[edge.block].at_end.held.contains(slot));
            let frequency = |edge: &Edge| self.frequencies.edge(self.function, edge.block, edge.index as usize);
            if lacking.map(frequency).sum::<f32>() <= SELDOM * self.frequencies.block(block) {
                state.held = state.held | Slots::only(slot);
            }
        }
        Some(state)
    }

    /// Gives the slots that are needed at the start of a block, and shows `note` its edits from the last to the first.
    fn walk_back(
        &self,
        block: Block,
        held: &Held,
        needed_at_start: &IdVec<Block, Slots>,
        mut note: impl FnMut(usize, Edit),
    ) -> Slots {
        let successors = self.function.blocks[block].succs.iter();
        let mut needed =
            successors.fold(Slots::default(), |slots, to| slots | needed_at_start[to.block]) & held.at_end.held;
        let mut before_loads = held.before_loads.iter().rev();
        for &(index, step) in self.frame.steps[block].iter().rev() {
            match step {
                Step::Start { .. } => note(index, Edit::Start),
                Step::Load { slot, .. } if before_loads.next() == Some(&true) => {
                    needed = needed | Slots::only(slot);
                    note(index, Edit::Replace(slot));
                }
                Step::Load { slot, .. } | Step::Store { slot: Some(slot), .. } if needed.contains(slot) => {
                    needed = needed - Slots::only(slot);
                    note(index, Edit::Keep(slot));
                }
                Step::Foreign if !needed.is_empty() => note(index, Edit::Guard(needed)),
                _ => {}
            }
        }
        needed
    }
}

/// What is held in a block.
#[derive(Clone)]
struct Held {
    at_end: State,
    /// Whether each load's slot is held before it.
    before_loads: Vec<bool>,
    /// The slots that are in bounds at each of its stores through another pointer.
    reached_at_guards: Slots,
}

impl State {
    fn after(self, step: Step) -> Self {
        let Self { held, reached } = self;
        match step {
            Step::Start { reached } => Self { held: Slots::default(), reached },
            Step::Load { slot, reaches } => Self { held: held | Slots::only(slot), reached: reached | reaches },
            Step::Store { slot, changes, reaches } => {
                Self { held: (held - changes) | slot.map(Slots::only).unwrap_or_default(), reached: reached | reaches }
            }
            Step::Foreign => self,
            Step::Forget => Self { held: Slots::default(), reached },
        }
    }
}

impl Plan {
    fn add(&mut self, block: Block, index: usize, edit: Edit, frequency: f32) {
        match edit {
            Edit::Replace(slot) => {
                self.savings[slot] += frequency;
                self.promoted = self.promoted | Slots::only(slot);
            }
            Edit::Guard(slots) => {
                self.guards += frequency;
                self.guarded = self.guarded | slots;
                self.additions += 5 + slots.count();
            }
            Edit::Start | Edit::Keep(_) => self.additions += 1,
        }
        self.edits[block].push((index, edit));
    }
}
