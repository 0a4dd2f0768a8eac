//! BX scripts beside the same programs in C at `gcc -O2`, each as a whole process; and what starting a script costs.
//!
//! The sides take turns and a time is the best of its runs, which criterion has no way to do. Arguments select programs.

use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use fastrand::Rng;
use patchpoint_tests::Vm;

/// Each program, with the size that it is timed on and the one that it is only checked on.
const PROGRAMS: [(&str, usize, usize); 8] = [
    ("fibonacci", 40, 20),
    ("collatz", 1_000_000, 1000),
    ("sieve", 2_000_000, 1000),
    ("matrix", 300, 20),
    ("trees", 17, 8),
    ("nbody", 5_000_000, 100),
    ("grid", 5, 1),
    ("words", 10_000_000, 1000),
];

/// The options of each run of `vm`. With `--eager`, all the time is native code's.
const SETTINGS: [&[&str]; 3] = [&["run"], &["--eager", "-O0"], &["--eager", "-O4"]];

fn main() {
    let is_timed = std::env::args().any(|argument| argument == "--bench");
    let filters: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let is_wanted = |name: &str| filters.is_empty() || filters.iter().any(|filter| name.contains(filter));
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));

    println!(
        "{:10} {:>9} {:>9} {:>6} {:>9} {:>9} {:>9}",
        "", "C, ms", "vm, ms", "vm / C", "-O0, ms", "-O4, ms", "-O4 / -O0"
    );
    let mut ratios = Vec::new();
    for (name, large, small) in PROGRAMS.into_iter().filter(|(name, ..)| is_wanted(name)) {
        let (source, binary) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts").join(name), scratch.join(name));
        let gcc =
            Command::new("gcc").args(["-O2", "-o"]).args([&binary, &source.with_extension("c")]).arg("-lm").status();
        assert!(gcc.expect("cannot run gcc").success());
        let (size, input) = (if is_timed { large } else { small }, scratch.join("input"));
        std::fs::write(&input, if name == "words" { prose(size) } else { size.to_string() }).unwrap();
        let [c, vm, plain, optimized] = race(if is_timed { 5 } else { 1 }, |side| {
            let run = match side.checked_sub(1) {
                None => Vm::from(Command::new(&binary)),
                Some(setting) => Vm::new(SETTINGS[setting]).args([source.with_extension("bx")]),
            };
            run.stdin(File::open(&input).unwrap())
        });
        let [to_c, to_plain] = [vm / c, optimized / plain];
        ratios.push([to_c, to_plain]);
        println!("{name:10} {c:9.1} {vm:9.1} {to_c:6.2} {plain:9.1} {optimized:9.1} {to_plain:9.2}");
    }
    let mean = |column: usize| ratios.iter().map(|row| row[column]).product::<f64>().powf(1.0 / ratios.len() as f64);
    if !ratios.is_empty() {
        println!("{:30} {:6.2} {:29.2}", "geometric mean", mean(0), mean(1));
    }
    if is_wanted("start") {
        start(scratch, is_timed);
    }
}

/// Lines of twelve words. As in real text, the nth most frequent comes about 1/n as often as the first.
fn prose(words: usize) -> String {
    let mut random = Rng::with_seed(1);
    let known: Vec<String> =
        (0..30_000).map(|_| (0..random.usize(2..10)).map(|_| random.lowercase()).collect()).collect();
    let mut pick = || known[(known.len() as f64).powf(random.f64()) as usize - 1].as_str();
    (1..=words).flat_map(|count| [pick(), if count % 12 == 0 { ".\n" } else { " " }]).collect()
}

fn start(scratch: &Path, is_timed: bool) {
    let [short, long] = ["short.bx", "long.bx"].map(|name| scratch.join(name));
    std::fs::write(&short, "def main() { print(\"Hello, \" + str(6 * 7)); }\n").unwrap();
    std::fs::write(&long, long_script(if is_timed { 100_000 } else { 100 })).unwrap();
    let [nothing, one_line] = race(if is_timed { 200 } else { 1 }, |side| {
        let run = if side == 0 { Command::new("/bin/true").into() } else { Vm::new([&short]) };
        run.stdout(Stdio::null())
    });
    let [many_lines] = race(if is_timed { 3 } else { 1 }, |_| Vm::new([&long]));
    println!("\n/bin/true {nothing:.2} ms, one line {one_line:.2} ms, 100,000 lines {many_lines:.0} ms");
}

/// Procedures of ten lines, each of which `main` calls once.
fn long_script(lines: usize) -> String {
    let procedure = |n| {
        format!(
            "def f{n}(p : int*, n : int) : int {{\n  var i = 0, sum = {n} : int;\n  while (i < n) {{\n    \
             if (p[i] % 3 == 0 && sum > i) {{ sum = sum + p[i] * i; }}\n    p[i] = sum ^ i;\n    i = i + 1;\n  }}\n  \
             return sum;\n}}\n"
        )
    };
    let calls: String = (0..lines / 10).map(|n| format!("  f{n}(p, 4);\n")).collect();
    (0..lines / 10).map(procedure).collect::<String>()
        + &format!("def main() {{ var p = alloc int[4] : int*;\n{calls}}}")
}

/// The best time of each side, in milliseconds. All must succeed, and print the same.
fn race<const SIDES: usize>(runs: usize, command: impl Fn(usize) -> Vm) -> [f64; SIDES] {
    let (mut best, mut expected) = ([f64::INFINITY; SIDES], None);
    for side in (0..SIDES).cycle().take(runs * SIDES) {
        let (command, start) = (command(side), Instant::now());
        let finished = command.run();
        best[side] = best[side].min(start.elapsed().as_secs_f64() * 1e3);
        finished.assert_prints(expected.get_or_insert_with(|| finished.stdout.clone()));
    }
    best
}
