//! `vm explain`: runs a program, then shows what the optimizer makes of one of its functions.

mod beside;
mod changes;
mod choice;
mod code;
mod difference;
mod everything;
mod graph;
mod page;
mod summary;

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;

use clap::Args;
use patchpoint::inspect::{self, Compilation, Explanation, Scope};
use patchpoint::{Config, Engine, Module, Tier};

use crate::against::Against;
use crate::code::ModuleChoice;
use crate::engine_options::parse_tier;
use crate::failure::Failure;
use crate::program::Program;
use crate::program_options::ProgramOptions;
use crate::replay::{FirstRun, Replay};
use crate::source::Sources;
use crate::view::{Subject, principal};
use crate::{output, terminal};

#[derive(Args)]
#[group(skip)]
pub struct ExplainOptions {
    /// The function, by its name or its index
    #[arg(long, value_name = "NAME")]
    function: String,

    /// Show this tier alone [default: the highest]
    #[arg(long, value_name = "0|1|2", value_parser = parse_tier)]
    tier: Option<Tier>,

    /// Show what this pass changed, as a difference
    #[arg(long, value_name = "NAME", conflicts_with_all = ["against", "all"])]
    pass: Option<String>,

    /// Show the code beside what it is with these engine options too, such as --no-ssa
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true, value_parser = Against::parse)]
    against: Option<Against>,

    /// Leave nothing out: every tier, every patchpoint, and the function after every pass
    #[arg(long)]
    all: bool,

    /// Print only the native code, as assembly text
    #[arg(long, conflicts_with_all = ["against", "all", "pass"])]
    asm: bool,

    /// Write a page with every stage side by side, and the control-flow graph
    #[arg(long, value_name = "FILE", value_parser = output::path())]
    html: Option<PathBuf>,

    #[command(flatten)]
    module: ModuleChoice,

    #[command(flatten)]
    program: ProgramOptions,
}

/// A function of a program that has run.
struct Explained<'a> {
    options: &'a ExplainOptions,
    module: Module,
    /// In a component.
    module_label: Option<String>,
    index: u32,
    /// `None` if nothing is counted.
    replay: Option<Replay<'a>>,
}

pub fn run(options: &ExplainOptions) -> Result<(), Failure> {
    let config = options.program.config();
    options.check(&config)?;
    let other_config = options.against.as_ref().map(|against| against.config(&config)).transpose()?;
    let mut outputs = options.program.outputs();
    let html = outputs.optional(&options.html)?;
    options.program.run_with_stats(outputs, |stats| {
        let code = options.program.load(&config, stats)?;
        let positions = choice::modules_with(&code, options.module.among(&code)?, &options.function)?;
        let FirstRun { ending, position, replay } = with_output_aside(|| {
            let mut program = Program::new(&options.program, &code)?;
            // A function can be explained although nothing runs. Arguments show that something was meant to.
            if options.program.arguments().is_empty() {
                program.allow_library();
            }
            Replay::record(&options.program, (&code, positions), program, stats)
        })?;
        let module = code.modules()[position].clone();
        let index = choice::likeliest(&module, &choice::find(&module, &options.function)?);
        let shows_counts = html.is_some() || !options.asm && options.pass.is_none();
        // A plug-in's functions would have their effects again.
        let replay = replay.ok().filter(|_| shows_counts && !options.program.has_plugins());
        let explained = Explained { options, index, module, module_label: code.label(position), replay };

        let tier = options.tier.unwrap_or(Tier::Native);
        let is_everything = options.all && options.against.is_none();
        let mut explanation =
            explained.under(&config, if is_everything { Scope::Everything } else { Scope::Tier(tier) })?;
        explanation.compilations.retain(|compilation| options.tier.is_none_or(|tier| compilation.tier == tier));
        let other = other_config.as_ref().map(|config| explained.code(config, tier)).transpose()?;
        let subject = Subject {
            index: explained.index,
            title: &explained.title(),
            explanation: &explanation,
            against: options.against.as_ref().map(Against::sides).zip(other.as_ref()),
        };
        let mut sources = Sources::new(&options.program.file());
        html.map(|output| output.write_text(page::page(&subject, &mut sources))).transpose()?;
        explained.lines(&subject, &config, &mut sources)?.into_iter().try_for_each(terminal::print)?;
        ending
    })
}

