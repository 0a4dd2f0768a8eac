//! A program as the command line describes it, for every command that runs one.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use clap::Args;
use patchpoint::wasi::WasiCtxBuilder;
use patchpoint::{Config, Engine};
use rustix::process::{Resource, getrlimit};

use crate::code::Code;
use crate::engine_options::EngineOptions;
use crate::failure::Failure;
use crate::host::GrantOptions;
use crate::input_file::InputFile;
use crate::output::Outputs;
use crate::settings::{SettingOptions, Settings};
use crate::stats::Stats;

/// The stack that the host needs beside WebAssembly's: for this program, for WASI, and for compiling on the spot.
const HOST_STACK: usize = 1 << 20;

#[derive(Args)]
pub struct ProgramOptions {
    #[command(flatten)]
    grants: GrantOptions,

    /// The name by which the program knows itself [default: FILE without its directory]
    #[arg(long, value_name = "NAME")]
    argv0: Option<OsString>,

    /// Call this export with the ARGs as numbers, and print each result on a line. For a component, write the call: 'greet("you", [1, 2])'
    #[arg(long, value_name = "NAME")]
    pub invoke: Option<String>,

    /// Link another module under NAME; repeatable
    #[arg(long, value_name = "NAME=FILE", value_parser = parse_preload)]
    pub preload: Vec<(String, InputFile)>,

    /// Load host functions from a shared library; repeatable
    #[arg(long, value_name = "LIBRARY")]
    pub plugin: Vec<PathBuf>,

    #[command(flatten)]
    settings: SettingOptions,

    /// A BX script, a module or a component as binary or text, or `-` for standard input. All that follows it belongs to the program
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
        let arguments = if self.grants.dir.is_empty() { &[] } else { self.arguments() };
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
    pub fn load(&self, config: &Config, stats: &mut Stats) -> Result<Code, Failure> {
        let code = self.code(&self.file(), &Engine::new(config).map_err(Failure::usage)?)?;
        stats.watch(None, &code);
        Ok(code)
    }

    pub fn code(&self, file: &InputFile, engine: &Engine) -> Result<Code, Failure> {
        // SAFETY: by `--allow-precompiled`, the user vouches for the files that the command line names.
        if self.accepts_images { unsafe { file.code_or_image(engine) } } else { file.code(engine) }
    }

    /// All that the program is given.
    pub fn builder(&self) -> Result<WasiCtxBuilder, Failure> {
        let (file, mut builder) = (&self.program[0], self.grants.builder(&self.settings())?);
        // Without its directory, which would tell the program about files that it was not given.
        builder.arg(self.argv0.as_deref().or(Path::new(file).file_name()).unwrap_or(file)).args(self.arguments());
        Ok(builder)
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

fn parse_preload(text: &str) -> Result<(String, InputFile), &'static str> {
    let (name, file) = text.split_once('=').ok_or("expected NAME=FILE")?;
    Ok((name.into(), OsStr::new(file).into()))
}
