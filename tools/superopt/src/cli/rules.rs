//! `superopt harvest`, `superopt learn` and `superopt prove`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use clap::Args;
use patchpoint_optimizer::isa::x64::rules::SELECTION;
use patchpoint_optimizer::passes::rules::{self, FOUND};
use superopt::rules::SHIPPED;
use superopt::rules::harvest::{self, Program, Tally};
use superopt::rules::learn::{Aim, Learner};
use superopt::rules::prove::{self, PROOF_TIME, Standing};
use superopt::solver::Solver;
use superopt::{Error, Result};

use super::{in_file, print, read, seconds};

#[derive(Args)]
pub struct Harvest {
    /// Let the program use the directory HOST, which it knows as GUEST; repeatable
    #[arg(long, value_name = "HOST[::GUEST]")]
    dir: Vec<String>,

    /// Give the program a variable, with this value or with the one that it has here; repeatable
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,

    /// Look at this many of the hottest functions
    #[arg(long, value_name = "N", default_value = "200")]
    functions: usize,

    /// A WASI command, binary or text. All that follows it belongs to the program
    #[arg(value_names = ["MODULE", "ARG"], num_args = 1.., required = true, trailing_var_arg = true)]
    program: Vec<OsString>,
}

impl Harvest {
    pub fn run(&self) -> Result<ExitCode> {
        let owned = |(first, second): (&str, &str)| (first.to_owned(), second.to_owned());
        let variable =
            |text: &String| text.split_once('=').map(owned).or_else(|| Some((text.clone(), std::env::var(text).ok()?)));
        let program = Program {
            module: self.program[0].clone().into(),
            arguments: self.program[1..].to_vec(),
            directories: self.dir.iter().map(|text| owned(text.split_once("::").unwrap_or((text, text)))).collect(),
            variables: self.env.iter().filter_map(variable).collect(),
        };
        // What the program prints goes to standard error.
        let cannot = |error: io::Error| Error::new(format!("cannot set the program's output aside: {error}"));
        let stdout = io::stdout().as_fd().try_clone_to_owned().map_err(cannot)?;
        rustix::stdio::dup2_stdout(io::stderr()).map_err(|error| cannot(error.into()))?;
        let harvest = harvest::harvest(&program, self.functions);
        let _ = io::stdout().flush();
        rustix::stdio::dup2_stdout(stdout).map_err(|error| cannot(error.into()))?;
        print(harvest?.to_string()).map(|()| ExitCode::SUCCESS)
    }
}

#[derive(Args)]
pub struct Learn {
    /// What to search for
    #[arg(
        long = "for",
        value_name = "AIM",
        value_delimiter = ',',
        default_value = "simplification,selection,sequences"
    )]
    aims: Vec<Aim>,

    /// Spend this long on each aim
    #[arg(long, value_name = "N", default_value = "60", value_parser = seconds)]
    seconds: Duration,

    /// Skip this many items, to go on where time ran out
    #[arg(long, value_name = "N", default_value = "0")]
    skip: usize,

    /// Add the rules to the files of found rules below this directory, which is the optimizer's `src`
    #[arg(long, value_name = "DIRECTORY")]
    write: Option<PathBuf>,

    /// What `superopt harvest` printed
    #[arg(value_name = "HARVEST", required = true)]
    harvests: Vec<PathBuf>,
}

