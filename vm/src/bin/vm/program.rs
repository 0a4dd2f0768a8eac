//! One run of a program: a module with those that are preloaded, or a component.

use patchpoint::component::{Component, ResourceTable};
use patchpoint::wasi::{self, I32Exit, WasiCtx, WasiP1Ctx, WasiThreads, p2};
use patchpoint::{Error, Instance, Linker, Module, Store, Val, bx};

use crate::code::Code;
use crate::component_entry::ComponentEntry;
use crate::entry_point::{self, EntryPoint, INITIALIZE};
use crate::failure::Failure;
use crate::host::{Context, Host};
use crate::input_file::InputFile;
use crate::program_options::ProgramOptions;
use crate::settings::Settings;
use crate::stats::Stats;
use crate::{emscripten, invoke, plugin, terminal, threads, watchdog};

/// The code of one run, which shares a store and one WASI context.
pub struct Program<'a> {
    options: &'a ProgramOptions,
    code: Code,
    preloaded: Vec<Code>,
    settings: Settings,
    store: Store<Host>,
    linker: Linker<Host>,
    threads: Option<WasiThreads<Host>>,
    /// Whether a module with nothing to run is an error.
    must_run: bool,
}

/// What the host answered a program.
pub enum Recording {
    Preview1(Box<WasiP1Ctx>),
    Components(p2::Recording),
}

impl<'a> Program<'a> {
    /// The program with the files, variables and streams that the options give it.
    pub fn new(options: &'a ProgramOptions, code: &Code) -> Result<Self, Failure> {
        let context = match code {
            Code::Module(_) => Context::Preview1(options.builder()?.build_p1()),
            Code::Component(_) => Context::Components(options.builder()?.build(), ResourceTable::new()),
        };
        Self::with_context(options, code, context)
    }

    /// The program with the answers of an earlier run. It need not have anything to run.
    pub fn replaying(options: &'a ProgramOptions, code: &Code, recording: &Recording) -> Result<Self, Failure> {
        let context = match recording {
            Recording::Preview1(context) => Context::Preview1(context.replay()),
            Recording::Components(_) => Context::Components(WasiCtx::default(), ResourceTable::new()),
        };
        let mut program = Self { must_run: false, ..Self::with_context(options, code, context)? };
        if let Recording::Components(recording) = recording {
            recording.replay(&mut program.store);
        }
        Ok(program)
    }

    fn with_context(options: &'a ProgramOptions, code: &Code, context: Context) -> Result<Self, Failure> {
        let (settings, linker) = (options.settings(), Linker::new(code.engine()));
        let store = Host::store(code.engine(), context, &settings).map_err(Failure::usage)?;
        let mut program = Self {
            options,
            code: code.clone(),
            preloaded: Vec::new(),
            settings,
            store,
            linker,
            threads: None,
            must_run: true,
        };
        match code {
            Code::Module(module) => program.define_imports(module)?,
            _ if options.preload.is_empty()
                && options.plugin.is_empty()
                && !program.settings.unknown_imports_default => {}
            _ => {
                return Err(Failure::usage(
                    "--preload, --plugin and -W unknown-imports-default are for modules, and this is a component",
                ));
            }
        }
        Ok(program)
    }

    fn define_imports(&mut self, module: &Module) -> Result<(), Failure> {
        let Self { options, settings, linker, .. } = self;
        linker.allow_unknown_exports(settings.unknown_exports_allow);
        if !settings.no_wasi {
            wasi::add_to_linker(linker, Host::preview1).map_err(Failure::input)?;
            let may_need =
                !options.preload.is_empty() || module.imports().any(|import| import.module() == "wasi_unstable");
            if may_need && !settings.no_unstable_wasi {
                wasi::add_unstable_to_linker(linker, Host::preview1).map_err(Failure::input)?;
            }
        }
        // A plug-in or a preloaded module may stand in for a part of WASI.
        linker.allow_shadowing(true);
        options.plugin.iter().try_for_each(|path| plugin::load(linker, path))
    }

    /// Lets the module have nothing to run.
    pub fn allow_library(&mut self) {
        self.must_run = false;
    }

    pub fn store(&self) -> &Store<Host> {
        &self.store
    }

    pub fn save_to_cache(&self) {
        self.preloaded.iter().chain([&self.code]).for_each(Code::save_to_cache);
    }

    /// Runs it, and prints the results of `--invoke`.
    pub fn run(&mut self, stats: &mut Stats) -> Result<(), Failure> {
        self.run_silently(stats)?.iter().filter(|_| self.options.invoke.is_some()).try_for_each(terminal::print)
    }

