//! A program as the command line describes it, for every command that runs one.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use clap::Args;
use patchpoint::wasi::{self, I32Exit, WasiCtxBuilder, WasiP1Ctx};
use patchpoint::{Config, Engine, Error, Instance, Linker, Module, Store, StoreLimits, Val, bx};
use rustix::process::{Resource, getrlimit};

use crate::engine_options::EngineOptions;
use crate::entry_point::{self, EntryPoint, INITIALIZE};
use crate::failure::Failure;
use crate::grant::{Grant, split_once};
use crate::input_file::InputFile;
use crate::output::Outputs;
use crate::settings::{SettingOptions, Settings};
use crate::stats::Stats;
use crate::{emscripten, invoke, plugin, terminal, watchdog};

/// The stack that the host needs beside WebAssembly's: for this program, for WASI, and for compiling on the spot.
const HOST_STACK: usize = 1 << 20;

#[derive(Args)]
pub struct ProgramOptions {
    /// Let the program use the directory HOST, which it knows as GUEST; with ::ro only to read; repeatable
    #[arg(long, value_name = "HOST[::GUEST[::ro]]", value_parser = Grant::parser())]
    dir: Vec<Grant>,

    /// Give the program a variable, with this value or with the one that it has here; repeatable
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<OsString>,

    /// The name by which the program knows itself [default: FILE without its directory]
    #[arg(long, value_name = "NAME")]
    argv0: Option<OsString>,

    /// Call this export with the ARGs as numbers, and print each result on a line
    #[arg(long, value_name = "NAME")]
    invoke: Option<String>,

    /// Link another module under NAME; repeatable
    #[arg(long, value_name = "NAME=FILE", value_parser = parse_preload)]
    preload: Vec<(String, InputFile)>,

    /// Load host functions from a shared library; repeatable
    #[arg(long, value_name = "LIBRARY")]
    plugin: Vec<PathBuf>,

    #[command(flatten)]
    settings: SettingOptions,

    /// A BX script, a module as binary or text, or `-` for standard input. All that follows it belongs to the program
    #[arg(value_names = ["FILE", "ARG"], num_args = 1.., required = true, trailing_var_arg = true)]
    program: Vec<OsString>,

    #[command(flatten)]
    pub engine: EngineOptions,

    /// Whether FILE and the preloaded modules may be images.
    #[arg(skip)]
    pub accepts_images: bool,
}

impl ProgramOptions {
    pub fn file(&self) -> InputFile {
        InputFile::from(self.program[0].as_os_str())
    }

    pub fn config(&self) -> Config {
        self.engine.apply(self.settings().config())
    }

    /// Whether it has host functions whose calls cannot be recorded.
    pub fn has_plugins(&self) -> bool {
        !self.plugin.is_empty()
    }

    /// The words that follow FILE.
    pub fn arguments(&self) -> &[OsString] {
        &self.program[1..]
    }

    /// Knows what the run reads. An argument may name a file too, if the program has a directory to find it in.
    pub fn outputs(&self) -> Outputs<'_> {
        let arguments = if self.dir.is_empty() { &[] } else { self.arguments() };
        let named = self.program[..1].iter().chain(arguments).map(Path::new).filter(|path| *path != "-");
        let named = named.chain(self.plugin.iter().map(PathBuf::as_path)).chain(self.settings.file()).map(Some);
        Outputs::beside(named.chain(self.preload.iter().map(|(_, file)| file.path())).chain([None]))
    }

    /// Runs `work` on a stack that is large enough, and writes `--stats` afterwards as the last of the `outputs`.
    pub fn run_with_stats<'a>(
        &'a self,
        mut outputs: Outputs<'a>,
        work: impl FnOnce(&mut Stats) -> Result<(), Failure> + Send,
    ) -> Result<(), Failure> {
        let output = outputs.optional(&self.engine.stats)?;
        with_stack_for(self.settings().max_wasm_stack, || Stats::collect(output, work))
    }

    /// Loads FILE into an engine with these settings.
    pub fn load(&self, config: &Config, stats: &mut Stats) -> Result<Module, Failure> {
        let module = self.module(&self.file(), &Engine::new(config).map_err(Failure::usage)?)?;
        stats.watch(None, &module);
        Ok(module)
    }

    fn module(&self, file: &InputFile, engine: &Engine) -> Result<Module, Failure> {
        // SAFETY: by `--allow-precompiled`, the user vouches for the files that the command line names.
        if self.accepts_images { unsafe { file.module_or_image(engine) } } else { file.module(engine) }
    }

    pub fn settings(&self) -> Settings {
        self.settings.settings()
    }
}

