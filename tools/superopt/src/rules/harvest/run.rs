//! Runs the program twice, as `vm report` does: once for real, which finds the hot functions and their profiles, and
//! once as a replay with all of them compiled, which finds their shares of the time.

use std::ffi::OsString;
use std::path::PathBuf;

use patchpoint::inspect::{self, Scope, Trial};
use patchpoint::wasi::{self, I32Exit, WasiCtxBuilder, WasiP1Ctx};
use patchpoint::{Config, Engine, Linker, Module, Store, Tier};

use super::{Harvest, expressions, fired, sequences};
use crate::{Error, Result};

/// A function is hot once it has this many calls and loop turns.
const HOT: u32 = 1000;

/// A WASI command, with what it is given. It has this process's standard streams.
pub struct Program {
    /// The module's file.
    pub module: PathBuf,
    /// What follows its name.
    pub arguments: Vec<OsString>,
    /// Directories, as the host and as the program knows them.
    pub directories: Vec<(String, String)>,
    /// Variables, with their values.
    pub variables: Vec<(String, String)>,
}

/// Harvests the `most` hottest functions of a run.
pub fn harvest(program: &Program, most: usize) -> Result<Harvest> {
    try_harvest(program, most).map_err(|error| Error::new(format!("{}: {error}", program.module.display())))
}

fn try_harvest(program: &Program, most: usize) -> patchpoint::Result<Harvest> {
    let mut config = Config::new();
    config.lazy_validation(true).verify(false).tier_up_after(HOT);
    let module = Module::from_file(&Engine::new(&config)?, &program.module)?;
    let mut context = context(program)?;
    context.record();
    let recording = run(&module, context)?;

    let replay = |module: &Module| run(module, recording.replay()).map(drop);
    let (trial, rules) = fired::count(|| Trial::new(&module, &config));
    let trial = trial?;
    let timing = trial.time(replay)?;
    // One more sample for each, so that a run too short to sample has shares too.
    let samples = |function: u32| {
        1 + timing.work.iter().filter(|work| work.within == function).map(|work| work.amount).sum::<u64>()
    };
    let mut functions: Vec<_> =
        trial.sizes().into_iter().map(|(function, size)| (samples(function), size.code_bytes, function)).collect();
    let total: u64 = functions.iter().map(|&(samples, ..)| samples).sum();
    functions.sort_by(|a, b| b.cmp(a));

    let mut harvest = Harvest { rules, ..Harvest::default() };
    for &(samples, _, function) in functions.iter().take(most) {
        let explanation = inspect::explain(&module, &config, function, Scope::Tier(Tier::Native))?;
        let (Some(compilation), heat) = (explanation.compilations.first(), 100.0 * samples as f64 / total as f64)
        else {
            continue;
        };
        // Once it is lowered, the types of an expression need not fit.
        let typed = compilation.stages.iter().take_while(|stage| !["demotion", "lowering"].contains(&&*stage.pass));
        if let Some(stage) = typed.last() {
            expressions::gather(&stage.blocks(), heat, &mut harvest.expressions);
        }
        if let (Tier::Native, Ok(code)) = (compilation.tier, &compilation.code) {
            let text: String = code.lines.iter().map(|line| format!("{}\n", line.text)).collect();
            sequences::gather(&text, heat, &mut harvest.sequences);
        }
    }
    Ok(harvest)
}

fn context(program: &Program) -> patchpoint::Result<WasiP1Ctx> {
    let mut builder = WasiCtxBuilder::new();
    builder.inherit_stdio().arg(program.module.file_name().unwrap_or_default()).args(&program.arguments);
    for (name, value) in &program.variables {
        builder.env(name, value);
    }
    for (host, guest) in &program.directories {
        let opened = builder.preopened_dir(host, guest);
        opened.map_err(|error| patchpoint::Error::msg(format!("cannot open the directory {host}: {error}")))?;
    }
    Ok(builder.build_p1())
}

/// Gives what replays the run, whatever its exit status.
fn run(module: &Module, context: WasiP1Ctx) -> patchpoint::Result<WasiP1Ctx> {
    let (mut store, mut linker) = (Store::new(module.engine(), context), Linker::new(module.engine()));
    wasi::add_to_linker(&mut linker, |context| context)?;
    let instance = linker.instantiate(&mut store, module)?;
    let start = instance.get_typed_func::<(), ()>(&mut store, "_start")?;
    match start.call(&mut store, ()) {
        Err(error) if error.downcast_ref::<I32Exit>().is_none() => Err(error),
        _ => Ok(store.data().replay()),
    }
}
