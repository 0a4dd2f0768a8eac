//! Scripts that do not compile.

use fastrand::Rng;
use patchpoint::{Engine, Module, bx};
use patchpoint_tests::Vm;

use crate::{generator, run_plainly, scripts_in};

/// `BLESS=1` writes what each script in `errors/` is expected to be told.
#[test]
fn errors_are_as_their_files_say() {
    for path in scripts_in("errors") {
        let (found, expected) = (Vm::new([&path]).run(), path.with_extension("txt"));
        if std::env::var_os("BLESS").is_some() {
            std::fs::write(&expected, &found.stderr).unwrap();
        }
        assert_eq!(
            (found.status, found.stdout, found.stderr),
            (1, "".into(), std::fs::read_to_string(expected).unwrap())
        );
    }
}

#[test]
fn a_script_needs_main() {
    run_plainly("def mian() { }").assert_fails(1, &["no procedure `main`", "<stdin>:1:5"]);
    assert!(bx::compile("empty.bx", b"").unwrap_err().to_string().contains("no procedure `main`"));
}

#[test]
fn a_flood_of_errors_is_cut_short() {
    let found = run_plainly(format!("def main() {{\n{}}}", "x = 1;\n".repeat(5000)));
    found.assert_fails(1, &["has 5000 errors, of which the first 30 are shown"]);
    assert!(found.stderr.lines().count() < 300);
}

#[test]
fn a_comment_cannot_reach_the_terminal() {
    let found = run_plainly("def main() { x = 1; } // \x1b[2J \u{202e} \x07");
    assert!(found.status == 1 && !found.stderr.contains(['\x1b', '\u{202e}', '\x07']), "{found:?}");
}

/// This runs on a test's thread, whose stack is small.
#[test]
fn nesting_works_up_to_its_limit_and_is_refused_beyond() {
    let forms = [
        ("print(", "(", "1", ")", ");"),
        ("print(", "-", "x", "", ");"),
        ("print(", "f(", "1", ")", ");"),
        ("print(", "a[", "0", "]", ");"),
        ("len(", "[", "1", "]", ");"),
        ("print(", "str(", "1", ")", ");"),
        ("const c = ", "~", "1", "", " : int;"),
        ("", "for (var i = 0 : int; i < 1; i += 1) {", "", "}", ""),
        ("p = p", "->next", "", "", ";"),
        ("", "if (true) {", "", "}", ""),
        ("", "try {", "raise E;", "} except E { raise E; }", ""),
        ("var y = 0 : ", "struct { f : ", "int", "}", ";"),
        ("var y = null : int", "*", "", "", ";"),
    ];
    for (before, open, inside, close, after) in forms {
        let compile = |depth: usize| {
            let (open, close) = (open.repeat(depth), close.repeat(depth));
            let script = format!(
                "exception E; type node = struct {{ next : node* }}; var x = 0 : int; var a = 0 : int[1];
                 var p = null : node*; def f(n : int) : int {{ return n; }} def main() {{ }}
                 def deep() raises E {{ {before}{open}{inside}{close}{after} }}"
            );
            bx::compile("deep.bx", script.as_bytes()).map_err(|errors| errors.to_string())
        };
        compile(990).unwrap();
        let error = compile(100_000).unwrap_err();
        assert!(error.contains("limit of 1000 levels") && error.matches("error").count() == 1, "{error}");
    }
}

#[test]
fn a_damaged_script_is_refused_or_becomes_a_valid_module() {
    let (mut random, mut refused) = (Rng::with_seed(1), 0);
    for seed in 0..300 {
        let script = generator::generate(seed);
        let mut words: Vec<&str> = script.split_inclusive([' ', '(', ')', '[', ']', ';', '\n']).collect();
        let (at, other) = (random.usize(..words.len()), words[random.usize(..words.len())]);
        match seed % 4 {
            0 => words.truncate(at),
            1 => _ = words.remove(at),
            2 => words.insert(at, other),
            _ => words[at] = other,
        }
        match bx::compile("damaged.bx", words.concat().as_bytes()) {
            Ok(module) => Module::validate(&Engine::default(), &module).unwrap(),
            Err(errors) => refused += usize::from(errors.to_string().contains("--> damaged.bx:")),
        }
    }
    assert!(refused > 200);
}
