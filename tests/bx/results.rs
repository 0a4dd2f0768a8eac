//! What scripts print.

use std::fmt::Write;

use patchpoint::Tier;
use patchpoint_tests::{Mode, Vm};

use crate::{generator, lines, run, run_plainly, scripts_in};

/// A script in `scripts/` has what it prints in comments that start with `=>`.
#[test]
fn scripts_print_what_they_say_in_every_mode() {
    for path in scripts_in("scripts") {
        let text = std::fs::read_to_string(&path).unwrap();
        let expected: String = text.lines().filter_map(|line| Some(lines(line.split_once("// =>")?.1))).collect();
        for mode in Mode::all() {
            let found = Vm::new(mode.flags()).args([&path]).run();
            assert_eq!((found.stdout.as_str(), found.status), (&*expected, 0), "{path:?}, {mode}: {}", found.stderr);
        }
    }
}

/// `SEEDS=A..B` tries other scripts than the usual few.
#[test]
fn random_scripts_do_the_same_in_every_mode_and_with_every_form_of_pointer() {
    let seeds = std::env::var("SEEDS").unwrap_or("0..15".into());
    let (first, end) = seeds.split_once("..").expect("SEEDS is a range");
    let modes = [Mode::all(), Mode::with_fewer_passes()].concat();
    for seed in first.parse::<u64>().unwrap()..end.parse().unwrap() {
        let script = generator::generate(seed);
        let observe = |mode: &Mode, addition: &str| {
            let found = run(&mode.flags(), script.clone() + addition);
            (found.status, found.stderr, found.stdout)
        };
        let expected = observe(&Mode::only(Tier::Stack), "");
        assert!(matches!(expected.0, 0 | 134), "{script}\nseed {seed}: {}", expected.1);
        // Each script meets every eleventh mode.
        let others = modes.iter().skip(seed as usize % 11).step_by(11).map(|mode| (mode, ""));
        for (mode, addition) in
            others.chain([(&Mode::tier_up_after(3), ""), (&Mode::tier_up_after(4), generator::WIDENER)])
        {
            assert_eq!(observe(mode, addition), expected, "{script}{addition}\nseed {seed} with {mode}");
        }
    }
}

#[test]
fn output_that_is_longer_than_the_buffer() {
    let script = "def main() { var n = 0 : int; while (n < 20000) { print(n * -461168601842738); n = n + 1; } }";
    run_plainly(script)
        .assert_prints(&(0..20000i64).map(|n| format!("{}\n", n * -461168601842738)).collect::<String>());
}

#[test]
fn the_clock_moves_forward() {
    run_plainly("def main() { var start = gettime() : int; while (gettime() - start < 2000) { } print(true); }")
        .assert_prints("true\n");
}

/// None of these is nesting, and a Wasm function could not have a local for each of the variables.
#[test]
fn long_lists_are_not_limited() {
    let mut script = String::from("def main() { var x0 = 0 : int; var yes = true : bool;");
    (1..=60_000).for_each(|n| write!(script, "var x{n} = x{} + 1 : int;", n - 1).unwrap());
    script += &format!("var late = yes : bool; print(late); print(x60000{});", " - 1".repeat(20_000));
    (0..5000).for_each(|n| write!(script, "if (x4999 == {n}) {{ print({n}); }} else ").unwrap());
    run_plainly(script + "{ } }").assert_prints("true\n40000\n4999\n");
}

#[test]
fn long_chains_of_aliases_are_compared_by_structure() {
    let ring = |name: char| {
        let link = |n| format!("type {name}{n} = struct {{ next : {name}{}* }};", n + 1);
        (0..5000).map(link).collect::<String>() + &format!("type {name}5000 = struct {{ last : {name}0* }};")
    };
    let script =
        |other: &str| format!("{}{}def main() {{ print(alloc a0[1] == alloc {other}[1]); }}", ring('a'), ring('b'));
    assert!(patchpoint::bx::compile("same.bx", script("b0").as_bytes()).is_ok());
    let error = patchpoint::bx::compile("other.bx", script("b1").as_bytes()).unwrap_err();
    assert!(error.to_string().starts_with("error: expected `a0*`, found `a1*`"));
}

#[test]
fn long_chains_of_constants_and_of_rows_are_not_limited() {
    let link = |n| format!("const c{n} = c{} + 1 : int; type t{n} = t{}[1];\n", n + 1, n + 1);
    let chain: String = (0..20_000).map(link).collect();
    let main = "def main() { var a = 0, b = a : t0; print(c0); print(len(b)); }";
    run_plainly(format!("{chain}const c20000 = 1 : int; type t20000 = int; {main}")).assert_prints("20001\n1\n");
}

#[test]
fn a_module_holds_only_what_its_script_uses() {
    let parts = |body: &str| {
        let binary = patchpoint::bx::compile("a.bx", format!("def main() {{ {body} }}").as_bytes()).unwrap();
        let module = patchpoint::Module::new(&Default::default(), &binary).unwrap();
        let mut imports: Vec<_> = module.imports().map(|import| import.name().to_string()).collect();
        imports.sort();
        let is_valid_without = |features| {
            wasmparser::Validator::new_with_features(wasmparser::WasmFeatures::WASM3 - features)
                .validate_all(&binary)
                .is_ok()
        };
        let needs_neither = is_valid_without(wasmparser::WasmFeatures::GC | wasmparser::WasmFeatures::EXCEPTIONS);
        (imports.join(" "), binary.windows(9).any(|name| name == b"bx.format"), needs_neither)
    };
    assert_eq!(parts(r#"const S = 1 + 2 : int; sqrt(2.0);"#), ("".into(), false, true));
    assert_eq!(parts("print(1.5);"), ("fd_fdstat_get fd_write".into(), true, true));
    assert_eq!(parts(r#"getenv("A");"#), ("environ_get environ_sizes_get".into(), false, false));
}
