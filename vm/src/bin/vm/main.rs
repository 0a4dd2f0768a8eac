//! `vm`, the command line. It uses the library through its public API alone.

mod against;
mod build;
mod cache;
mod code;
mod compile;
mod component_entry;
mod emscripten;
mod engine_options;
mod entry_point;
mod explain;
mod failure;
mod grant;
mod host;
mod html;
mod input_file;
mod invoke;
mod output;
mod passes;
mod plugin;
mod profile;
mod program;
mod program_options;
mod progress;
mod replay;
mod report;
mod run;
mod serve;
mod settings;
mod source;
mod stats;
mod terminal;
mod threads;
mod validate;
mod view;
mod wast;
mod watchdog;
mod words;

use std::collections::BTreeSet;
use std::sync::Mutex;

use clap::{CommandFactory, Parser, Subcommand};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::failure::Failure;

const EXAMPLES: &str = "Examples:
  vm fib.bx                                 run a script
  vm run --dir . python.wasm work.py        run a WASI program, which sees only this directory
  vm run --invoke add math.wat 2 3          call one export
  vm serve --addr 127.0.0.1:8080 app.wasm   answer HTTP requests with a component
  vm run -W timeout=2 untrusted.wasm        end it after two seconds
  vm run --profile guest,flame.svg fib.bx   see where the time goes
  vm report --dir . lua.wasm work.lua       see what SSA saves in each hot function
  vm explain --function main fib.bx         see what the optimizer makes of one function";

/// A tiered WebAssembly virtual machine. With no command, `run` is meant.
#[derive(Parser)]
#[command(name = "vm", version, after_help = EXAMPLES)]
#[command(arg_required_else_help = true, args_conflicts_with_subcommands = true, args_override_self = true)]
struct CommandLine {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    run: run::RunOptions,
}

#[derive(Subcommand)]
enum Command {
    /// Run a BX script, or a module or a component given as binary or text
    #[command(after_help = EXAMPLES)]
    Run(run::RunOptions),
    /// Answer HTTP requests with a component, in a fresh instance for each
    Serve(serve::ServeOptions),
    /// Compare each function's code size and speed with SSA and without
    Report(report::ReportOptions),
    /// Show what each pass does to one function, and its code
    Explain(explain::ExplainOptions),
    /// Compile a BX script or a text module to a standard binary module
    Build(build::BuildOptions),
    /// Compile every function to native code ahead of time, for `run --allow-precompiled`
    Compile(compile::CompileOptions),
    /// Check modules and scripts without running them
    Validate(validate::ValidateOptions),
    /// Run specification scripts
    Wast(wast::WastOptions),
    /// List the optimizer's passes in order, with the level that turns each on
    Passes,
    /// Show or clear the cache of compiled code
    #[command(subcommand)]
    Cache(cache::Action),
    /// Print a script that lets a shell complete vm's commands and options
    Completions { shell: clap_complete::Shell },
}

fn main() {
    report_each_panic_once();
    // A write past `ulimit -f` then fails, for us and for the program, where it would have ended the process.
    // SAFETY: no handler is installed, and nothing else in the process has a use for this signal.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    let CommandLine { command, run } = CommandLine::parse();
    let outcome = start_logging().and_then(|()| command.as_ref().map_or_else(|| check_spelling(&run), |_| Ok(())));
    let outcome = outcome.and_then(|()| match command.unwrap_or(Command::Run(run)) {
        Command::Run(options) => run::run(options),
        Command::Serve(options) => serve::run(options),
        Command::Report(options) => report::run(&options),
        Command::Explain(options) => explain::run(&options),
        Command::Build(options) => build::run(&options),
        Command::Compile(options) => compile::run(&options),
        Command::Validate(options) => validate::run(&options),
        Command::Wast(options) => wast::run(&options),
        Command::Passes => passes::run(),
        Command::Cache(action) => cache::run(&action),
        Command::Completions { shell } => complete(shell),
    });
    std::process::exit(outcome.map_or_else(Failure::report, |()| 0));
}

/// With no command, the first word is a file, unless there is none and it looks like a command.
fn check_spelling(run: &run::RunOptions) -> Result<(), Failure> {
    const ONLY_IN_WASMTIME: [&str; 6] = ["config", "explore", "settings", "objdump", "wizer", "hot-blocks"];
    let file = run.file();
    let Some(word) = file.path().filter(|path| path.symlink_metadata().is_err()).and_then(|path| path.to_str()) else {
        return Ok(());
    };
    let line = CommandLine::command();
    let commands = line.get_subcommands().map(clap::Command::get_name).chain(["help"]);
    let advice = match words::closest(word, commands).filter(|_| !word.contains(['.', '/'])) {
        _ if ONLY_IN_WASMTIME.contains(&word) => "`vm --help` lists the commands".into(),
        Some(meant) if meant == word => format!("a command comes before all options, as in `vm {word} …`"),
        Some(meant) => format!("did you mean `vm {meant}`?"),
        None => return Ok(()),
    };
    Err(Failure::usage(format!("there is no command or file `{word}`: {advice}")))
}

/// A program goes on after a panic in the optimizer, and may have a thousand functions that meet the same one.
fn report_each_panic_once() {
    let (report, seen) = (std::panic::take_hook(), Mutex::new(BTreeSet::new()));
    std::panic::set_hook(Box::new(move |panic| {
        if seen.lock().map_or(true, |mut seen| seen.insert(panic.location().map(ToString::to_string))) {
            report(panic);
        }
    }));
}

fn complete(shell: clap_complete::Shell) -> Result<(), Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut CommandLine::command(), "vm", &mut script);
    String::from_utf8_lossy(&script).lines().try_for_each(terminal::print)
}

fn start_logging() -> Result<(), Failure> {
    let Some(filter) = std::env::var_os("VM_LOG").filter(|filter| !filter.is_empty()) else { return Ok(()) };
    let filter: Targets = filter.to_string_lossy().parse().map_err(|error| {
        Failure::usage(format!("VM_LOG: {error}; it should look like `debug` or `info,patchpoint_optimizer=trace`"))
    })?;
    let output = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_timer(tracing_subscriber::fmt::time::uptime())
        .with_span_events(tracing_subscriber::fmt::format::FmtSpan::CLOSE);
    tracing_subscriber::registry().with(output).with(filter).init();
    Ok(())
}
