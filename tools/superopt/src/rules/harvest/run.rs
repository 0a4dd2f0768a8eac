//! Runs the program twice, as `vm report` does: once for real, which finds the hot functions and their profiles, and
//! once as a replay with all of them compiled, which finds their shares of the time.

use std::ffi::OsString;
use std::path::PathBuf;

use patchpoint::inspect::{self, Measure};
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
    let (functions, rules) = fired::count(|| inspect::measure(&module, &config, Measure::Time, replay));
    let mut functions = functions?;
    // One more sample for each, so that a run too short to sample has shares too.
    let time = |it: &inspect::Measurement| {
        (it.self_time.unwrap_or_default() + inspect::Measurement::SAMPLING_PERIOD).as_secs_f64()
    };
    let total: f64 = functions.iter().map(time).sum();
    functions.sort_by_key(|function| std::cmp::Reverse((function.self_time, function.code_bytes)));

    let mut harvest = Harvest { rules, ..Harvest::default() };
    for function in functions.iter().take(most) {
        let (explanation, heat) = (inspect::explain(&module, &config, function.index)?, 100.0 * time(function) / total);
        let called = explanation.compilations.iter().filter(|compilation| compilation.patchpoint.is_none());
        let Some(compilation) = called.max_by_key(|compilation| compilation.tier) else { continue };
        // Once it is lowered, the types of an expression need not fit.
        let typed = compilation.stages.iter().take_while(|stage| !["demotion", "lowering"].contains(&&*stage.pass));
        if let Some(stage) = typed.last() {
            expressions::gather(&stage.blocks, heat, &mut harvest.expressions);
        }
        if let (Tier::Native, Ok(code)) = (compilation.tier, &compilation.code) {
            sequences::gather(code, heat, &mut harvest.sequences);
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
