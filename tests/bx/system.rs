//! Input and output, the process, and files.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::fd::FromRawFd;
use std::process::Command;

use patchpoint_tests::{Finished, Mode, Vm};

use crate::{folder_with, run, run_with_input};

fn assert_answers(body: &str, cases: &[(&str, &str)]) {
    for (mode, (input, expected)) in Mode::tiers().iter().flat_map(|mode| cases.iter().map(move |case| (mode, case))) {
        run_with_input(&mode.flags(), &format!("def main() {{ {body} }}"), *input).assert_prints(expected);
    }
}

#[test]
fn lines_are_read_as_people_save_them() {
    let (long, many) = ("x".repeat(300_000), "ab\r\n".repeat(30_000));
    let cases = [
        ("", ""),
        ("\u{feff}", ""),
        ("\n", "<>"),
        ("\u{feff}a\r\n\r\nb\rc\n\u{feff}é", "<a><><b\rc><\u{feff}é>"),
        ("\u{ff01}\n", "<\u{ff01}>"),
        (&format!("a\n{long}\r\n{long}"), &format!("<a><{long}><{long}>")),
        (&many, &"<ab>".repeat(30_000)),
    ];
    assert_answers(r#"while (hasline()) { write("<", readline(), ">"); }"#, &cases);
}

#[test]
fn hasint_takes_nothing_from_the_input() {
    let far = format!("{}{}5 x", " ".repeat(100_000), "0".repeat(100_000));
    let cases = [
        ("1 -2\r\n+3\n", "1,-2,3,<>"),
        ("\u{feff}1\n\n 2x 3\n4", "1,<><>< 2x 3>4,"),
        ("9223372036854775808\n-9223372036854775808", "<9223372036854775808>-9223372036854775808,"),
        ("- 1", "<- 1>"),
        (&far, "5,< x>"),
    ];
    let body = r#"while (hasline()) { if (hasint() && hasint()) { write(readint(), ","); } else { write("<", readline(), ">"); } }"#;
    assert_answers(body, &cases);
    let body =
        r#"hasint(); write(readline(), "|"); write(readint(), "|"); hasint(); write(readline(), "|", hasint());"#;
    assert_answers(body, &[("\n1 2\nx", "|1| 2|false")]);
    let script = "def main() { while (hasline() && !hasint()) { readline(); } print(hasline()); }";
    run_with_input(&["-W", "fuel=100000000"], script, "\n".repeat(100_000)).assert_prints("false\n");
}

#[test]
fn the_two_streams_keep_their_order() {
    let script = r#"def loud() : int { write("a"); return 1; } def main() { write("b", loud()); ewrite("c", 2.0, true); write("d"); }"#;
    let found = run(&["run"], script);
    assert_eq!((found.stdout.as_str(), found.stderr.as_str()), ("ab1d", "c2.0true"));
    let shell = Vm::from(Command::new("sh")).args(["-c", "\"$0\" - 2>&1"]).args([Vm::path()]);
    shell.input(script).run().assert_prints("ab1c2.0trued");
}

/// The script never ends or waits, so only the end of a line can have written it.
#[test]
fn a_terminal_gets_each_line_at_once() {
    for statement in [r#"print("a1");"#, r#"write("a", 1, "\nb");"#] {
        let [mut master, mut slave] = [0; 2];
        // SAFETY: the last three arguments may be null, and the descriptors are new.
        let (master, slave) = unsafe {
            assert_eq!(
                libc::openpty(&mut master, &mut slave, std::ptr::null_mut(), std::ptr::null(), std::ptr::null()),
                0
            );
            (File::from_raw_fd(master), File::from_raw_fd(slave))
        };
        let mut child = Vm::new(["-W", "timeout=60s", "-"]).stdout(slave).spawn();
        write!(child.stdin.take().unwrap(), "def main() {{ {statement} while (true) {{ }} }}").unwrap();
        let mut line = String::new();
        BufReader::new(master).read_line(&mut line).unwrap();
        child.kill().unwrap();
        assert_eq!((line.as_str(), child.wait_with_output().unwrap().stderr), ("a1\r\n", Vec::new()));
    }
}

#[test]
fn arguments_variables_and_the_status() {
    let script = r#"
        def stop() : int { exit(argc() & 255); }
        def main() {
          readint();
          for (var i = 0 : int; i < argc(); i += 1) { write(arg(i), "|"); }
          write(getenv("A"), "|", getenv("AB"), "|", getenv("A=x"), getenv(""), getenv("HIDDEN"), readint());
          stop();
        }"#;
    let (folder, long) = (folder_with(&[("sub/a.bx", script)]), "x".repeat(100_000));
    for mode in Mode::tiers() {
        let vm = Vm::new(mode.flags()).args(["--env", "AB=é", "--env", "A=x=y", "sub/a.bx", "", "-n", &long]);
        let found = vm.env("HIDDEN", "1").current_dir(&folder).input("1 2").run();
        found.assert_exits(4, &format!("a.bx||-n|{long}|x=y|é|2"));
    }
}

const COPY: &str = "def main() { writefile(arg(2), readfile(arg(1))); }";

#[test]
fn files_are_copied_exactly_inside_their_grants() {
    let folder =
        folder_with(&[("copy.bx", COPY), ("in/old", "longer than the new"), ("out/deep/keep", ""), ("inner/x", "x")]);
    let contents: Vec<u8> = b"\xef\xbb\xbf\r\n".iter().copied().chain((0..100_000).map(|n| (n % 251) as u8)).collect();
    std::fs::write(folder.path().join("in/data"), &contents).unwrap();
    let copy = |options: &[&str], from: &str, to: &str| -> Finished {
        Vm::new(options).args(["copy.bx", from, to]).current_dir(&folder).run()
    };
    let read = |name: &str| std::fs::read(folder.path().join(name)).unwrap();
    let absolute = folder.path().join("in/data").display().to_string();
    let cases: [(&[&str], &str, &str); 5] = [
        (&["--dir", "."], "in/data", "./out//deep/./a"),
        (&["--dir", ".::/"], "/in/data", "out/deep/a"),
        (&["--dir", "./in/::in::ro", "--dir", "out/deep"], "./in/data", "out/deep/a"),
        (&["--dir", "out/deep::/x/y", "--dir", "in::/x"], "/x/data", "/x/y/a"),
        (&["--dir", folder.path().to_str().unwrap(), "--dir", "out"], &absolute, "out/deep/a"),
    ];
    for ((options, from, to), mode) in cases.into_iter().zip(Mode::tiers()) {
        let flags = mode.flags();
        copy(&[options, &flags.iter().map(String::as_str).collect::<Vec<_>>()].concat(), from, to).assert_prints("");
        assert!(read("out/deep/a") == contents, "{options:?}");
        std::fs::remove_file(folder.path().join("out/deep/a")).unwrap();
    }
    copy(&["--dir", "."], "inner/x", "in/old").assert_prints("");
    assert_eq!(read("in/old"), b"x");

    let failures = [
        ("inner/x", "in/a", r#"read "inner/x": it is in no directory that was granted (--dir)"#),
        ("/in/data", "in/a", "it is in no directory"),
        ("x/data", "in/a", "it is in no directory"),
        ("in/none\x1b", "in/a", r#"read "in/none\u{1b}": there is no such file"#),
        ("in/../copy.bx", "in/a", "does not allow that"),
        ("in", "in/a", "it is a directory"),
        ("", "in/a", "not a valid path"),
        ("in/data", "in/old", r#"write "in/old": the grant of its directory does not allow that"#),
    ];
    for (from, to, cause) in failures {
        let found = copy(&["--dir", "in::in::ro", "--dir", "in::/x"], from, to);
        found.assert_fails(134, &["uncaught IOError: cannot ", cause, "\n  in main at copy.bx:1:"]);
    }
    assert_eq!(read("in/old"), b"x");
}

/// There would be no descriptors left if a failure kept one.
#[test]
fn errors_of_files_can_be_caught() {
    let script = r#"def main() { var failures = 0 : int;
        for (var i = 0 : int; i < 3000; i += 1) {
          try { readfile("."); } except IOError { failures += 1; }
          try { writefile("a\u{0}b", ""); } except IOError { failures += 1; }
        }
        writefile("b", ""); write(failures, readfile("b")); }"#;
    run_with_input(&["--dir", "."], script, "").assert_prints("6000");
}
