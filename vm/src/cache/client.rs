//! A module's code on its way into the cache and out of it.

use std::io;
use std::sync::{Arc, Mutex};

use hashbrown::HashMap;
use patchpoint_optimizer::machine::NativeCode;

use super::Cache;
use super::portable::PortableBytecode;
use super::record::{Compiled, Record};
use crate::Config;
use crate::code::{Attempt, Code, Compilation, Function, IsWanted, LinkedBytecode, Stage, Version};
use crate::execute::validated;
use crate::module::Decoded;
use crate::sys::lock;

/// Each method takes the code of the module that it was opened for.
pub(crate) struct CacheClient {
    cache: Cache,
    /// By function. A small one is inlined into many, and so is asked for again and again.
    fingerprints: Mutex<HashMap<u32, blake3::Hash>>,
}

impl CacheClient {
    /// The module's entry, unless the settings ask for a run that is the same every time or that compiles all by itself.
    pub fn open(config: &Config, module: &Decoded) -> Option<Self> {
        let is_plain = !config.eager && config.tier_up_after.is_none() && config.only_functions.is_none();
        let cache = Cache::open(config.cache_directory.as_ref().filter(|_| is_plain)?, config, module)?;
        Some(Self { cache, fingerprints: Mutex::default() })
    }

    pub fn has_run_before(&self) -> bool {
        !self.cache.called_before().is_empty()
    }

    /// Does the work of their first calls for the functions that an earlier run called, so as to keep ahead of this one.
    /// An invalid body is left for its call to report.
    pub fn prepare(&self, code: &Code, is_wanted: IsWanted) {
        let _span = tracing::debug_span!("prepare").entered();
        let called = self.cache.called_before().iter().take(code.functions.len());
        for function in called.take_while(|_| is_wanted()).filter_map(|&index| code.own_function(index)) {
            if function.try_state().is_none_or(|state| state.progress().tier.is_none())
                && validated(code, function).is_ok()
            {
                self.restore(code, function);
            }
        }
    }

    /// Comes before the first call of a validated function.
    pub fn before_first_call(&self, code: &Code, function: &Function) {
        self.cache.note_first_call(code.index(function));
        self.restore(code, function);
    }

    pub fn add_native(&self, code: &Code, compilation: Compilation, native: &NativeCode) {
        self.add(code, compilation, Compiled::Native(native.clone()));
    }

    /// The bytecode must not have run yet.
    pub fn add_bytecode(&self, code: &Code, compilation: Compilation, bytecode: &LinkedBytecode) {
        if let Some(portable) = PortableBytecode::of(bytecode) {
            self.add(code, compilation, Compiled::Bytecode(portable));
        }
    }

    /// Writes what is new if that pays, and tells whether it did.
    pub fn save(&self) -> io::Result<bool> {
        self.cache.save()
    }

    /// Gives a validated function the code that the cache has for it.
    fn restore(&self, code: &Code, function: &Function) {
        if function.state().progress().is_cached {
            return;
        }
        let index = code.index(function);
        let place = |(entry, Record { code: compiled, statistics, recompilations })| {
            // SAFETY: the cache gives only records that match a seal, which says that this build compiled them from these
            // bodies. Only native code that already runs as this user, or as root, can forge one.
            let version = unsafe {
                match compiled {
                    Compiled::Bytecode(bytecode) => Version::Bytecode(Arc::new(bytecode.link())),
                    Compiled::Native(native) => Version::Native(code.add_native(index, entry, native).ok()?),
                }
            };
            Some((entry, version, statistics, recompilations))
        };
        let records = self.cache.load(index, |index| self.fingerprint(code, index));
        let versions: Vec<_> = records.into_iter().filter_map(place).collect();
        let mut progress = function.state().progress();
        for (entry, version, statistics, recompilations) in versions {
            // Another thread may have been here first.
            if progress.tier.is_none() && progress.attempt(version.tier(), entry).is_none() {
                progress.attempts.push(Attempt { tier: version.tier(), entry, stage: Stage::Done(version) });
                (progress.statistics, progress.recompilations, progress.is_cached) = (statistics, recompilations, true);
            }
        }
    }

    fn add(&self, code: &Code, compilation: Compilation, compiled: Compiled) {
        let Compilation { function, entry, statistics, mut bodies, time } = compilation;
        let recompilations = code.functions[function as usize].state().progress().recompilations;
        bodies.sort_unstable();
        bodies.dedup();
        let sources: Option<Vec<_>> =
            bodies.into_iter().map(|index| Some((index, self.fingerprint(code, index)?))).collect();
        if let Some(sources) = sources {
            self.cache.add(function, entry, &Record { code: compiled, statistics, recompilations }, &sources, time);
        }
    }

    /// The hash of a valid body, and of its place in the module. Any index may be asked for.
    fn fingerprint(&self, code: &Code, index: u32) -> Option<blake3::Hash> {
        if let Some(&known) = lock(&self.fingerprints).get(&index) {
            return Some(known);
        }
        let body = validated(code, code.own_function(index)?).ok()?.body();
        let hash = blake3::Hasher::new().update(&body.offset.to_le_bytes()).update(body.bytes).finalize();
        lock(&self.fingerprints).insert(index, hash);
        Some(hash)
    }
}