    /// The same, and gives a recording too, or why there is none.
    pub fn run_recorded(&mut self, stats: &mut Stats) -> (Result<(), Failure>, Result<Recording, Error>) {
        if let Code::Component(_) = self.code {
            let recording = p2::Recording::start(&mut self.store);
            return (self.run(stats), recording.check().map(|()| Recording::Components(recording)));
        }
        self.store.data_mut().preview1().record();
        let (ending, context) = (self.run(stats), self.store.data_mut().preview1());
        (ending, context.check_recording().map(|()| Recording::Preview1(context.replay().into())))
    }

    /// Runs it within its time, and gives its results as text.
    pub fn run_silently(&mut self, stats: &mut Stats) -> Result<Vec<String>, Failure> {
        let code = self.code.clone();
        watchdog::guard(code.engine(), self.settings.timeout, || match &code {
            Code::Module(module) => Ok(self.start(module, stats)?.iter().map(invoke::format_result).collect()),
            Code::Component(component) => self.start_component(component),
        })
    }

    fn start_component(&mut self, component: &Component) -> Result<Vec<String>, Failure> {
        let file = self.options.file();
        let entry = ComponentEntry::of(&file, component, self.options.invoke.as_deref(), self.must_run)?;
        let instance = Host::link(component, &self.settings, p2::add_to_linker_sync)
            .and_then(|pre| pre.instantiate(&mut self.store));
        instance
            .and_then(|instance| entry.call(&mut self.store, instance))
            .map_err(|error| Failure::of_program(&file, &error))
    }

    fn start(&mut self, module: &Module, stats: &mut Stats) -> Result<Vec<Val>, Failure> {
        let (options, file) = (self.options, self.options.file());
        // Before anything runs, so that a mistake here has no effects.
        let entry = EntryPoint::of(&file, module, options.invoke.as_deref(), options.arguments())?;
        if !options.preload.is_empty() && threads::are_needed(module, &self.settings) {
            return Err(Failure::usage(
                "--preload is not for a program with threads, which could not share the instance",
            ));
        }

        for (name, file) in &options.preload {
            let code = options.code(file, module.engine())?;
            let Code::Module(module) = &code else { return Err(file.failure("a component cannot be preloaded")) };
            stats.watch(Some(name), &code);
            self.preloaded.push(code.clone());
            let linked = self.supply(module).and_then(|()| self.linker.module(&mut self.store, name, module).map(drop));
            linked.map_err(|error| Failure::of_program(file, &error))?;
        }
        let initialize = entry.as_ref().is_none_or(|entry| entry.name != INITIALIZE);
        let instance = self.instantiate(&file, module, initialize)?;
        let results = match entry {
            Some(entry) => self.call(&file, instance, entry.name, &entry.arguments)?,
            // After linking, whose errors say more.
            None if self.must_run => {
                entry_point::check_absence(&file, module, options.arguments()).map(|()| Vec::new())?
            }
            None => Vec::new(),
        };
        self.finish(Ok(results)).map_err(|error| Failure::of_program(&file, &error))
    }

    /// Ends its other threads. If one of those failed first, that is how the program ended.
    fn finish<R>(&self, outcome: Result<R, Error>) -> Result<R, Error> {
        match &self.threads {
            Some(threads) => threads.finish(outcome),
            None => outcome,
        }
    }

    /// Defines what the settings have for the imports that are still missing.
    fn supply(&mut self, module: &Module) -> Result<(), Error> {
        emscripten::define(&mut self.linker, &mut self.store, module)?;
        // A module that is built for threads imports its memory, even if it spawns none.
        self.linker.define_unknown_shared_memories(module)?;
        if self.settings.unknown_imports_trap {
            self.linker.define_unknown_imports_as_traps(module)?;
        }
        if self.settings.unknown_imports_default {
            self.linker.define_unknown_imports_as_default_values(&mut self.store, module)?;
        }
        Ok(())
    }

    fn instantiate(&mut self, file: &InputFile, module: &Module, initialize: bool) -> Result<Instance, Failure> {
        let instance = self.supply(module).and_then(|()| {
            if !threads::are_needed(module, &self.settings) {
                return self.linker.instantiate(&mut self.store, module);
            }
            let threads = threads::link(&self.linker, &mut self.store, module, self.options.settings())?;
            self.threads.insert(threads).instantiate(&mut self.store)
        });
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
            .or_else(|error| self.finish(Err(error)))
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
