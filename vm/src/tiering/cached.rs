//! Code on its way into the cache and out of it.

use std::sync::Arc;
use std::time::Duration;

use patchpoint_optimizer::{EnteredAt, Statistics};

use super::compile::IsWanted;
use super::function::{Attempt, Stage};
use super::pace::has_one_core;
use super::queue::{Request, Work};
use super::{Code, Function, Version};
use crate::Config;
use crate::cache::{Cache, Compiled, Record};
use crate::decode::Decoded;
use crate::interpreter::LinkedBytecode;

/// The module's entry, unless the settings ask for a run that is the same every time or that compiles all by itself.
pub(super) fn open(config: &Config, module: &Decoded) -> Option<Cache> {
    let is_plain = !config.eager && config.tier_up_after.is_none() && config.only_functions.is_none();
    Cache::open(config.cache_directory.as_ref().filter(|_| is_plain)?, config, module)
}

impl Code {
    /// Has the compiler's thread [prepare](Code::prepare) functions, if an earlier run tells which and there is a core
    /// to spare.
    pub(super) fn ask_to_prepare(self: &Arc<Self>) {
        if self.has_run_before() && !has_one_core() {
            let code = Arc::downgrade(self);
            self.engine.queue().push(Request { priority: u64::MAX, cost: 0, code, work: Work::Prepare });
        }
    }

    pub(super) fn has_run_before(&self) -> bool {
        self.cache.as_ref().is_some_and(|cache| !cache.called_before().is_empty())
    }

    /// Does the work of their first calls for the functions that an earlier run called, so as to keep ahead of this one.
    /// An invalid body is left for its call to report.
    pub(super) fn prepare(&self, is_wanted: IsWanted) {
        let _span = tracing::debug_span!("prepare").entered();
        let called = self.cache.iter().flat_map(Cache::called_before).take(self.functions.len());
        for function in called.take_while(|_| is_wanted()).filter_map(|&index| self.own_function(index)) {
            if function.try_state().is_none_or(|state| state.progress().tier.is_none())
                && self.validated(function).is_ok()
            {
                self.restore(function);
            }
        }
    }

    /// Comes before the first call of a validated function.
    pub(super) fn meet(&self, function: &Function) {
        if let Some(cache) = &self.cache {
            cache.note_first_call(self.index(function));
            self.restore(function);
        }
    }

    /// Gives a validated function the code that the cache has for it.
    fn restore(&self, function: &Function) {
        let (Some(cache), index) = (&self.cache, self.index(function)) else { return };
        if function.state().progress().is_cached {
            return;
        }
        let place = |(entry, Record { code, statistics, recompilations })| {
            let version = match code {
                // SAFETY: the cache gives only records that match a seal, which says that this build compiled them from
                // these bodies. Only native code that already runs as this user, or as root, can forge one.
                Compiled::Bytecode(code) => Version::Bytecode(Arc::new(unsafe { LinkedBytecode::from_portable(code) })),
                Compiled::Native(code) => Version::Native(self.native.add(self, index, entry, code).ok()?),
            };
            Some((entry, version, statistics, recompilations))
        };
        let versions: Vec<_> =
            cache.load(index, |index| self.fingerprint(index)).into_iter().filter_map(place).collect();
        let mut progress = function.state().progress();
        for (entry, version, statistics, recompilations) in versions {
            // Another thread may have been here first.
            if progress.tier.is_none() && progress.attempt(version.tier(), entry).is_none() {
                progress.attempts.push(Attempt { tier: version.tier(), entry, stage: Stage::Done(version) });
                (progress.statistics, progress.recompilations, progress.is_cached) = (statistics, recompilations, true);
            }
        }
    }

    /// Offers the cache new code, whose compilation took `time` and looked at the bodies of the functions in `sources`.
    pub(super) fn remember(
        &self,
        (index, entry): (u32, EnteredAt),
        code: impl FnOnce() -> Option<Compiled>,
        statistics: Statistics,
        mut sources: Vec<u32>,
        time: Duration,
    ) {
        let Some((cache, code)) = self.cache.as_ref().and_then(|cache| Some((cache, code()?))) else { return };
        let recompilations = self.functions[index as usize].state().progress().recompilations;
        let record = &Record { code, statistics, recompilations };
        sources.sort_unstable();
        sources.dedup();
        let sources: Option<Vec<_>> =
            sources.into_iter().map(|index| Some((index, self.fingerprint(index)?))).collect();
        sources.into_iter().for_each(|sources| cache.add(index, entry, record, &sources, time));
    }

    /// The hash of the validated copy of a body, and of its place in the module. Any index may be asked for.
    fn fingerprint(&self, index: u32) -> Option<blake3::Hash> {
        let state = self.validated(self.own_function(index)?).ok()?;
        let hash =
            || blake3::Hasher::new().update(&state.body().offset.to_le_bytes()).update(state.body().bytes).finalize();
        Some(*state.fingerprint.get_or_init(hash))
    }

    fn own_function(&self, index: u32) -> Option<&Function> {
        self.functions.get(index as usize).filter(|_| index >= self.module.info.imported_functions)
    }
}