/// Runs `work` on this thread, unless its stack is too small to give WebAssembly `wasm_stack` bytes.
fn with_stack_for(wasm_stack: Option<usize>, work: impl FnOnce() -> Result<(), Failure> + Send) -> Result<(), Failure> {
    let too_big = |&bytes: &usize| getrlimit(Resource::Stack).current.is_none_or(|limit| limit < bytes as u64);
    let Some(bytes) = wasm_stack.map(|bytes| bytes.saturating_add(HOST_STACK)).filter(too_big) else { return work() };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(bytes.min(isize::MAX as usize)).spawn_scoped(scope, work);
        let thread = thread.map_err(|error| Failure::usage(format!("max-wasm-stack is too large: {error}")))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

pub struct Host {
    wasi: WasiP1Ctx,
    limits: StoreLimits,
}

/// The modules of one run, which share a store and one WASI context.
pub struct Program<'a> {
    options: &'a ProgramOptions,
    module: Module,
    preloaded: Vec<Module>,
    settings: Settings,
    store: Store<Host>,
    linker: Linker<Host>,
    /// Whether a module with nothing to run is an error.
    must_run: bool,
}

impl<'a> Program<'a> {
    /// The program with the files, variables and streams that the options give it.
    pub fn new(options: &'a ProgramOptions, module: &Module) -> Result<Self, Failure> {
        Self::with_context(options, module, wasi_context(options)?)
    }

    pub fn with_context(options: &'a ProgramOptions, module: &Module, context: WasiP1Ctx) -> Result<Self, Failure> {
        let settings = options.settings();
        let limits = settings.store_limits();
        let mut store = Store::new(module.engine(), Host { wasi: context, limits: limits.clone().unwrap_or_default() });
        if limits.is_some() {
            store.limiter(|host| &mut host.limits);
        }
        store.set_epoch_deadline(1);
        if let Some(fuel) = settings.fuel {
            store.set_fuel(fuel).map_err(Failure::usage)?;
        }
        let mut linker = Linker::<Host>::new(module.engine());
        linker.allow_unknown_exports(settings.unknown_exports_allow);
        if !settings.no_wasi {
            wasi::add_to_linker(&mut linker, |host| &mut host.wasi).map_err(Failure::input)?;
            let may_need =
                !options.preload.is_empty() || module.imports().any(|import| import.module() == "wasi_unstable");
            if may_need && !settings.no_unstable_wasi {
                wasi::add_unstable_to_linker(&mut linker, |host| &mut host.wasi).map_err(Failure::input)?;
            }
        }
        // A plug-in or a preloaded module may stand in for a part of WASI.
        linker.allow_shadowing(true);
        options.plugin.iter().try_for_each(|path| plugin::load(&mut linker, path))?;
        Ok(Self { options, module: module.clone(), preloaded: Vec::new(), settings, store, linker, must_run: true })
    }

    /// Lets the module have nothing to run.
    pub fn allow_library(&mut self) {
        self.must_run = false;
    }

    pub fn context(&mut self) -> &mut WasiP1Ctx {
        &mut self.store.data_mut().wasi
    }

    pub fn store(&self) -> &Store<Host> {
        &self.store
    }

    /// A cache that cannot be written costs only speed, so that is no failure.
    pub fn save_to_cache(&self) {
        for error in self.preloaded.iter().chain([&self.module]).filter_map(|module| module.save_to_cache().err()) {
            tracing::info!("the cache was not written: {error}");
        }
    }

    /// Runs it, and prints the results of `--invoke`.
    pub fn run(&mut self, stats: &mut Stats) -> Result<(), Failure> {
        let results = self.run_silently(stats)?;
        results
            .iter()
            .filter(|_| self.options.invoke.is_some())
            .map(invoke::format_result)
            .try_for_each(terminal::print)
    }

    /// Runs it within its time.
    pub fn run_silently(&mut self, stats: &mut Stats) -> Result<Vec<Val>, Failure> {
        let engine = self.module.engine().clone();
        watchdog::guard(&engine, self.settings.timeout, || self.start(stats))
    }

