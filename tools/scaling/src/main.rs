//! Compiles functions of many shapes at two sizes, in each tier, and prints how the cost grows. It needs Linux.
//!
//! ```sh
//! cargo run --release -p scaling -- instructions [SHAPE…]   # by callgrind
//! cargo run --release -p scaling -- memory [SHAPE…]         # and the time that the largest size takes
//! cargo run --release -p scaling -- write SHAPE SIZE FILE   # one module, to look into
//! ```
//!
//! It fails if a cost is past its limit, or if a function did not reach its tier.

mod probe;
#[path = "../../../optimizer/tests/passes/shapes.rs"]
mod shapes;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use shapes::{SHAPES, Shape};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const TIERS: [&str; 3] = ["0", "1", "2"];

/// The size whose cost is taken for that of starting up, then the two that are compared.
const COUNTED_SIZES: [usize; 3] = [10, 500, 5000];
const WEIGHED_SIZES: [usize; 3] = [10, 10_000, 100_000];
const MOST_GROWTH: f64 = 12.5;

/// The kernel counts resident memory too coarsely to tell smaller amounts apart, so they count as this many MiB.
const LEAST_MEMORY: f64 = 2.0;

/// What the largest size may take on its way through all three tiers.
const MOST_SECONDS: f64 = 5.0;
const MOST_MEMORY: f64 = 1024.0;

fn main() -> Result<ExitCode> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (measure, names): (fn(Shape, &Path) -> Result<Row>, _) = match arguments.split_first() {
        Some((command, jobs)) if command == "probe" => return probe::run(jobs).map(|()| ExitCode::SUCCESS),
        Some((command, names)) if command == "instructions" => (instructions, names),
        Some((command, names)) if command == "memory" => (memory, names),
        Some((command, [name, size, file])) if command == "write" => {
            std::fs::write(file, encode(find(name)?.1, size.parse()?)?)?;
            return Ok(ExitCode::SUCCESS);
        }
        _ => return Err("usage: scaling instructions [SHAPE…] | memory [SHAPE…] | write SHAPE SIZE FILE".into()),
    };
    let chosen = if names.is_empty() {
        SHAPES.into()
    } else {
        names.iter().map(|name| find(name)).collect::<Result<Vec<_>>>()?
    };
    println!("{:18}{:>20}{:>20}{:>20}", "shape", "tier 0", "tier 1", "tier 2");
    let mut failures = 0;
    for (name, shape) in chosen {
        let row = measure(shape, tempfile::tempdir()?.path());
        let Row { text, passes } = row.unwrap_or_else(|error| Row { text: error.to_string(), passes: false });
        println!("{name:18}{text}{}", if passes { "" } else { "  FAILED" });
        failures += usize::from(!passes);
    }
    Ok(if failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn find(name: &str) -> Result<(&'static str, Shape)> {
    SHAPES.iter().copied().find(|&(own, _)| own == name).ok_or_else(|| {
        let names: Vec<_> = SHAPES.iter().map(|&(name, _)| name).collect();
        format!("there is no shape {name}; the shapes are {}", names.join(", ")).into()
    })
}

struct Row {
    text: String,
    passes: bool,
}

impl Row {
    /// Shows the cost of the larger size in each tier, and its ratio to that of the smaller.
    fn of(costs: &[[f64; 2]], unit: &str) -> Self {
        Self {
            text: costs.iter().map(|[small, large]| format!("{large:9.1} {unit:3} x{:5.1}", large / small)).collect(),
            passes: costs.iter().all(|[small, large]| large / small <= MOST_GROWTH),
        }
    }
}

/// Callgrind counts only within `probe::compile`, and writes a file after each call of it.
fn instructions(shape: Shape, folder: &Path) -> Result<Row> {
    let files = write(shape, COUNTED_SIZES, folder)?;
    let counts = folder.join("counts");
    let mut command = Command::new("valgrind");
    command.args(["--tool=callgrind", "--quiet", "--toggle-collect=scaling::probe::compile"]);
    command.args(["--dump-after=scaling::probe::compile", &format!("--callgrind-out-file={}", counts.display())]);
    command.arg(std::env::current_exe()?).arg("probe");
    // The first of four pays for what is set up once in a process.
    for tier in TIERS {
        command.args([0, 0, 1, 2].into_iter().flat_map(|size| [OsStr::new(tier), files[size].as_os_str()]));
    }
    output(&mut command)?;
    let millions = |call: usize| -> Result<f64> {
        let text = std::fs::read_to_string(counts.with_extension(call.to_string()))?;
        let total = text.lines().find_map(|line| line.strip_prefix("totals: ")).ok_or("callgrind gave no total")?;
        Ok(total.parse::<f64>()? / 1e6)
    };
    let costs = (0..TIERS.len()).map(|tier| {
        let start = millions(4 * tier + 2)?;
        Ok([millions(4 * tier + 3)? - start, millions(4 * tier + 4)? - start])
    });
    Ok(Row::of(&costs.collect::<Result<Vec<_>>>()?, "M"))
}

/// Each compilation has a process of its own, which has no freed memory to use again.
fn memory(shape: Shape, folder: &Path) -> Result<Row> {
    let files = write(shape, WEIGHED_SIZES, folder)?;
    let (mut costs, mut seconds) = (Vec::new(), 0.0);
    for tier in TIERS {
        let probe = |file: &Path| -> Result<(f64, f64)> {
            let text = output(Command::new(std::env::current_exe()?).args(["probe", tier]).arg(file))?;
            let (mebibytes, seconds) = text.trim().split_once(' ').ok_or("the probe gave no figures")?;
            Ok((mebibytes.parse()?, seconds.parse()?))
        };
        let [(start, _), (small, _), (large, time)] = [probe(&files[0])?, probe(&files[1])?, probe(&files[2])?];
        costs.push([small, large].map(|cost| (cost - start).max(LEAST_MEMORY)));
        seconds += time;
    }
    let Row { text, passes } = Row::of(&costs, "MiB");
    let fits = seconds <= MOST_SECONDS && costs.iter().all(|&[_, large]| large <= MOST_MEMORY);
    Ok(Row { text: format!("{text}{seconds:7.2} s"), passes: passes && fits })
}

fn write(shape: Shape, sizes: [usize; 3], folder: &Path) -> Result<[PathBuf; 3]> {
    let files = sizes.map(|size| folder.join(format!("{size}.wasm")));
    for (size, file) in sizes.into_iter().zip(&files) {
        std::fs::write(file, encode(shape, size)?)?;
    }
    Ok(files)
}

fn encode(shape: Shape, size: usize) -> Result<Vec<u8>> {
    Ok(patchpoint::text::assemble(shapes::module(shape, size).as_bytes())?)
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.output().map_err(|error| format!("{}: {error}", command.get_program().display()))?;
    if !output.status.success() {
        return Err(format!("{}: {}", output.status, String::from_utf8_lossy(&output.stderr).trim()).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}
