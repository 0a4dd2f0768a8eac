//! Compiles all of a module ahead of time, for an image.

use std::cmp::Reverse;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use patchpoint_optimizer::wasm::ModuleInfo;
use patchpoint_optimizer::{Body, Budget, EnteredAt, Error, Job, Profile, Program};

use super::compiler::{compile_native, contain};
use crate::code::{Lineage, PackedCode, StoredProfile, encode};
use crate::error::bail;
use crate::execute::new_code;
use crate::image::{Draft, Record, Section, Target, Unlinked, add_block, add_records};
use crate::module::Decoded;
use crate::{Config, Result, Tier};

/// With no profile to say what will run, all code is linked if it has at most this many bytes. A block costs about a millisecond
/// for each megabyte, whether that runs or not. Of a larger program so little runs that loading records is cheaper.
const ALL_LINKED: usize = 24 << 20;

/// The most bytes in a block, which leaves room beside it in the code space.
const LARGEST_BLOCK: usize = 256 << 20;

/// Makes the image of a module. `report` is told now and then how many bytes of bodies are compiled, and of how many.
pub(crate) fn precompile(
    config: &Config,
    module: &Arc<Decoded>,
    profile: &StoredProfile,
    report: &mut dyn FnMut(usize, usize),
) -> Result<Vec<u8>> {
    module.source.check(0..module.source.len())?;
    module.validate()?;
    let target = Target::of(config).filter(|_| config.max_tier == Tier::Native);
    let has_code = target.is_some();
    let mut draft = Draft::new(target, &module.source);
    *draft.section(Section::Profile) = profile.encode();
    if !has_code {
        return Ok(draft.to_bytes());
    }
    *draft.section(Section::Bodies) = encode(&module.body_spans());

    let functions = compile_all(config, module, profile, report)?;
    let total: usize = functions.iter().map(|(_, code)| code.bytes.len()).sum();
    let links_all = profile.functions().is_empty() && total <= ALL_LINKED;
    let mut size = 0;
    let (linked, others): (Vec<_>, Vec<_>) = functions.into_iter().partition(|(function, code)| {
        (links_all || profile.get(*function).is_some()) && {
            size += code.bytes.len();
            size <= LARGEST_BLOCK
        }
    });
    let unlinked = linked.iter().map(|(function, code)| Unlinked::new(*function, code)).collect();
    add_block(&mut draft, &new_code(module, config), unlinked, profile);
    let record = |(function, code)| (function, vec![Record::native(EnteredAt::Call, code)]);
    add_records(&mut draft, others.into_iter().map(record));
    Ok(draft.to_bytes())
}

/// Compiles on every core, or on as many threads as the settings say, and gives the code in the order of the functions' indices.
fn compile_all(
    config: &Config,
    module: &Decoded,
    profile: &StoredProfile,
    report: &mut dyn FnMut(usize, usize),
) -> Result<Vec<(u32, PackedCode)>> {
    let size = |function: u32| module.body(function).0.len();
    let is_chosen = |function: &u32| config.only_functions.as_ref().is_none_or(|only| only.contains(function));
    let mut queue: Vec<u32> =
        (module.info.imported_functions..module.info.functions.len() as u32).filter(is_chosen).collect();
    // The largest go first, so that no thread is left with one at the end.
    queue.sort_by_key(|&function| Reverse(size(function)));
    let (next, done, total) = (AtomicUsize::new(0), AtomicUsize::new(0), queue.iter().copied().map(size).sum());
    let work = |report: &mut dyn FnMut(usize, usize)| -> Result<Vec<(u32, PackedCode)>> {
        let mut compiled = Vec::new();
        while let Some(&function) = queue.get(next.fetch_add(1, Relaxed)) {
            match compile(config, &WholeModule { module, profile, compiled: function }) {
                Ok(code) => compiled.push((function, code)),
                Err(fault @ Error::Broken(_)) if config.optimizer.verify => {
                    next.store(queue.len(), Relaxed);
                    bail!("function {function} has no code for tier 2: {fault}");
                }
                // A run treats it as it would any function of a module.
                Err(reason) => tracing::warn!(function, "no code for tier 2: {reason}"),
            }
            report(done.fetch_add(size(function), Relaxed) + size(function), total);
        }
        Ok(compiled)
    };

    let cores = || thread::available_parallelism().map_or(1, usize::from);
    let threads = config.compile_threads.unwrap_or_else(cores).min(total / BYTES_FOR_A_THREAD + 1);
    let mut functions = thread::scope(|scope| -> Result<_> {
        let spawn =
            |_| thread::Builder::new().name("patchpoint".into()).spawn_scoped(scope, || work(&mut |_, _| ())).ok();
        let others: Vec<_> = (1..threads).map_while(spawn).collect();
        let mut functions = work(report)?;
        for other in others {
            functions.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(functions)
    })?;
    report(total, total);
    functions.sort_unstable_by_key(|&(function, _)| function);
    Ok(functions)
}

/// Compiling this many bytes takes many times as long as starting a thread.
const BYTES_FOR_A_THREAD: usize = 4 << 10;

fn compile(config: &Config, program: &WholeModule) -> Result<PackedCode, Error> {
    let job = Job {
        program,
        function: program.compiled,
        entry: EnteredAt::Call,
        target: patchpoint_optimizer::Target::Native,
        options: &config.optimizer,
        budget: Budget::for_body(program.module.body(program.compiled).0.len()),
        observer: None,
    };
    let (code, statistics) = contain(|| compile_native(&job, program.module))??;
    Ok(PackedCode::new(code, Lineage { statistics, ..Lineage::default() }))
}

/// A valid module as the compilation of one function sees it. No profile is provisional, so the code has no exits.
struct WholeModule<'m> {
    module: &'m Decoded,
    profile: &'m StoredProfile,
    compiled: u32,
}

impl Program for WholeModule<'_> {
    fn module(&self) -> &ModuleInfo {
        &self.module.info
    }

    fn body(&self, function: u32) -> Option<Body<'_>> {
        let (bytes, offset) = (function >= self.module.info.imported_functions).then(|| self.module.body(function))?;
        Some(Body { bytes, offset })
    }

    fn profile(&self, function: u32) -> Profile {
        self.profile.counts(function)
    }

    /// Only a function that was called is inlined, unless it is tiny. With a profile there is no gain in inlining into a function
    /// that never ran. With none, any may be on x86-64. On AArch64 that saved Lua and SQLite under 7% of their instructions, for a quarter more code
    /// or worse.
    fn calls(&self, function: u32) -> u32 {
        if self.profile.functions().is_empty() {
            return cfg!(target_arch = "x86_64").into();
        }
        self.profile.get(self.compiled).map_or(0, |_| self.profile.calls(function))
    }

    fn needs_stack_maps(&self) -> bool {
        self.module.may_hold_objects()
    }
}
