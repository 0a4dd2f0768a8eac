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
//! Say `main` loops over calls of a small `f`. After 61 calls `f` is queued for tier 1, and some calls later runs as bytecode,
//! which counts its branches. A few hundred later it is queued for tier 2, with those counts as its profile. `main` is never
//! called again, so it is compiled for the patchpoint at its loop, with `f` inlined, and its one call moves up there, twice.

mod ahead;
mod compiler;
mod earlier_runs;
mod policy;
mod precompiling;
mod revision;
mod view;

use std::sync::Arc;

use patchpoint_optimizer::EnteredAt;

pub(crate) use compiler::{Compiler, compile_native};
pub(crate) use policy::{Policy, threshold};
pub(crate) use precompiling::precompile;

use self::ahead::Ahead;
use crate::cache::CacheClient;
use crate::code::{Code, EntryPoint, Function, IsWanted, NativeFunction, Progress, TieringHook, Version};
use crate::engine::{Lender, Request};
use crate::execute::{native_entry, new_code, validated};
use crate::image::ImageLoader;
use crate::module::Decoded;
use crate::sys::fork;
use crate::{Engine, Error, Result, Tier, Trap};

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
    /// Whether bytecode counts its instructions.
    pub tally: bool,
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
            tally: self.rerun.as_ref().map(|rerun| rerun.tally),
        }
    }

    fn in_background(&self, priority: u64, cost: u64, work: impl FnOnce(&Self, IsWanted) + Send + 'static) {
        let this = self.this.clone();
        let work = Box::new(move || {
            this.lend(|this, is_owned| work(this, &|| is_owned() && !fork::is_pending()));
        });
        self.policy.engine.queue().push(Request { priority, cost, work });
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
        if let Some(cache) = self.cache.as_ref().filter(|_| state.progress().tier.is_none()) {
            cache.note_first_call(self.code.index(function));
        }
        let mut progress = state.progress();
        report_fault(&mut progress)?;
        if progress.tier.is_none() {
            function.set_countdown(self.policy.period(function));
        }
        let (tier, entry) = match progress.best(EnteredAt::Call) {
            None => (Tier::Stack, state.stack_code.entry()),
            Some(Version::Bytecode(bytecode)) => (Tier::Bytecode, bytecode.entry()),
            Some(Version::Native(native)) => {
                self.code.native.install(function, native);
                (Tier::Native, native_entry(self.code.signature(function)))
            }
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
        function.set_countdown(self.policy.period(function));
        let Some(next) = tier.next().filter(|&next| self.policy.may_move_to(function, next)) else { return Ok(None) };
        if self.policy.config().tier_up_after.is_some() {
            for entry in [EnteredAt::Call].into_iter().chain(patchpoint.map(EnteredAt::Patchpoint)) {
                self.compiler().compile_now(function, next, entry, has_time);
            }
        } else {
            let index = self.code.index(function) as usize;
            for wish in self.policy.weigh(function, tier, next, patchpoint) {
                self.in_background(wish.priority, wish.cost, move |this, is_wanted| {
                    this.compiler().compile(&this.code.functions[index], wish.tier, wish.entry, is_wanted);
                });
            }
        }
        let mut progress = function.state().progress();
        report_fault(&mut progress)?;
        let best = patchpoint.and_then(|offset| progress.best(EnteredAt::Patchpoint(offset)));
        Ok(best.filter(|version| version.tier() > tier).cloned())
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
