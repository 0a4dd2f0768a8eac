//! Scripts that stop at run time.

use std::io::{BufRead, BufReader, Write};

use patchpoint_tests::{Finished, Mode, Vm};

use crate::{folder_with, lines, run};

/// Each statement runs when `n` has counted down to 0, in a procedure that has been hot for a while.
#[test]
fn a_fault_has_its_cause_and_its_lines_in_every_mode() {
    let outside = |index, length| format!("index out of bounds: {index} is outside an array of {length}");
    let faults = [
        ("n = 1 / n;", 7, "division by zero".into()),
        ("n = 1 % n;", 7, "division by zero".into()),
        ("n = -9223372036854775808 / (2 * n - 1);", 26, "overflow: the lowest integer was divided by -1".into()),
        ("n = p->n;", 5, "null pointer".into()),
        ("p->n = loud(n);", 1, "null pointer".into()),
        ("var q = &p->n : int*;", 10, "null pointer".into()),
        ("n = p[0].n;", 5, "null pointer".into()),
        ("a[n - 1] = loud(n);", 1, outside(-1, "50 elements")),
        ("n = a[50 - n];", 5, outside(50, "50 elements")),
        ("if (n == 0) { n = a[n + 4294967296]; }", 19, outside(1i64 << 32, "50 elements")),
        ("var q = &a[49] : int*; q[1 - n] = 1;", 24, outside(50, "50 elements")),
        ("var q = &n : int*; if (n == 0) { q[1] = 1; }", 34, outside(1, "1 element")),
        ("n = grid[1][3 + (n - 1 >> 63 & 1)];", 5, outside(4, "4 elements")),
        ("grid[n - 1 >> 63][3] += loud(n);", 1, outside(-1, "2 elements")),
        ("var q = &grid[1] : int[4]*; q[n - 1 >> 63 & 1][0] = 1;", 29, outside(2, "2 elements")),
        ("p->n += loud(n);", 1, "null pointer".into()),
        ("n = len(p);", 5, "null pointer".into()),
        ("a[0] /= n;", 6, "division by zero".into()),
        (r#"n = slice("abc", 1, 3)[n - 1 >> 63];"#, 5, "index out of bounds: -1 is outside a string of 2 bytes".into()),
        (r#"slice("abc", 0, n - 1 >> 63 & 4);"#, 1, "position out of bounds: 4 is outside a string of 3 bytes".into()),
        (r#"slice("abc", n - 1 >> 63 & 2, 1);"#, 1, "`slice` cannot start at 2, after its end at 1".into()),
        (r#"find("", "", n - 1 >> 63);"#, 1, "position out of bounds: -1 is outside a string of 0 bytes".into()),
        ("chr(n - 1);", 1, "`chr` takes a byte, from 0 to 255, not -1".into()),
        ("toint(1.0 / tofloat(n));", 1, "`toint` has no integer for inf".into()),
        ("arg(n - 1 >> 63 & 1);", 1, "there is no argument 1: `argc()` is 1".into()),
        ("if (n == 0) { exit(256); }", 15, "`exit` takes a status from 0 to 255, not 256".into()),
        ("if (n == 0) { readline(); }", 15, "`readline` found no line: the input has ended".into()),
        ("if (n == 0) { raise IOError; }", 15, "uncaught IOError".into()),
        (
            r#"try { toint(slice("1", 0, -(-n >> 63))); loud(1); } except IOError { }"#,
            7,
            r#"uncaught FormatError: "" is not an integer"#.into(),
        ),
        ("(alloc int[n])[0] = 1;", 1, "the count of `alloc` is 0, which is below 1".into()),
        (
            "if (n == 0) { alloc node[1 << 40]; }",
            15,
            "the count of `alloc` is 1099511627776, which is above the limit of 2147483647".into(),
        ),
    ];
    for (statement, column, cause) in faults {
        let script = format!(
            "type node = struct {{ n : int }}; var a = 0 : int[50]; var grid = 0 : int[4][2];
def loud(n : int) : int {{ if (n == 0) {{ print(false); }} return n; }}
def step(n : int, p : node*) {{
{statement}
}}
def main() {{
  var n = 40 : int; var p = alloc node[1] : node*; print(7);
  while (true) {{ n = n - 1; if (n == 0) {{ p = null; }}
    step(n, p); }}
}}"
        );
        let expected = format!("error: {cause}\n  in step at <stdin>:4:{column}\n  in main at <stdin>:9:5\n");
        for mode in Mode::main() {
            let found = run(&mode.flags(), script.as_str());
            assert_eq!((found.status, &*found.stdout, &found.stderr), (134, "7\n", &expected), "{statement} {mode}");
        }
    }
}

/// The checks of a column are made before an unrolled loop. With a step of a third of 2^64, the fourth index is in bounds again.
#[test]
fn a_column_that_leaves_its_array_stops_at_the_first_index_outside() {
    let cases: [(i64, i64, i64, i64); 6] = [
        (10, 10, 100, 1000),
        (989, -10, 100, -1),
        (-10, 10, 100, -10),
        (1000, -1, 8, 1000),
        (0, 6148914691236517206, 4, 6148914691236517206),
        (0, 1 << 32, 100, 1 << 32),
    ];
    for (first, step, count, outside) in cases {
        let script = format!(
            "def column(cells : int*, first, step, count : int) : int {{ var sum = 0 : int;
               for (var k = 0 : int; k < count; k += 1) {{ sum += cells[first + k * step]; }} return sum; }}
             def main() {{ var cells = alloc int[1000] : int*;
               for (var round = 0 : int; round < 50; round += 1) {{ column(cells, round, 9, 100); }}
               column(cells, {first}, {step}, {count}); }}"
        );
        // The first turn is peeled, so the loop is tried with and without a whole number of rounds left.
        for (mode, more) in Mode::main().into_iter().flat_map(|mode| [(mode.clone(), "count"), (mode, "count + 1")]) {
            let found = run(&mode.flags(), script.replace("k < count", &format!("k < {more}")));
            found.assert_fails(134, &[&format!("{outside} is outside an array of 1000 elements")]);
        }
    }
}

/// However a `try` is left, its handler no longer counts.
#[test]
fn a_built_in_exception_that_nothing_catches_has_its_cause() {
    let ways_out = ["", "break;", "continue;", "return;", "raise E;", "deeper();", "raise FormatError;"];
    for (way, mode) in ways_out.into_iter().flat_map(|way| Mode::tiers().map(|mode| (way, mode))) {
        let script = format!(
            r#"exception E;
def deeper() raises E {{ try {{ toint("1"); raise E; }} except FormatError {{ }} }}
def leave() raises E {{ for (var i = 0 : int; i < 1; i += 1) {{ try {{ toint("1"); {way} }} except FormatError {{ }} }} }}
def main() {{ try {{ leave(); }} except E {{ }}
  tofloat("1,5"); }}"#
        );
        let expected = "error: uncaught FormatError: \"1,5\" is not a number\n  in main at <stdin>:5:3\n";
        assert_eq!(run(&mode.flags(), script).stderr, expected, "{way} {mode}");
    }
}

#[test]
fn endless_recursion() {
    for mode in Mode::main() {
        let found = run(&mode.flags(), "def f(n : int) {\n  return f(n + 1);\n}\ndef main() { print(1); f(0); }");
        assert_eq!((found.status, found.stdout.as_str()), (134, "1\n"));
        assert!(found.stderr.starts_with("error: stack overflow"), "{}", found.stderr);
        assert!(
            found.stderr.contains("in f at <stdin>:2:10 (") && found.stderr.lines().count() < 6,
            "{}",
            found.stderr
        );
    }
}

#[test]
fn output_is_flushed_when_fuel_or_time_runs_out() {
    for limit in ["fuel=100000", "timeout=100ms"] {
        let found = run(&["-W", limit], "def main() { print(1);\n  while (true) { } }");
        assert!(
            found.status == 134 && found.stdout == "1\n" && found.stderr.contains("main at <stdin>:2:"),
            "{found:?}"
        );
    }
}

fn echo() -> (tempfile::TempDir, Vm) {
    let directory = folder_with(&[("echo.bx", "def main() { while (true) { print(readint()); } }")]);
    let vm = Vm::new(["echo.bx"]).current_dir(&directory);
    (directory, vm)
}

#[test]
fn readint_reads_integers_until_there_is_none() {
    let many = "123456 ".repeat(10_000);
    let inputs = [
        ("\u{feff} 1\r\n-2\t+3\n\n007", "1 -2 3 7", "the input has ended"),
        ("9223372036854775807 -9223372036854775808 ", "9223372036854775807 -9223372036854775808", "has ended"),
        (&many, &many, "has ended"),
        ("1 9223372036854775808", "1", "does not fit"),
        ("-92233720368547758080", "", "does not fit"),
        ("1 2.5", "1", "something else"),
        ("- 1", "", "something else"),
    ];
    for (input, printed, cause) in inputs {
        let (_directory, vm) = echo();
        let Finished { status, stdout, stderr } = vm.input(input).run();
        assert_eq!((status, stdout), (134, lines(printed)));
        assert!(stderr.contains(cause) && stderr.ends_with("\n  in main at echo.bx:1:35\n"), "{stderr}");
    }
}

#[test]
fn output_is_flushed_before_input_is_awaited() {
    let (_directory, vm) = echo();
    let mut child = vm.spawn();
    let (mut input, mut answer) = (child.stdin.take().unwrap(), String::new());
    input.write_all(b"5\n").unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut answer).unwrap();
    drop(input);
    assert_eq!((answer.as_str(), child.wait().unwrap().code()), ("5\n", Some(134)));
}

#[test]
fn output_that_cannot_be_written_is_a_fault() {
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    Vm::new(["-"]).input("def main() { print(1); }").stdout(full).run().assert_fails(134, &["cannot write"]);
}
