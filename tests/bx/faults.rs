//! Scripts that stop at run time.

use std::io::{BufRead, BufReader, Write};

use patchpoint_tests::{Finished, Mode, Vm};

use crate::{lines, run};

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
        ("(alloc int[n])[0] = 1;", 1, "the count of `alloc` is 0, which is below 1".into()),
        (
            "if (n == 0) { alloc node[1 << 40]; }",
            15,
            "the count of `alloc` is 1099511627776, which is above the limit of 2147483647".into(),
        ),
    ];
    for (statement, column, cause) in faults {
        let script = format!(
            "type node = struct {{ n : int }}; var a = 0 : int[50];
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
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("echo.bx"), "def main() { while (true) { print(readint()); } }").unwrap();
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