impl ExplainOptions {
    fn check(&self, config: &Config) -> Result<(), Failure> {
        let highest = self.program.engine.max_tier.unwrap_or(Tier::Native);
        let shown = self.tier.unwrap_or(highest);
        let compared = self.against.as_ref().and_then(|against| against.options.max_tier).unwrap_or(shown);
        if shown > highest {
            return Err(Failure::usage(format!("--tier {0} needs --max-tier {0}", shown as u8)));
        } else if self.asm && shown < Tier::Native {
            return Err(Failure::usage("--asm shows native code, which needs --max-tier 2 and no lower --tier"));
        } else if shown.min(compared) == Tier::Stack && (self.pass.is_some() || self.against.is_some()) {
            return Err(Failure::usage("tier 0 is not optimized, so it has no passes and nothing to compare"));
        }
        // The engine knows the passes, and names them all if this is none.
        self.pass
            .as_ref()
            .map(|pass| Engine::new(config.clone().disable_pass(pass)))
            .transpose()
            .map_err(Failure::usage)?;
        self.program.engine.refuse_sampling()
    }
}

impl Explained<'_> {
    fn title(&self) -> String {
        let (label, plain) = (inspect::label(&self.module, self.index), format!("function {}", self.index));
        let within = self.module_label.as_ref().map(|module| format!(" of module {module}")).unwrap_or_default();
        if label == plain { plain + &within } else { format!("{label} ({plain}{within})") }
    }

    /// The explanation under a setting, with counts for the code that calls enter.
    fn under(&self, config: &Config, scope: Scope) -> Result<Explanation, Failure> {
        let explanation = inspect::explain(&self.module, config, self.index, scope);
        let mut explanation = explanation.map_err(|error| self.options.program.file().failure(error))?;
        let Some(replay) = &self.replay else { return Ok(explanation) };
        for compilation in explanation.compilations.iter_mut().filter(|compilation| compilation.patchpoint.is_none()) {
            let Ok(code) = &mut compilation.code else { continue };
            // The code is worth showing even if it cannot be counted.
            match inspect::count_function(&self.module, config, self.index, compilation.tier, |it| replay.run(it)) {
                Ok(Some(counts)) if counts.iter().any(|&count| count > 0) => code.set_counts(&counts),
                Ok(_) => {}
                Err(error) => terminal::complain(format_args!("note: there are no counts: {error}")),
            }
        }
        Ok(explanation)
    }

    fn code(&self, config: &Config, tier: Tier) -> Result<Compilation, Failure> {
        self.under(config, Scope::Code(tier))?.compilations.pop().ok_or_else(no_tier)
    }

    fn lines(&self, subject: &Subject, config: &Config, sources: &mut Sources) -> Result<Vec<String>, Failure> {
        let (options, main) = (self.options, principal(subject.explanation));
        if (options.asm || options.tier == Some(Tier::Native)) && main.is_none_or(|main| main.tier < Tier::Native) {
            return Err(Failure::input("this build or this machine has no native code"));
        }
        let mut lines = vec![format!("# {}", subject.title), String::new()];
        match (main, &options.pass, options.against.as_ref().zip(subject.against)) {
            (Some(main), ..) if options.asm => return code::assembly(main),
            (Some(main), Some(pass), _) => {
                let without = || self.code(config.clone().disable_pass(pass), main.tier);
                lines.extend(difference::lines(pass, main, without)?);
            }
            (Some(main), _, Some((against, (_, other)))) => {
                lines.extend(beside::lines(against, [main, other], sources, options.all)?);
            }
            (Some(main), ..) if !options.all => lines.extend(summary::lines(subject.explanation, main, sources)),
            _ => lines.extend(everything::lines(subject.explanation, options.tier)),
        }
        Ok(lines)
    }
}

fn no_tier() -> Failure {
    Failure::usage("the settings allow no tier above 0")
}

/// Sends what the program prints to standard error, so that standard output holds only the explanation.
fn with_output_aside<T>(work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    let cannot = |error: io::Error| Failure::input(format!("cannot set the program's output aside: {error}"));
    let stdout = io::stdout().as_fd().try_clone_to_owned().map_err(cannot)?;
    rustix::stdio::dup2_stdout(io::stderr()).map_err(|error| cannot(error.into()))?;
    let outcome = work();
    let _ = io::stdout().flush();
    rustix::stdio::dup2_stdout(stdout).map_err(|error| cannot(error.into()))?;
    outcome
}