    fn start(&mut self, stats: &mut Stats) -> Result<Vec<Val>, Failure> {
        let (options, module) = (self.options, self.module.clone());
        let file = options.file();
        // Before anything runs, so that a mistake here has no effects.
        let entry = EntryPoint::of(&file, &module, options.invoke.as_deref(), options.arguments())?;

        for (name, file) in &options.preload {
            let module = options.module(file, module.engine())?;
            stats.watch(Some(name), &module);
            self.preloaded.push(module.clone());
            let linked =
                self.supply(&module).and_then(|()| self.linker.module(&mut self.store, name, &module).map(drop));
            linked.map_err(|error| Failure::of_program(file, &error))?;
        }
        let initialize = entry.as_ref().is_none_or(|entry| entry.name != INITIALIZE);
        let instance = self.instantiate(&file, &module, initialize)?;
        match entry {
            Some(entry) => return self.call(&file, instance, entry.name, &entry.arguments),
            // After linking, whose errors say more.
            None if self.must_run => entry_point::check_absence(&file, &module, options.arguments())?,
            None => {}
        }
        Ok(Vec::new())
    }

    /// Defines what the settings have for the imports that are still missing.
    fn supply(&mut self, module: &Module) -> Result<(), Error> {
        emscripten::define(&mut self.linker, &mut self.store, module)?;
        if self.settings.unknown_imports_trap {
            self.linker.define_unknown_imports_as_traps(module)?;
        }
        if self.settings.unknown_imports_default {
            self.linker.define_unknown_imports_as_default_values(&mut self.store, module)?;
        }
        Ok(())
    }

    fn instantiate(&mut self, file: &InputFile, module: &Module, initialize: bool) -> Result<Instance, Failure> {
        let instance = self.supply(module).and_then(|()| self.linker.instantiate(&mut self.store, module));
        let instance = instance.map_err(|error| Failure::of_program(file, &error))?;
        if initialize {
            self.call(file, instance, INITIALIZE, &[])?;
        }
        Ok(instance)
    }

    /// Calls an export if there is one: a command has no `_initialize`.
    fn call(
        &mut self,
        file: &InputFile,
        instance: Instance,
        name: &str,
        arguments: &[Val],
    ) -> Result<Vec<Val>, Failure> {
        let Some(function) = instance.get_func(&mut self.store, name) else { return Ok(Vec::new()) };
        let signature = function.ty(&self.store);
        if signature.params().len() != arguments.len() {
            return Err(Failure::input(format!("{file}: `{name}` must take no parameters")));
        }
        let mut results = vec![Val::I32(0); signature.results().len()];
        function
            .call(&mut self.store, arguments, &mut results)
            .map_err(|error| self.failure(file, instance, &error))?;
        Ok(results)
    }

    /// A script that stopped still has output to write, for which it gets some more fuel and time.
    fn failure(&mut self, file: &InputFile, instance: Instance, error: &Error) -> Failure {
        const FUEL_TO_FLUSH: u64 = 1_000_000;
        let _ = self.store.set_fuel(FUEL_TO_FLUSH);
        self.store.set_epoch_deadline(1);
        let fault = (!error.is::<I32Exit>()).then(|| bx::after_trap(&mut self.store, instance, error)).flatten();
        fault.map_or_else(|| Failure::of_program(file, error), |fault| Failure::of_script(&fault, error))
    }
}

fn wasi_context(options: &ProgramOptions) -> Result<WasiP1Ctx, Failure> {
    let file = &options.program[0];
    // Without its directory, which would tell the program about files that it was not given.
    let name = options.argv0.as_deref().or(Path::new(file).file_name()).unwrap_or(file);
    let mut builder = WasiCtxBuilder::new();
    builder.arg(name).args(options.arguments());
    let settings = options.settings();
    let streams = [WasiCtxBuilder::inherit_stdin, WasiCtxBuilder::inherit_stdout, WasiCtxBuilder::inherit_stderr];
    for (inherit, _) in streams.into_iter().zip(settings.hidden_streams).filter(|&(_, is_hidden)| !is_hidden) {
        inherit(&mut builder);
    }
    if settings.inherit_env {
        builder.inherit_env();
    }

    for variable in &options.env {
        match split_once(variable, "=") {
            Some((name, _)) if name.is_empty() => return Err(Failure::usage("--env needs a name before the `=`")),
            Some((name, value)) => _ = builder.env(name, value),
            None => _ = std::env::var_os(variable).map(|value| builder.env(variable, value)),
        }
    }
    for Grant { host, guest, perms } in &options.dir {
        builder
            .preopened_dir_with_perms(host, guest, *perms)
            .map_err(|error| Failure::input(format!("cannot open the directory {}: {error}", host.display())))?;
    }
    Ok(builder.build_p1())
}

fn parse_preload(text: &str) -> Result<(String, InputFile), &'static str> {
    let (name, file) = text.split_once('=').ok_or("expected NAME=FILE")?;
    Ok((name.into(), OsStr::new(file).into()))
}
