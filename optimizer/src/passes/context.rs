//! What the passes of one compilation share, and the wrapper that times, shows and checks each of them.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use hashbrown::HashMap;

use super::prepare::Preparation;
use super::{COPIES, Outcome, Pass, SSA, Work, indirect, simplification};
use crate::analysis::{self, Dominators, Frontiers};
use crate::ir::{Function, Position};
use crate::job::{Error, Job, Profile, Statistics};
use crate::processor::Processor;
use crate::ssa;

/// The name under which an observer is shown a function that has just left SSA.
pub(super) const LEAVE_SSA: &str = "leave-ssa";

pub(super) struct Context<'c> {
    pub job: &'c Job<'c>,
    /// What native code will run on.
    pub processor: Option<&'c Processor>,
    pub in_ssa: bool,
    pub propagates_copies: bool,
    /// Whether some variable is fixed, and so whether there are live limits to keep.
    pub has_fixed: bool,
    has_stale_limits: Cell<bool>,
    has_new_variables: Cell<bool>,
    /// The slots of a shadow frame that became variables.
    shadow_slots: Cell<u32>,
    dominators: OnceCell<Dominators>,
    frontiers: OnceCell<Option<Frontiers>>,
    profiles: RefCell<HashMap<u32, Rc<Profile>>>,
    changed_edges: usize,
    statistics: Statistics,
}

impl<'c> Context<'c> {
    pub fn new(function: &Function, job: &'c Job, processor: Option<&'c Processor>) -> Result<Self, Error> {
        let has_phis = function.blocks.iter().any(|block| !block.phis.is_empty());
        let has_fixed = has_phis && function.values.ids().any(|value| function.values[value].variable.is_some());
        let context = Self { processor, in_ssa: has_phis, has_fixed, ..Self::in_free_ssa(job) };
        context.inspect("decode", function)?;
        Ok(context)
    }

    /// For a function in SSA with no fixed variable, which has been shown and checked as it is.
    pub fn in_free_ssa(job: &'c Job) -> Self {
        Self {
            job,
            processor: None,
            in_ssa: true,
            propagates_copies: COPIES.is_on(job.options),
            has_fixed: false,
            has_stale_limits: Cell::new(false),
            has_new_variables: Cell::new(false),
            shadow_slots: Cell::new(0),
            dominators: OnceCell::new(),
            frontiers: OnceCell::new(),
            profiles: RefCell::default(),
            changed_edges: 0,
            statistics: Statistics::default(),
        }
    }

    /// Runs those of the passes that are on and that suit the function's form. Counts the edges that they changed.
    pub fn run(&mut self, function: &mut Function, passes: &[&Pass]) -> Result<usize, Error> {
        let before = self.changed_edges;
        let is_in_walk = |pass: &Pass| matches!(pass.work, Work::InWalk);
        for group in passes.chunk_by(|first, second| is_in_walk(first) && is_in_walk(second)) {
            let pass = group[0];
            match (pass.work, self.in_ssa) {
                (Work::InWalk, _) => self.walk(function, group)?,
                _ if !pass.is_on(self.job.options) => {}
                (Work::Always(run), _) | (Work::InSsa(run), true) | (Work::OutsideSsa(run), false) => {
                    self.step(pass.name, function, |function, context| run(function, context))?;
                }
                (Work::BuildSsa, false) if self.job.options.ssa => self.step(pass.name, function, start_round)?,
                _ => {}
            }
        }
        Ok(self.changed_edges - before)
    }

    /// Runs a pass that prepares for instruction selection, if it is on or if selection cannot do without it.
    pub fn prepare(&mut self, function: &mut Function, pass: &Pass, preparation: &Preparation) -> Result<(), Error> {
        let run = match pass.work {
            Work::Preparing(run) if pass.is_on(self.job.options) => run,
            Work::Required(run) => run,
            _ => return Ok(()),
        };
        self.step(pass.name, function, |function, _| {
            run(function, preparation);
            Ok(Outcome::SAME_EDGES)
        })
    }

    /// The register allocator needs SSA even when no pass was to see it.
    pub fn build_ssa_for_allocation(&mut self, function: &mut Function) -> Result<(), Error> {
        if self.in_ssa {
            return Ok(());
        }
        self.statistics = self.statistics(function);
        self.step(SSA.name, function, |function, context| context.build_ssa(function).map(|_| Outcome::SAME_EDGES))
    }

    pub fn leave_ssa(&mut self, function: &mut Function) -> Result<(), Error> {
        if !self.in_ssa {
            return Ok(());
        }
        self.step(LEAVE_SSA, function, |function, context| {
            ssa::leave(function);
            (context.in_ssa, context.has_fixed) = (false, false);
            Ok(Outcome::SAME_EDGES)
        })
    }

    /// The kinds are those of the first round, which saw the program's own variables.
    pub fn statistics(&self, function: &Function) -> Statistics {
        if self.statistics.ssa_rounds > 0 {
            return Statistics { indirect: self.statistics.indirect + self.shadow_slots.get(), ..self.statistics };
        }
        let variables = function.values.ids().filter(|&value| function.values.is_variable(value));
        Statistics { no_ssa: variables.count() as u32, ..Statistics::default() }
    }

