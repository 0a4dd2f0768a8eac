//! Building and running `vm`.

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

/// Cargo builds a package's binary only for that package's own tests, so each suite asks for it when first needed. `TESTED_VM` may name
/// another, such as a script that starts one under an emulator.
static BINARY: LazyLock<PathBuf> =
    LazyLock::new(|| std::env::var_os("TESTED_VM").map_or_else(|| build("--bin=vm").join("vm"), PathBuf::from));

/// Builds what an option of cargo's selects, with this suite's profile and features, and gives the folder where that is.
pub fn build(selection: &str) -> PathBuf {
    // This is TARGET/PROFILE/deps/SUITE-HASH.
    let suite = std::env::current_exe().unwrap();
    let [profile_dir, target_dir] = [2, 3].map(|up| suite.ancestors().nth(up).unwrap());
    let profile = profile_dir.file_name().unwrap();
    let (suite_name, _) = suite.file_name().unwrap().to_str().unwrap().rsplit_once('-').unwrap();

    let is_bench = std::env::var_os("CARGO_PKG_NAME").is_some_and(|package| package == "patchpoint-benches");

    let mut cargo = Command::new(env!("CARGO"));
    // Naming the workspace and a test selects the features that `cargo test --workspace` did, so nothing is rebuilt.
    cargo.args(["build", "--workspace", selection, if is_bench { "--bench" } else { "--test" }, suite_name]);
    // Cargo gave these to the suite. A build script that watches them, as ring's does, would run again, and all that needs it be rebuilt.
    for (name, _) in std::env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|start| name.to_string_lossy().starts_with(start)) {
            cargo.env_remove(name);
        }
    }
    cargo.current_dir(env!("CARGO_MANIFEST_DIR"));
    cargo.arg("--profile").arg(if profile == "debug" { OsStr::new("test") } else { profile });
    cargo.arg("--target-dir").arg(target_dir);
    if !cfg!(feature = "jit") {
        cargo.arg("--no-default-features");
    }
    let output = cargo.output().expect("cannot run cargo");
    assert!(output.status.success(), "cannot build {selection}:\n{}", String::from_utf8_lossy(&output.stderr));
    profile_dir.into()
}

/// One run of `vm`, not yet started.
pub struct Vm {
    command: Command,
    input: Vec<u8>,
}

impl Vm {
    /// The binary, built from the present sources with this suite's profile and features.
    pub fn path() -> &'static Path {
        &BINARY
    }

    /// A run with these arguments and an empty standard input.
    pub fn new(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        Self::from(Command::new(Self::path())).args(arguments)
    }

    /// Adds arguments.
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    /// Sets a variable in the environment of `vm` itself.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.command.env(name, value);
        self
    }

    /// Sets the working directory.
    pub fn current_dir(mut self, directory: impl AsRef<Path>) -> Self {
        self.command.current_dir(directory);
        self
    }

    /// Sends `input` through a pipe to standard input.
    pub fn input(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = input.into();
        self
    }

    /// Replaces the pipe on standard input.
    pub fn stdin(mut self, stdin: impl Into<Stdio>) -> Self {
        self.command.stdin(stdin);
        self
    }

    /// Replaces the pipe on standard output.
    pub fn stdout(mut self, stdout: impl Into<Stdio>) -> Self {
        self.command.stdout(stdout);
        self
    }

    /// Starts it, for a test that talks to it while it runs.
    pub fn spawn(mut self) -> Child {
        self.command.spawn().expect("cannot start vm")
    }

    /// Runs it to its end.
    pub fn run(mut self) -> Finished {
        let input = std::mem::take(&mut self.input);
        let mut child = self.spawn();
        let stdin = child.stdin.take();
        let output = std::thread::scope(|scope| {
            // It may end without reading all of its input.
            scope.spawn(move || stdin.map(|mut stdin| stdin.write_all(&input)));
            child.wait_with_output().unwrap()
        });
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let status = output.status.code().unwrap_or_else(|| panic!("vm ended by {}\n{stderr}", output.status));
        Finished { status, stdout, stderr }
    }
}

/// For a command that ends up running `vm`, such as a shell that first sets a limit.
impl From<Command> for Vm {
    fn from(mut command: Command) -> Self {
        // With neither of these there is no cache, so no run depends on an earlier one.
        command.env_remove("HOME").env_remove("XDG_CACHE_HOME");
        command.env_remove("VM_LOG").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Self { command, input: Vec::new() }
    }
}

/// A run that ended by exiting.
#[derive(Debug)]
pub struct Finished {
    /// The exit status.
    pub status: i32,
    /// All of standard output.
    pub stdout: String,
    /// All of standard error.
    pub stderr: String,
}

impl Finished {
    /// Asserts that it ended with `status`, printed exactly `stdout`, and printed nothing on standard error.
    #[track_caller]
    pub fn assert_exits(&self, status: i32, stdout: &str) {
        assert_eq!((self.status, self.stdout.as_str(), self.stderr.as_str()), (status, stdout, ""));
    }

    /// Asserts that it succeeded, printed exactly `stdout`, and printed nothing on standard error.
    #[track_caller]
    pub fn assert_prints(&self, stdout: &str) {
        self.assert_exits(0, stdout);
    }

    /// Asserts that it ended with `status`, and printed nothing but an error that holds each of `parts`.
    #[track_caller]
    pub fn assert_fails(&self, status: i32, parts: &[&str]) {
        assert_eq!((self.status, self.stdout.as_str()), (status, ""), "{}", self.stderr);
        assert!(self.stderr.starts_with("error: "), "{}", self.stderr);
        for part in parts {
            assert!(self.stderr.contains(part), "`{part}` is not in:\n{}", self.stderr);
        }
    }
}
