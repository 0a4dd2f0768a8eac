//! Native code on its way into the cache and out of it.

use std::time::Duration;

use patchpoint_optimizer::Entry;

use super::function::{Attempt, Stage};
use super::{Code, Function, Version};
use crate::cache::{Cache, Record};
use crate::decode::Decoded;
use crate::{Config, Tier};

/// The module's entry, unless the settings ask for a run that is the same every time or that compiles all by itself.
pub(super) fn open(config: &Config, module: &Decoded) -> Option<Cache> {
    let is_plain = !config.eager && config.tier_up_after.is_none() && config.only_functions.is_none();
    Cache::open(config.cache_directory.as_ref().filter(|_| is_plain)?, config, module)
}

impl Code {
    /// Gives a function the code that the cache has for it, before its first call.
    pub(super) fn restore(&self, function: &Function) {
        let (Some(cache), index) = (&self.cache, self.index(function)) else { return };
        for (entry, Record { code, statistics, recompilations }) in cache.load(index, |index| self.fingerprint(index)) {
            let Ok(native) = self.native.add(self, index, entry, code) else { return };
            let mut progress = function.state().progress();
            // Another thread may have been here first.
            if progress.attempt(Tier::Native, entry).is_none() {
                progress.attempts.push(Attempt {
                    tier: Tier::Native,
                    entry,
                    stage: Stage::Done(Version::Native(native)),
                });
                (progress.statistics, progress.recompilations, progress.is_cached) = (statistics, recompilations, true);
            }
        }
    }

    /// Offers the cache code whose compilation took `time`, and looked at the bodies of these functions.
    pub(super) fn remember(&self, index: u32, entry: Entry, record: &Record, mut sources: Vec<u32>, time: Duration) {
        let Some(cache) = &self.cache else { return };
        sources.sort_unstable();
        sources.dedup();
        let sources: Option<Vec<_>> =
            sources.into_iter().map(|index| Some((index, self.fingerprint(index)?))).collect();
        sources.into_iter().for_each(|sources| cache.add(index, entry, record, &sources, time));
    }

    /// The hash of the validated copy of a body, and of its place in the module. Any index may be asked for.
    fn fingerprint(&self, index: u32) -> Option<blake3::Hash> {
        let function = self.functions.get(index as usize).filter(|_| index >= self.module.info.imported_functions)?;
        let state = self.validated(function).ok()?;
        let hash =
            || blake3::Hasher::new().update(&state.body().offset.to_le_bytes()).update(state.body().bytes).finalize();
        Some(*state.fingerprint.get_or_init(hash))
    }
}
