//! The command line.

mod cli;

use std::process::ExitCode;

use clap::Parser;

/// Searches for the cheapest equivalent of an instruction sequence, and finds and proves the rewrite rules of `vm`
#[derive(Parser)]
#[command(name = "superopt", version)]
enum Command {
    /// Print the cheapest equivalent of a sequence that can be found and proved
    Optimize(cli::sequences::Optimize),
    /// Tell whether two sequences are equivalent: status 0 if so, 1 if not, 2 for bad input, 3 if it is unknown
    Check(cli::sequences::Check),
    /// Run a program, and list its hot expressions and native sequences, and the rules that fire on it
    Harvest(cli::rules::Harvest),
    /// Search what was harvested, and make rules of the gains
    Learn(cli::rules::Learn),
    /// Prove every rule on integers that the optimizer ships: status 0 if all hold, and 1 if not
    Prove(cli::rules::Prove),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Optimize(options) => options.run(),
        Command::Check(options) => options.run(),
        Command::Harvest(options) => options.run(),
        Command::Learn(options) => options.run(),
        Command::Prove(options) => options.run(),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::from(2)
    })
}
