//! Compares the four searches with `gcc` on the bit tricks in `tricks.txt`, and prints a table.
//!
//! A search stops when it is no longer than `gcc`. It is told that length, and nothing else of `gcc`'s code.

use std::error::Error;
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use clap::Parser;
use superopt::equivalence::{Pair, Verdict};
use superopt::isa::x64::X64;
use superopt::isa::{Inst, Isa};
use superopt::search::{Options, Search, optimize};
use superopt::solver::{Limit, Solver};

#[derive(Parser)]
struct Arguments {
    /// Seconds for a search that runs alone
    #[arg(long, default_value = "10")]
    alone: u64,

    /// Seconds for cooperative mode
    #[arg(long, default_value = "60")]
    together: u64,

    /// The searches to run
    #[arg(long, value_delimiter = ',', default_value = "symbolic,stochastic,enumerative,cooperative")]
    search: Vec<Search>,

    /// The numbers of the tricks to run, from 1; by default all
    tricks: Vec<usize>,
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Arguments::parse();
    let (mut isa, solver) = (X64::default(), &mut Solver::default());
    let live_out = &isa.live_out(["eax"])?;
    let lines = include_str!("tricks.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let titles: String = arguments.search.iter().map(|search| format!(" {search:?} |").to_lowercase()).collect();
    println!("| trick | naive | gcc |{titles}\n|{}", " --- |".repeat(3 + arguments.search.len()));
    let mut reached = vec![0; arguments.search.len()];
    for (number, trick) in (1..).zip(lines.collect::<Vec<_>>().chunks(2)) {
        if !arguments.tricks.is_empty() && !arguments.tricks.contains(&number) {
            continue;
        }
        let (name, formula) = trick[0].split_once(": ").ok_or("a trick has a name and a formula")?;
        let (naive, compiled) = (isa.parse(&trick[1].replace(';', "\n"))?, isa.parse(&gcc(formula)?)?);
        let pair = Pair { isa: &isa, prefix: &[], programs: [&naive, &compiled], live_out };
        let Verdict::Equivalent = pair.check(solver, Limit::after(Duration::from_secs(60)))? else {
            return Err(format!("{name}: the naive program is not proved to be the formula").into());
        };
        print!("| {name} | {} | {} |", naive.len(), compiled.len());
        for (&search, reached) in arguments.search.iter().zip(&mut reached) {
            let (start, found_at) = (Instant::now(), Mutex::new(Duration::ZERO));
            let progress = |_, _: &[Inst]| *found_at.lock().unwrap() = start.elapsed();
            let seconds = if search == Search::Cooperative { arguments.together } else { arguments.alone };
            let options = Options::new(search, Duration::from_secs(seconds));
            let options = Options { target: Some(compiled.len()), progress: &progress, ..options };
            let best = optimize(&isa, &naive, live_out, options, solver)?;
            *reached += usize::from(best.len() <= compiled.len());
            print!(" {} ({:.1} s) |", best.len(), found_at.lock().unwrap().as_secs_f64());
        }
        println!();
    }
    println!("| no longer than gcc | | |{}", reached.iter().map(|count| format!(" {count} |")).collect::<String>());
    Ok(())
}

/// The instructions that `gcc` makes of a formula.
fn gcc(formula: &str) -> Result<String, Box<dyn Error>> {
    let arguments = "-O2 -march=x86-64-v3 -masm=intel -fcf-protection=none -S -o - -x c -".split(' ');
    let mut gcc = Command::new("gcc").args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let source = format!("unsigned trick(unsigned x, unsigned y, unsigned z) {{ return {formula}; }}");
    gcc.stdin.take().ok_or("gcc has no input")?.write_all(source.as_bytes())?;
    let text = String::from_utf8(gcc.wait_with_output()?.stdout)?;
    Ok(text.lines().filter(|line| !line.trim().starts_with('.')).collect::<Vec<_>>().join("\n"))
}
