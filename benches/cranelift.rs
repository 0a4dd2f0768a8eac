//! Compiles every function of a module with tier 2, and races that against another compiler's command.
//!
//! ```sh
//! taskset -c 0 cargo bench --bench cranelift -- sqlite.wasm wasmtime compile sqlite.wasm -o /dev/null
//! ```
//!
//! Both sides read and validate the module within their time. With no arguments there is nothing to race.

use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use patchpoint::{Config, Engine, Module, inspect};

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

const RUNS: usize = 5;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let [module, program, arguments @ ..] = &arguments[..] else {
        println!("cranelift: skipped; give a module, and a command that compiles it");
        return ExitCode::SUCCESS;
    };
    race(module, Command::new(program).args(arguments)).map_or_else(
        |error| {
            eprintln!("cranelift: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn race(module: &str, rival: &mut Command) -> Outcome<()> {
    if std::thread::available_parallelism()?.get() > 1 {
        return Err("both sides must have one core: run this under `taskset -c 0`".into());
    }
    let (mut ours, mut theirs, mut functions) = (Duration::MAX, Duration::MAX, 0);
    for _ in 0..RUNS {
        let start = Instant::now();
        let engine = Engine::new(Config::new().eager(true))?;
        functions = inspect::compile_all(&Module::new(&engine, std::fs::read(module)?)?)?;
        ours = ours.min(start.elapsed());

        let start = Instant::now();
        if !rival.status()?.success() {
            return Err(format!("{rival:?} failed").into());
        }
        theirs = theirs.min(start.elapsed());
    }
    let ratio = theirs.as_secs_f64() / ours.as_secs_f64();
    println!(
        "{functions} functions, best of {RUNS}: tier 2 {ours:.2?}, the rival {theirs:.2?}, {ratio:.2} times as long"
    );
    Ok(())
}
