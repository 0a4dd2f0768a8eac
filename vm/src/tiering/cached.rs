//! Code on its way into the cache and out of it.

use std::sync::Arc;
use std::time::Duration;

use patchpoint_optimizer::{Entry, Statistics};

use super::function::{Attempt, Stage};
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
    /// Gives a function the code that the cache has for it, before its first call.
    pub(super) fn restore(&self, function: &Function) {
        let (Some(cache), index) = (&self.cache, self.index(function)) else { return };
        for (entry, Record { code, statistics, recompilations }) in cache.load(index, |index| self.fingerprint(index)) {
            let version = match code {
                // SAFETY: its hash has shown that it is what this build compiled from these bodies.
                Compiled::Bytecode(code) => Version::Bytecode(Arc::new(unsafe { LinkedBytecode::from_portable(code) })),
                Compiled::Native(code) => match self.native.add(self, index, entry, code) {
                    Ok(native) => Version::Native(native),
                    Err(_) => continue,
                },
            };
            let (mut progress, tier) = (function.state().progress(), version.tier());
            // Another thread may have been here first.
            if progress.attempt(tier, entry).is_none() {
                progress.attempts.push(Attempt { tier, entry, stage: Stage::Done(version) });
                (progress.statistics, progress.recompilations, progress.is_cached) = (statistics, recompilations, true);
            }
        }
    }

    /// Offers the cache new code, whose compilation took `time` and looked at the bodies of the functions in `sources`.
    pub(super) fn remember(
        &self,
        (index, entry): (u32, Entry),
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
        let function = self.functions.get(index as usize).filter(|_| index >= self.module.info.imported_functions)?;
        let state = self.validated(function).ok()?;
        let hash =
            || blake3::Hasher::new().update(&state.body().offset.to_le_bytes()).update(state.body().bytes).finalize();
        Some(*state.fingerprint.get_or_init(hash))
    }
}
