//! `vm explain`: runs a program, then shows what each tier makes of one of its functions.

mod graph;
mod page;

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;

use clap::Args;
use patchpoint::inspect::{self, Compilation, Explanation};
use patchpoint::{Module, Tier};

use crate::failure::Failure;
use crate::output;
use crate::program::{self, Program};
use crate::terminal;

#[derive(Args)]
#[group(skip)]
pub struct ExplainOptions {
    /// The function, by its name or its index
    #[arg(long, value_name = "NAME")]
    function: String,

    /// Print only the native code, as assembly text
    #[arg(long)]
    asm: bool,

    /// Write a page that also has the control-flow graph
    #[arg(long, value_name = "FILE", value_parser = output::path())]
    html: Option<PathBuf>,

    #[command(flatten)]
    program: program::ProgramOptions,
}

pub fn run(options: &ExplainOptions) -> Result<(), Failure> {
    if options.asm && options.program.engine.max_tier.is_some_and(|tier| tier < Tier::Native) {
        return Err(Failure::usage("--asm shows native code, which needs --max-tier 2"));
    }
    let mut outputs = options.program.outputs();
    let html = outputs.optional(&options.html)?;
    options.program.run_with_stats(outputs, |stats| {
        let config = options.program.config();
        let module = options.program.load(&config, stats)?;
        let candidates = find(&module, &options.function)?;
        let ending = with_output_aside(|| {
            let mut program = Program::new(&options.program, &module)?;
            // A function can be explained although nothing runs. Arguments show that something was meant to.
            if options.program.arguments().is_empty() {
                program.allow_library();
            }
            program.run(stats)
        });
        let ending = match ending {
            Err(failure) if !failure.is_the_programs() => return Err(failure),
            ending => ending,
        };

        // C's static functions may share a name. The one that got furthest is the likeliest to be meant.
        let ran = module.stats().into_iter().filter(|function| candidates.contains(&function.index));
        let index = ran.max_by_key(|function| function.tier).map_or(candidates[0], |function| function.index);
        let explanation = inspect::explain(&module, &config, index);
        let explanation =
            explanation.map_err(|error| Failure::input(format!("{}: {error}", options.program.file())))?;
        let name = inspect::functions(&module).find_map(|(own, name)| name.filter(|_| own == index));
        let title = name.map_or(format!("function {index}"), |name| format!("{name} (function {index})"));

        html.map(|output| output.write_text(page::page(&title, &explanation))).transpose()?;
        if options.asm {
            print(assembly(&explanation)?)?;
        } else {
            print_all(&title, &explanation)?;
        }
        ending
    })
}

/// The functions that `name` means, of which there is at least one.
fn find(module: &Module, name: &str) -> Result<Vec<u32>, Failure> {
    const SUGGESTED: usize = 5;
    let named = |wanted: &str| {
        inspect::functions(module).filter(|&(_, own)| own == Some(wanted)).map(|(index, _)| index).collect::<Vec<_>>()
    };
    let number = name.trim_start_matches("function ").parse::<u32>().ok();
    let numbered = inspect::functions(module).map(|(index, _)| index).filter(|&index| Some(index) == number).collect();
    if let Some(found) =
        [named(name), named(name.trim_start_matches('$')), numbered].into_iter().find(|found| !found.is_empty())
    {
        return Ok(found);
    }

    let wanted = name.to_lowercase();
    let likeness = |own: &str| strsim::jaro_winkler(&wanted, own) + if own.contains(&wanted) { 1.0 } else { 0.0 };
    let names = inspect::functions(module).filter_map(|(_, own)| own);
    let mut close: Vec<_> =
        names.map(|own| (likeness(&own.to_lowercase()), own)).filter(|&(score, _)| score > 0.8).collect();
    close.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    close.dedup();
    let close: Vec<_> = close.iter().take(SUGGESTED).map(|(_, own)| format!("`{own}`")).collect();
    let mut indices = inspect::functions(module).map(|(index, _)| index);
    let advice = match (indices.next(), indices.last()) {
        _ if !close.is_empty() => format!("did you mean {}?", close.join(", ")),
        (Some(first), last) => format!("give a name, or an index from {first} to {}", last.unwrap_or(first)),
        (None, _) => "it defines none".into(),
    };
    Err(Failure::usage(format!("the module has no function `{name}`; {advice}")))
}

/// Sends what the program prints to standard error, so that standard output holds only the explanation.
fn with_output_aside(work: impl FnOnce() -> Result<(), Failure>) -> Result<(), Failure> {
    let cannot = |error: io::Error| Failure::input(format!("cannot set the program's output aside: {error}"));
    let stdout = io::stdout().as_fd().try_clone_to_owned().map_err(cannot)?;
    rustix::stdio::dup2_stdout(io::stderr()).map_err(|error| cannot(error.into()))?;
    let outcome = work();
    let _ = io::stdout().flush();
    rustix::stdio::dup2_stdout(stdout).map_err(|error| cannot(error.into()))?;
    outcome
}

fn assembly(explanation: &Explanation) -> Result<&str, Failure> {
    let is_wanted = |compilation: &&Compilation| compilation.tier == Tier::Native && compilation.patchpoint.is_none();
    let native = explanation.compilations.iter().find(is_wanted);
    let native = native.ok_or_else(|| Failure::input("this build or this machine has no native code"))?;
    native.code.as_deref().map_err(|reason| Failure::input(format!("the function has no native code: {reason}")))
}

fn print_all(title: &str, explanation: &Explanation) -> Result<(), Failure> {
    terminal::print(format_args!("# {title}"))?;
    terminal::print("")?;
    explanation.history.iter().try_for_each(terminal::print)?;
    section("## Tier 0: stack code", &explanation.stack_code)?;
    for compilation in &explanation.compilations {
        section(&format!("## {}", heading(compilation)), "")?;
        let variables = compilation.variables.iter();
        let variables = variables.map(|it| format!("{:8} {:11} {}: {}\n", it.name, it.origin, it.kind, it.reason));
        section("### Variables", &variables.collect::<String>())?;
        if !compilation.loops.is_empty() {
            section("### Loops", &compilation.loops.join("\n"))?;
        }
        for stage in &compilation.stages {
            section(&format!("### After {}", stage.pass), &stage.text)?;
        }
        let (name, code) = result(compilation);
        section(&format!("### {name}"), code)?;
    }
    Ok(())
}

fn heading(compilation: &Compilation) -> String {
    let entry = compilation.patchpoint.map_or("a call".into(), |offset| format!("the patchpoint at {offset:#x}"));
    let source = compilation.source.as_ref().map(|source| format!(" ({source})")).unwrap_or_default();
    format!("Tier {}, from {entry}{source}", compilation.tier as u8)
}

/// What came of a compilation, under a heading.
fn result(compilation: &Compilation) -> (&'static str, &str) {
    match &compilation.code {
        Ok(code) => (if compilation.tier == Tier::Native { "Disassembly" } else { "Bytecode" }, code),
        Err(reason) => ("No code", reason),
    }
}

fn section(heading: &str, text: &str) -> Result<(), Failure> {
    terminal::print("")?;
    terminal::print(heading)?;
    print(text)
}

fn print(text: &str) -> Result<(), Failure> {
    text.lines().try_for_each(terminal::print)
}
