//! The collector beside V8's, on `modules/trees.wat`: time from cold and peak memory, each run in a process of its own.
//!
//! V8 is that of `$NODE`, or of `node`, which must be version 22 or later.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Instant;

use patchpoint::{Engine, Module};
use patchpoint_benches::{binary, run};

const TEXT: &str = include_str!("modules/trees.wat");
const RUNS: usize = 5;

/// A header and two references.
const NODE_BYTES: f64 = 24.0;

/// Prints what [`run_here`] prints.
const FOR_V8: &str = "const bytes = fs.readFileSync(0), start = performance.now();
    const nodes = new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports.run(process.argv[1]);
    console.log(nodes, (performance.now() - start) / 1000, process.resourceUsage().maxRSS);";

fn main() {
    let args: Vec<String> = std::env::args().collect();
    match &args[1..] {
        [flag, depth] if flag == "--run" => run_here(depth.parse().unwrap()),
        _ if args.iter().any(|arg| arg == "--bench") => compare(20),
        // As a test, it only checks the answer.
        _ => {
            let engine = Engine::default();
            assert_eq!(run(&engine, &Module::new(&engine, TEXT).unwrap(), 12), nodes(12));
        }
    }
}

fn size(depth: i32) -> i32 {
    (2 << depth) - 1
}

fn nodes(greatest: i32) -> i32 {
    size(greatest) + [4, 8, 12, 16].map(|depth| (16 << greatest >> depth) * size(depth)).iter().sum::<i32>()
}

/// Prints the answer, the seconds, and the peak memory in KiB.
fn run_here(depth: i32) {
    let (bytes, engine, start) = (binary(TEXT), Engine::default(), Instant::now());
    let nodes = run(&engine, &Module::new(&engine, bytes).unwrap(), depth);
    let (seconds, status) = (start.elapsed().as_secs_f64(), std::fs::read_to_string("/proc/self/status").unwrap());
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap().trim_end_matches("kB");
    println!("{nodes} {seconds} {peak}");
}

/// The seconds and the peak MiB of one run; `None` if the command fails.
fn measure(command: &mut Command, depth: i32) -> Option<[f64; 2]> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().ok()?;
    child.stdin.take()?.write_all(&binary(TEXT)).ok()?;
    let output = String::from_utf8(child.wait_with_output().ok()?.stdout).ok()?;
    let numbers: Vec<f64> = output.split_whitespace().map(|word| word.parse().unwrap()).collect();
    let [answer, seconds, peak] = numbers[..] else { return None };
    assert_eq!(answer, f64::from(nodes(depth)));
    Some([seconds, peak / 1024.0])
}

fn compare(depth: i32) {
    let mut commands = [std::env::current_exe().unwrap().into(), std::env::var_os("NODE").unwrap_or("node".into())]
        .map(Command::new::<std::ffi::OsString>);
    commands[0].args(["--run", &depth.to_string()]);
    commands[1].args(["--eval", FOR_V8, &depth.to_string()]);
    let mut results = [[f64::INFINITY, 0.0]; 2];
    for _ in 0..RUNS {
        for (command, [best, most]) in commands.iter_mut().zip(&mut results) {
            let [seconds, peak] = measure(command, depth).expect("this needs Node 22 or later, as `node` or in $NODE");
            (*best, *most) = (best.min(seconds), peak.max(*most));
        }
    }
    let [[ours, our_peak], [v8, v8_peak]] = results;
    let live = f64::from(size(depth) + size(16)) * NODE_BYTES / f64::from(1 << 20);
    println!("best time and highest peak of {RUNS} runs");
    println!(
        "patchpoint  {ours:.2} s  {our_peak:4.0} MiB, {:.2} times the {live:.0} MiB that are live",
        our_peak / live
    );
    println!("V8          {v8:.2} s  {v8_peak:4.0} MiB");
    println!("ratio       {:.2}", ours / v8);
}
