//! The process that is measured.

use std::time::Instant;

use patchpoint::{Config, Engine, Linker, Module, Store, Tier, TypedFunc};

use crate::Result;

/// Takes pairs of a tier and a file. For each it prints the MiB by which resident memory peaked, and the seconds.
pub fn run(jobs: &[String]) -> Result<()> {
    for [tier, file] in jobs.as_chunks().0 {
        let tier = *[Tier::Stack, Tier::Bytecode, Tier::Native].get(tier.parse::<usize>()?).ok_or("no such tier")?;
        let binary = std::fs::read(file)?;
        let mut subject = Subject::new(&binary, tier)?;
        std::fs::write("/proc/self/clear_refs", "5")?;
        let (before, start) = (peak_memory()?, Instant::now());
        compile(&mut subject)?;
        println!("{} {}", peak_memory()? - before, start.elapsed().as_secs_f64());
        let stats = subject.module.stats().pop().ok_or("nothing ran")?;
        if stats.tier != tier || stats.held_back.is_some() {
            let reason = stats.held_back.unwrap_or_default();
            return Err(format!("it is in tier {}, not {}: {reason}", stats.tier as u8, tier as u8).into());
        }
    }
    Ok(())
}

/// A function whose next call compiles it for one tier, and then returns at once.
struct Subject {
    module: Module,
    store: Store<()>,
    function: TypedFunc<i32, ()>,
}

impl Subject {
    /// Tier 1 is the bytecode that takes a profile. Tier 2 has none, and its cost includes that of tier 0.
    fn new(binary: &[u8], tier: Tier) -> Result<Self> {
        let mut config = Config::new();
        config.lazy_validation(true).verify(false).eager(tier == Tier::Native).tier_up_after(2);
        let engine = Engine::new(&config)?;
        let (module, mut store) = (Module::from_binary(&engine, binary)?, Store::new(&engine, ()));
        let mut linker = Linker::new(&engine);
        linker.define_unknown_imports_as_traps(&module)?;
        let function = linker.instantiate(&mut store, &module)?.get_typed_func(&mut store, "f")?;
        let mut subject = Self { module, store, function };
        if tier == Tier::Bytecode {
            subject.call()?;
        }
        Ok(subject)
    }

    fn call(&mut self) -> Result<()> {
        Ok(self.function.call(&mut self.store, 0)?)
    }
}

/// Callgrind knows this function by its name.
#[inline(never)]
fn compile(subject: &mut Subject) -> Result<()> {
    std::hint::black_box(subject.call())
}

/// The most resident memory since that was last reset, in MiB.
fn peak_memory() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("the kernel gives no VmHWM")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}
