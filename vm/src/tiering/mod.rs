//! Moves a module's functions between tiers.
//!
//! Interpreted code counts its calls and loop turns down from a short period, and calls the [hook](TieringHook) each time that
//! runs out. So each such call is a *sample* of where the function spends its time. The [`policy`] adds it to the function's
//! heat, and says which compilations that makes worthwhile. They wait in the engine's queue, and the [`compiler`] does them on
//! its threads while the program goes on.
//!
//! The compiler only *publishes* code: it adds the version to the function's progress, and points the function's entry at a stub
//! that comes back here. The next call then *installs* the best version. A running call finds code for its loop at its next
//! sample. So the running thread alone chooses when to change code, at a call or a loop header, where its state is known. Old
//! versions are never freed and compute the same, so a thread that has not yet seen a change is merely slower.
//!
//! Say `main` loops over calls of a small `f`. After 61 calls `f` is queued for [`baseline`] code, or where it cannot have that
//! for tier 1. Either counts its branches. Some thousand calls later it is queued for tier 2, with those counts as its profile. `main`
//! is never called again, so it is compiled for the patchpoint at its loop, with `f` inlined, and its one call moves up there.

mod ahead;
mod baseline;
mod compiler;
mod earlier_runs;
mod policy;
mod precompiling;
mod replacement;
mod revision;
mod view;

use std::sync::Arc;

use patchpoint_optimizer::EnteredAt;

pub(crate) use compiler::Compiler;
pub(crate) use policy::Policy;
pub(crate) use precompiling::precompile;
#[cfg(feature = "inspect")]
pub(crate) use {compiler::compile_native, policy::threshold};

use self::ahead::Ahead;
use self::replacement::Loss;
use crate::cache::CacheClient;
use crate::code::{Baseline, Code, EntryPoint, Function, IsWanted, NativeFunction, Progress, TieringHook, Version};
use crate::engine::{Lender, Request};
use crate::execute::{native_entry, new_code, unresolved_entry, validated};
use crate::image::ImageLoader;
use crate::module::Decoded;
use crate::sys::fork;
use crate::{BaselineUse, Engine, Error, Result, Tier, Trap};

/// A module's code, with all that changes it.
pub(crate) struct Tiering {
    pub code: Arc<Code>,
    pub policy: Policy,
    pub rerun: Option<Rerun>,
    pub cache: Option<CacheClient>,
    pub image: Option<ImageLoader>,
    ahead: Option<Ahead>,
    /// For its requests in the queue, which must not keep it alive.
    this: Arc<Lender<Self>>,
}

/// Makes code fit for measuring: it is compiled from what a training run counted, and never changes tier by itself.
pub(crate) struct Rerun {
    pub training_run: Arc<Tiering>,
    pub counted: Counted,
}

/// The functions whose code counts its instructions.
#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(not(feature = "inspect"), allow(dead_code))]
pub(crate) enum Counted {
    None,
    All,
    /// Nor is that one inlined, so its own code takes all its calls.
    Only(u32),
}

impl Tiering {
    /// For a module that has not run yet, and instances whose memory is `guarded` or is not.
    pub fn new(engine: &Engine, module: &Arc<Decoded>, guarded: bool, rerun: Option<Rerun>) -> Arc<Self> {
        Self::with_code(engine, new_code(module, engine.config()), guarded, rerun, None)
    }

    fn with_code(
        engine: &Engine,
        mut code: Code,
        guarded: bool,
        rerun: Option<Rerun>,
        image: Option<ImageLoader>,
    ) -> Arc<Self> {
        let is_cached = guarded && engine.config().max_tier == Tier::Native && rerun.is_none() && image.is_none();
        // SAFETY: no instance has the code yet, and those that get it have a guarded memory.
        let cache = is_cached.then(|| unsafe { CacheClient::open(engine.config(), &mut code) }).flatten();
        let code = Arc::new(code);
        let policy = Policy::new(engine, &code, guarded, rerun.is_some());
        let knows_calls = rerun.is_some() || image.is_some() || !code.stored_profile.functions().is_empty();
        let ahead = (!knows_calls).then(|| Ahead::new(&code, engine.config())).flatten();
        let tiering =
            Arc::new_cyclic(|this| Self { code, policy, rerun, cache, image, ahead, this: Lender::new(this) });
        tiering.catch_up();
        tiering
    }