    /// The profile of the function that the code at `position` came from.
    pub fn profile(&self, function: &Function, position: Position) -> Rc<Profile> {
        let call = position.inlined.checked_sub(1).map(|call| function.inlined[call as usize]);
        let source = call.map_or(function.index, |call| call.function);
        self.profiles.borrow_mut().entry(source).or_insert_with(|| Rc::new(self.job.program.profile(source))).clone()
    }

    pub fn dominators(&self, function: &Function) -> &Dominators {
        self.dominators.get_or_init(|| Dominators::new(function))
    }

    fn frontiers(&self, function: &Function) -> Option<&Frontiers> {
        let find = || analysis::frontiers(function, self.dominators(function), &self.job.budget);
        self.frontiers.get_or_init(find).as_ref()
    }

    /// Says that a phi is gone, which may have been all that ended a version's life.
    pub fn invalidate_live_limits(&self) {
        self.has_stale_limits.set(true);
    }

    /// Says that there are new variables, for which SSA is worth building again.
    pub fn ask_for_ssa(&self) {
        self.has_new_variables.set(true);
    }

    pub fn add_indirect(&self, slots: u32) {
        self.shadow_slots.set(self.shadow_slots.get() + slots);
    }

    /// Whether a pass has said so since this was last asked.
    pub fn was_asked_for_ssa(&self) -> bool {
        self.has_new_variables.take()
    }

    /// Places the dead phis again if they are stale, and counts those that it placed; `None` if they are too many.
    pub fn restore_live_limits(&self, function: &mut Function) -> Option<u32> {
        if !(self.has_fixed && self.has_stale_limits.get()) {
            return Some(0);
        }
        let (dominators, frontiers) = (self.dominators(function), self.frontiers(function)?);
        ssa::place_dead_phis(function, dominators, frontiers, &self.job.budget)
            .inspect(|_| self.has_stale_limits.set(false))
    }

    /// Whoever watches is shown what each pass adds to the walk, on a copy that is walked without the later ones.
    fn walk(&mut self, function: &mut Function, passes: &[&Pass]) -> Result<(), Error> {
        let mut passes = passes.to_vec();
        passes.retain(|pass| pass.is_on(self.job.options));
        if passes.is_empty() {
            return Ok(());
        }
        if self.restore_live_limits(function).is_none() {
            self.leave_ssa(function)?;
        }
        if self.job.observer.is_some() || self.job.options.verify {
            for (last, pass) in passes[..passes.len() - 1].iter().enumerate() {
                let mut copy = function.clone();
                if simplification::run(&mut copy, self, &passes[..=last])?.changed_edges > 0 {
                    analysis::order(&mut copy);
                }
                self.inspect(pass.name, &copy)?;
            }
        }
        self.step(passes[passes.len() - 1].name, function, |function, context| {
            simplification::run(function, context, &passes)
        })
    }

    fn build_ssa(&mut self, function: &mut Function) -> Result<Statistics, Error> {
        let frontiers = if function.has_joins() { self.frontiers(function) } else { None };
        let found = ssa::build(function, self.dominators(function), frontiers, self.job)?;
        (self.in_ssa, self.has_fixed) = (true, found.fixed > 0);
        self.invalidate_live_limits();
        Ok(Statistics { dead_phis: self.restore_live_limits(function).unwrap_or(0), ..found })
    }

    fn step(
        &mut self,
        name: &'static str,
        function: &mut Function,
        work: impl FnOnce(&mut Function, &mut Self) -> Result<Outcome, Error>,
    ) -> Result<(), Error> {
        let span = tracing::debug_span!("pass", name).entered();
        self.job.spend_on(function)?;
        let Outcome { changed_edges, keeps_order } = work(function, self)?;
        if changed_edges > 0 {
            self.changed_edges += changed_edges;
            if keeps_order {
                function.drop_bypassed_blocks()
            } else {
                analysis::order(function)
            }
            (self.dominators, self.frontiers) = Default::default();
            self.invalidate_live_limits();
        }
        drop(span);
        self.inspect(name, function)
    }

    fn inspect(&self, name: &str, function: &Function) -> Result<(), Error> {
        if let Some(observer) = self.job.observer {
            observer(name, function);
        }
        if !self.job.options.verify {
            return Ok(());
        }
        analysis::check(function, self.job.program.module())
            .map_err(|fault| Error::Broken(format!("function {} after {name}: {fault}", function.index)))
    }
}

fn start_round(function: &mut Function, context: &mut Context) -> Result<Outcome, Error> {
    let found = context.build_ssa(function)?;
    if context.statistics.ssa_rounds == 0 {
        context.statistics = Statistics { indirect: indirect::count(function, context.job.program.module()), ..found };
    }
    context.statistics.ssa_rounds += 1;
    Ok(Outcome::SAME_EDGES)
}
