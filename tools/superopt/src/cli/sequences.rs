//! `superopt optimize` and `superopt check`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

use clap::{Args, ValueEnum};
use superopt::equivalence::{Pair, Verdict};
use superopt::isa::ir::Ir;
use superopt::isa::x64::X64;
use superopt::isa::{Inst, Isa};
use superopt::search::{self, Options, Search};
use superopt::solver::{Limit, Solver};
use superopt::{Error, Result};

use super::{in_file, print, read, seconds};

#[derive(Clone, Copy, ValueEnum)]
enum Set {
    /// x86-64, in Intel syntax
    X64,
    /// The optimizer's IR
    Ir,
}

#[derive(Args)]
struct Target {
    /// The instruction set
    #[arg(long)]
    isa: Set,

    /// The registers, flags or values that matter afterwards. Memory and traps always do
    #[arg(long, value_name = "NAME", value_delimiter = ',', required = true)]
    live_out: Vec<String>,
}

impl Target {
    /// The programs in some files, and the bits that matter after them.
    fn load<const N: usize>(
        &self,
        isa: &mut impl Isa,
        paths: [&Path; N],
        limit: Limit,
    ) -> Result<([Vec<Inst>; N], Vec<u64>)> {
        let mut programs = [const { Vec::new() }; N];
        for (program, path) in programs.iter_mut().zip(paths) {
            *program = isa.parse(&read(path)?).map_err(|error| in_file(path, error))?;
        }
        let names = self.live_out.iter().map(String::as_str).filter(|name| !name.is_empty());
        let live_out = isa.live_out(names).map_err(|error| Error::new(format!("--live-out: {error}")))?;
        Solver::require()?;
        // Only what reads an undefined flag differs from itself.
        let pair = Pair { isa, prefix: &[], programs: [&programs[0]; 2], live_out: &live_out };
        if let Verdict::Different(_) = pair.prove(&mut Solver::default(), limit)? {
            return Err(in_file(paths[0], "it can read a flag that an earlier instruction leaves undefined"));
        }
        Ok((programs, live_out))
    }
}

#[derive(Args)]
pub struct Optimize {
    #[command(flatten)]
    target: Target,

    /// How to search
    #[arg(long, default_value = "cooperative")]
    search: Search,

    /// Search for this long at most
    #[arg(long, value_name = "N", default_value = "20", value_parser = seconds)]
    seconds: Duration,

    /// Seeds the test inputs and the mutations
    #[arg(long, value_name = "N", default_value = "0")]
    seed: u64,

    /// Stop once the sequence has no more instructions than this
    #[arg(long, value_name = "N")]
    stop_at: Option<usize>,

    /// The sequence, or `-` for standard input
    file: PathBuf,
}

impl Optimize {
    pub fn run(&self) -> Result<ExitCode> {
        match self.target.isa {
            Set::X64 => self.run_in(X64::default()),
            Set::Ir => self.run_in(Ir::default()),
        }
    }

    fn run_in(&self, mut isa: impl Isa) -> Result<ExitCode> {
        let start = Instant::now();
        let ([original], live_out) = self.target.load(&mut isa, [&self.file], Limit::after(self.seconds))?;
        let describe = |program: &[Inst]| format!("length {}, cost {}", program.len(), isa.cost(program));
        let status = Mutex::new(describe(&original));
        let progress = |finder: Search, program: &[Inst]| {
            *status.lock().unwrap() =
                format!("{} ({finder:?}, at {:.1?})", describe(program), start.elapsed()).to_lowercase();
        };
        let options = Options::new(self.search, self.seconds.saturating_sub(start.elapsed()));
        let options = Options { seed: self.seed, target: self.stop_at, progress: &progress, ..options };
        let show = || format!("{:.0} of {:?}: {}", start.elapsed().as_secs_f64(), self.seconds, status.lock().unwrap());
        let best = with_status(show, || search::optimize(&isa, &original, &live_out, options, &mut Solver::default()))?;
        print(isa.print(&best, &live_out)).map(|()| ExitCode::SUCCESS)
    }
}

/// Does some work. If standard error is a terminal, one line there says how it goes.
fn with_status<T>(show: impl Fn() -> String + Send, work: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() {
        return work();
    }
    let (working, done) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while done.recv_timeout(Duration::from_millis(100)) == Err(mpsc::RecvTimeoutError::Timeout) {
                eprint!("\r\x1b[K{}", show());
            }
            eprintln!("\r\x1b[K{}", show());
        });
        let _dropped_at_the_end = working;
        work()
    })
}

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    target: Target,

    /// Give the solver this long
    #[arg(long, value_name = "N", default_value = "60", value_parser = seconds)]
    seconds: Duration,

    /// One sequence
    a: PathBuf,

    /// The other
    b: PathBuf,
}

impl Check {
    pub fn run(&self) -> Result<ExitCode> {
        match self.target.isa {
            Set::X64 => self.run_in(X64::default()),
            Set::Ir => self.run_in(Ir::default()),
        }
    }

    fn run_in(&self, mut isa: impl Isa) -> Result<ExitCode> {
        if self.a.as_os_str() == "-" && self.a == self.b {
            return Err(Error::new("only one sequence can come from standard input"));
        }
        let limit = Limit::after(self.seconds);
        let ([a, b], live_out) = self.target.load(&mut isa, [&self.a, &self.b], limit)?;
        let pair = Pair { isa: &isa, prefix: &[], programs: [&a, &b], live_out: &live_out };
        let (text, status) = match pair.check(&mut Solver::default(), limit)? {
            Verdict::Equivalent => ("equivalent\n".into(), 0),
            Verdict::Different(input) => {
                (format!("not equivalent; counterexample:\n{}", pair.explain(&input, ["A", "B"])), 1)
            }
            Verdict::Unknown => {
                (format!("unknown: no test tells them apart, but there is no proof within {:?}\n", self.seconds), 3)
            }
        };
        print(text).map(|()| ExitCode::from(status))
    }
}