    /// The run whose counts and profiles the optimizer goes by.
    pub fn training_run(&self) -> &Self {
        self.rerun.as_ref().map_or(self, |rerun| &rerun.training_run)
    }

    pub fn compiler(&self) -> Compiler<'_> {
        Compiler {
            policy: &self.policy,
            training_run: &self.training_run().policy,
            cache: self.cache.as_ref(),
            counted: self.rerun.as_ref().map(|rerun| rerun.counted),
        }
    }

    fn in_background(&self, priority: u64, cost: u64, work: impl FnOnce(&Self, IsWanted) + Send + 'static) {
        let this = self.this.clone();
        let work = Box::new(move || {
            this.lend(|this, is_owned| work(this, &|| is_owned() && !fork::is_pending()));
        });
        self.policy.engine.queue().push(Request { priority, cost, work });
    }

    fn grant(&self, function: &Function, wish: policy::Wish) {
        let index = self.code.index(function) as usize;
        self.in_background(wish.priority, wish.cost, move |this, is_wanted| {
            this.compiler().compile(&this.code.functions[index], wish.tier, wish.entry, is_wanted);
        });
    }

    /// Code from the cache runs without its function's state until this.
    fn note_loss(&self, function: &Function, pc: usize, loss: Loss) {
        let wish = validated(&self.code, function).ok().and_then(|_| self.policy.weigh_loss(function, pc, loss));
        wish.into_iter().for_each(|wish| self.grant(function, wish));
    }

    /// Makes `native` the code that native calls of a function run, and gives the entry that leads the interpreters there.
    fn install(&self, function: &Function, native: &NativeFunction) -> EntryPoint {
        self.code.native.install(function, native);
        native_entry(self.code.signature(function))
    }

    /// Adds a sample of `period` calls and loop turns to a function's heat in `tier`, and gives what is better at the patchpoint.
    fn climb(
        &self,
        function: &Function,
        tier: Tier,
        patchpoint: Option<u32>,
        period: u32,
        has_time: IsWanted,
    ) -> Result<Option<Version>> {
        let Some(next) = tier.next().filter(|&next| self.policy.may_move_to(function, next)) else { return Ok(None) };
        if self.policy.config().tier_up_after.is_some() {
            for entry in [EnteredAt::Call].into_iter().chain(patchpoint.map(EnteredAt::Patchpoint)) {
                self.compiler().compile_now(function, next, entry, has_time);
            }
        } else {
            self.policy.weigh(function, tier, next, patchpoint, period).for_each(|wish| self.grant(function, wish));
        }
        let mut progress = function.state().progress();
        report_fault(&mut progress)?;
        let best = patchpoint.and_then(|offset| progress.best(EnteredAt::Patchpoint(offset)));
        Ok(best.filter(|version| version.tier() > tier).cloned())
    }

    /// Holds some turns in tier 0 against the code that last left for there.
    fn note_turns(&self, function: &Function, turns: u32) {
        let last_exit = function.state().progress().last_exit;
        last_exit.into_iter().for_each(|pc| self.note_loss(function, pc, Loss::Turns(turns)));
    }

    /// Compiles a function for the highest tier that will take it, before its first call.
    fn compile_eagerly(&self, function: &Function, has_time: IsWanted) -> Result<()> {
        let (state, ceiling) = (function.state(), self.policy.ceiling(function));
        for tier in [Tier::Native, Tier::Bytecode].into_iter().filter(|&tier| tier <= ceiling) {
            if state.progress().best(EnteredAt::Call).is_none() {
                self.compiler().compile_now(function, tier, EnteredAt::Call, has_time);
                // Only a compilation that was abandoned is forgotten.
                if state.progress().attempt(tier, EnteredAt::Call).is_none() && !has_time() {
                    return Err(Trap::Interrupt.into());
                }
            }
        }
        Ok(())
    }
}