impl Learn {
    pub fn run(&self) -> Result<ExitCode> {
        let mut harvest = harvest::Harvest::default();
        for path in &self.harvests {
            harvest.read(&read(path)?).map_err(|error| in_file(path, error))?;
        }
        let path = |file: &rules::File| self.write.as_ref().map(|directory| directory.join(file.path));
        let text = |file: &rules::File| path(file).map_or(Ok(file.text.into()), |path| read(&path));
        let mut texts = [text(&FOUND)?, text(&SELECTION)?];
        Solver::require()?;
        for &aim in &self.aims {
            let earlier = texts.clone();
            let mut report = |line: &str, Tally { heat, sites, .. }| {
                let file = [Aim::Simplification, Aim::Selection].iter().position(|&it| it == aim);
                if let Some(file) = file {
                    let start = if texts[file].ends_with('\n') { "" } else { "\n" };
                    let addition = format!("{start}{line}\n");
                    path([&FOUND, &SELECTION][file]).map(|path| append(&path, &addition)).transpose()?;
                    texts[file] += &addition;
                }
                print(format!("{}\t{heat:.5}\t{sites}\t{line}\n", format!("{aim:?}").to_lowercase()))
            };
            let mut learner = Learner::new([&earlier[0], &earlier[1]], &mut report)?;
            if let Some(place) = learner.learn(&harvest, aim, self.skip, self.seconds)? {
                eprintln!("time ran out; go on with {}", format!("--for {aim:?} --skip {place}").to_lowercase());
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn append(path: &Path, text: &str) -> Result<()> {
    let file = std::fs::OpenOptions::new().append(true).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes())).map_err(|error| in_file(path, error))
}

#[derive(Args)]
pub struct Prove {
    /// List the rules that are proved too
    #[arg(long)]
    verbose: bool,

    /// Give the solver this long for each rule
    #[arg(long, value_name = "N", value_parser = seconds)]
    seconds: Option<Duration>,

    /// Prove the rules in these files, in place of all that this build of the optimizer ships
    files: Vec<PathBuf>,
}

impl Prove {
    pub fn run(&self) -> Result<ExitCode> {
        let shipped =
            SHIPPED.iter().map(|file| Ok((file.path.into(), file.text.into(), Some(file.path == SELECTION.path))));
        let given = self.files.iter().map(|path| Ok((path.display().to_string(), read(path)?, None)));
        let files: Vec<(String, String, _)> =
            if self.files.is_empty() { shipped.collect::<Result<_>>() } else { given.collect() }?;
        Solver::require()?;
        let lines =
            files.iter().flat_map(|(path, text, selects)| rules::lines(text).map(move |line| (path, line, *selects)));
        let lines: Vec<_> = lines.collect();
        let time = self.seconds.unwrap_or(PROOF_TIME);
        let outcomes =
            in_parallel(&lines, |&(_, (_, line), selects), solver| prove::prove_line(line, selects, solver, time));
        let (solver, mut standings) = (&mut Solver::default(), Vec::new());
        for (&(path, (number, line), _), outcome) in lines.iter().zip(outcomes) {
            let at = |text: &str| format!("{path}:{number}: {}", text.replace(char::is_control, " "));
            let standing = outcome.map_err(|error| Error::new(at(&error.to_string())))?;
            if self.verbose || standing != Standing::Proved {
                print(format!("{}\n    {standing}\n", at(shortened(line, &standing))))?;
            }
            standings.push(standing);
        }
        let mut summary = format!("rules: {}\n", summarize(&standings));
        let rules = standings.len();
        for rewrite in prove::rewrites().filter(|_| self.files.is_empty()) {
            let standing = rewrite.prove(solver)?;
            let scope = if standing == Standing::Proved {
                format!(" for {} examples", rewrite.examples.len())
            } else {
                String::new()
            };
            print(format!("{}\n    written as code; {standing}{scope}\n", rewrite.title))?;
            standings.push(standing);
        }
        if standings.len() > rules {
            summary += &format!("rewrites written as code: {}\n", summarize(&standings[rules..]));
        }
        print(summary).map(|()| ExitCode::from(u8::from(standings.iter().any(Standing::is_failure))))
    }
}

/// What `work` makes of each item, with a thread and a solver for each core.
fn in_parallel<T: Sync, R: Send + Sync>(items: &[T], work: impl Fn(&T, &mut Solver) -> R + Sync) -> Vec<R> {
    let (next, results) = (AtomicUsize::new(0), Vec::from_iter(items.iter().map(|_| OnceLock::new())));
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                let solver = &mut Solver::default();
                let places = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                for place in places.take_while(|&place| place < items.len()) {
                    results[place].get_or_init(|| work(&items[place], solver));
                }
            });
        }
    });
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}

/// A rule that is in order is known by its pattern.
fn shortened<'l>(line: &'l str, standing: &Standing) -> &'l str {
    if standing.is_failure() || line.len() <= 120 { line } else { line.split(" if ").next().unwrap_or(line) }
}

fn summarize(standings: &[Standing]) -> String {
    let count = |is: fn(&Standing) -> bool| standings.iter().filter(|standing| is(standing)).count();
    format!(
        "{} proved, {} by their side condition, {} not proved here, {} failed",
        count(|it| *it == Standing::Proved),
        count(|it| matches!(it, Standing::SideCondition(_))),
        count(|it| matches!(it, Standing::Skipped(_))),
        count(Standing::is_failure),
    )
}
