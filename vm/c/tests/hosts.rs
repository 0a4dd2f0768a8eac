//! Builds hosts in C against an installed library, and runs them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

const PROGRAMS: [(&str, &str); 2] =
    [("example.c", "Hello, world\nexit status 3\ntrap: all fuel consumed\n"), ("tests/interface.c", "finalized 11\n")];

/// Cargo builds no library for C before a test, so this asks for it.
static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
    let built = patchpoint_tests::build("--lib");
    let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).join("prefix");
    output(Command::new("./install").arg(&prefix).arg(built));
    prefix
});

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// `runner` is a command line that the program is appended to.
fn build_and_run(flags: &[String], runner: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("host");
    for (source, expected) in PROGRAMS {
        output(
            Command::new("cc")
                .args(["-std=c11", "-Wall", "-Wextra", "-Werror", source, "-o"])
                .arg(&program)
                .args(flags),
        );
        let mut run = Command::new("env");
        assert_eq!(output(run.env("LD_LIBRARY_PATH", PREFIX.join("lib")).args(runner).arg(&program)), expected);
    }
}

#[test]
fn hosts_run_with_the_static_library() {
    let prefix = PREFIX.display();
    let flags = [
        &format!("-I{prefix}/include/patchpoint"),
        &format!("{prefix}/lib/libpatchpoint.a"),
        "-lpthread",
        "-ldl",
        "-lm",
    ];
    build_and_run(&flags.map(String::from), &[]);
}

#[test]
#[ignore = "needs pkg-config and valgrind, and fetches a crate"]
fn hosts_run_cleanly_with_the_shared_library_and_the_standard_header() {
    let metadata = output(Command::new(env!("CARGO")).args(["metadata", "--format-version=1"]));
    let metadata: serde_json::Value = serde_json::from_str(&metadata).unwrap();
    let shipper =
        metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == "wasmtime-c-api-impl");
    let include = Path::new(shipper.unwrap()["manifest_path"].as_str().unwrap()).with_file_name("include");

    let mut pkg_config = Command::new("pkg-config");
    let own = output(pkg_config.env("PKG_CONFIG_PATH", PREFIX.join("lib/pkgconfig")).args([
        "--cflags",
        "--libs",
        "patchpoint",
    ]));
    // It comes first and has the same guard as ours, which is then passed over.
    let first = format!("-include{}", include.join("wasm.h").display());
    let flags: Vec<_> = [first].into_iter().chain(own.split_whitespace().map(String::from)).collect();
    build_and_run(
        &flags,
        &["valgrind", "--quiet", "--error-exitcode=99", "--leak-check=full", "--errors-for-leak-kinds=definite"],
    );

    // Each of our prototypes must agree with the standard's, and the library must have each function of that.
    let ours = std::fs::read_to_string("include/wasm.h").unwrap();
    let prototypes: Vec<_> = ours
        .lines()
        .filter(|line| line.ends_with(");") && !line.starts_with([' ', '#']) && !line.starts_with("typedef"))
        .collect();
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("both.c");
    std::fs::write(&source, format!("#include <patchpoint.h>\n{}", prototypes.join("\n"))).unwrap();
    output(Command::new("cc").args(["-fsyntax-only", "-Werror"]).args(&flags).arg(&source));
    let standard = output(Command::new("cc").args(["-E", "-P", "-DWASM_API_EXTERN=@"]).arg(include.join("wasm.h")));
    let names: Vec<_> = standard
        .split('@')
        .skip(1)
        .map(|rest| rest.split('(').next().unwrap().rsplit([' ', '*']).next().unwrap())
        .collect();
    assert_eq!(names.len(), prototypes.len());
    for name in names {
        assert!(prototypes.iter().any(|line| line.contains(&format!("{name}("))), "{name} is missing");
    }
}