impl TieringHook for Tiering {
    fn resolve(&self, function: &Function, has_time: IsWanted) -> Result<EntryPoint> {
        if let Some(entry) = self.restore(function)? {
            return Ok(entry);
        }
        self.look_ahead_of(function);
        let state = validated(&self.code, function)?;
        if self.policy.config().eager && self.rerun.is_none() {
            self.compile_eagerly(function, has_time)?;
        }
        let config = self.policy.config();
        if config.baseline == BaselineUse::Always
            && config.tier_up_after.is_none()
            && self.policy.uses_baseline(function)
        {
            let _delay = fork::delay();
            self.make_baseline(function);
        }
        if let Some(cache) = self.cache.as_ref().filter(|_| state.progress().tier.is_none()) {
            cache.note_first_call(self.code.index(function));
        }
        let mut progress = state.progress();
        report_fault(&mut progress)?;
        if progress.tier.is_none() {
            function.set_countdown(self.policy.period(function));
        }
        let (tier, entry) = match progress.best(EnteredAt::Call) {
            None => match state.baseline() {
                Some(baseline) => (Tier::Stack, self.install(function, &baseline.native)),
                None => (Tier::Stack, state.stack_code.entry()),
            },
            Some(Version::Bytecode(bytecode)) => (Tier::Bytecode, bytecode.entry()),
            Some(Version::Native(native)) => (Tier::Native, self.install(function, native)),
        };
        if tier > Tier::Stack {
            tracing::debug!(function = self.code.index(function), tier = tier as u8, "tier up at a call");
        }
        progress.reach(tier);
        function.set_entry(entry);
        Ok(entry)
    }

    fn sample(
        &self,
        function: &Function,
        tier: Tier,
        patchpoint: Option<u32>,
        has_time: IsWanted,
    ) -> Result<Option<Version>> {
        let period = self.policy.period(function);
        match self.code.stripes {
            None => function.set_countdown(period),
            // The instance's countdown runs out in any function, and this one need not be locked for that.
            Some(_) if !self.policy.may_move_to(function, Tier::Bytecode) => return Ok(None),
            Some(_) => {}
        }
        if tier == Tier::Stack {
            self.note_turns(function, period);
            if self.policy.uses_baseline(function) {
                if function.state().baseline().is_some() {
                    return self.climb(function, Tier::Bytecode, patchpoint, period, has_time);
                }
                self.warm_up(function);
                return report_fault(&mut function.state().progress()).map(|()| None);
            }
        }
        self.climb(function, tier, patchpoint, period, has_time)
    }

    fn shared_period(&self) -> u32 {
        self.policy.usual_period()
    }

    fn sample_baseline(
        &self,
        function: &Function,
        stripe: usize,
        patchpoint: Option<u32>,
        has_time: IsWanted,
    ) -> Result<Option<Version>> {
        let period = self.policy.baseline_period();
        function.state().baseline().into_iter().for_each(|baseline| baseline.set_countdown(Some(stripe), period));
        self.note_turns(function, period);
        let branches = || function.state().baseline().map_or(0, Baseline::branches);
        let turns = baseline::weighed(function, Tier::Bytecode, period, branches);
        let better = self.climb(function, Tier::Bytecode, patchpoint, turns, has_time)?;
        // Native callers never come by the interpreter's entry.
        if function.entry() == unresolved_entry() {
            self.resolve(function, has_time)?;
        }
        Ok(better)
    }

    fn report_exit(&self, function: &Function, pc: usize) {
        self.note_loss(function, pc, Loss::Exit);
        // So the call leaves the interpreter again at its next loop.
        if function.try_state().is_some_and(|state| state.baseline().is_some()) {
            function.set_countdown(1);
        }
    }

    fn report_calls(&self, native: &NativeFunction) -> u32 {
        let period = self.policy.unseen_edge_period();
        self.note_loss(&self.code.functions[native.index as usize], native.address() + 1, Loss::Calls(period));
        period
    }

    fn report_unseen_edges(&self, native: &NativeFunction) -> u32 {
        self.policy.revise(native);
        self.policy.unseen_edge_period()
    }
}

/// Fails the running call with a fault that the optimizer's checks found, if there is one that it has not been told of.
pub(crate) fn report_fault(progress: &mut Progress) -> Result<()> {
    progress.fault.take().map_or(Ok(()), |fault| Err(Error::msg(fault)))
}
