//! The code cache changes nothing but speed.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use patchpoint::Tier;
use patchpoint_tests::{Mode, Vm};
use tempfile::TempDir;

const FUNCTIONS: i32 = 24;

/// Many hot functions, which take in `$step`. It runs for as many rounds as it is told, and gives the last one's sum.
fn program(step: i32) -> String {
    let body = "(local.set 0 (i32.add (call $step (local.get 0)) (i32.load (i32.and (local.get 0) (i32.const 252)))))";
    let functions = format!("(func (param i32) (result i32) {} (local.get 0))", body.repeat(100));
    let calls: String = (1..=FUNCTIONS).map(|index| format!("(call {index})")).collect();
    format!(
        r#"(module (memory 1)
            (func $step (param i32) (result i32) (i32.add (local.get 0) (i32.const {step})))
            {}
            (func (export "run") (param $n i32) (result i32) (local $sum i32)
              (loop (local.set $sum (block (result i32) (i32.const 0) {calls}))
                (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
              (local.get $sum))
            (func (export "idle") (param $n i32) (result i32)
              (loop (br_if 0 (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
              (local.get $n)))"#,
        functions.repeat(FUNCTIONS as usize)
    )
}

struct Home(TempDir);

impl Home {
    /// A home whose cache has an entry for `program(1)`; `None` where there is no native code.
    fn warm() -> Option<Self> {
        Self::warm_with(1)
    }

    fn warm_with(step: i32) -> Option<Self> {
        let home = (Mode::top_tier() == Tier::Native).then(|| Self(TempDir::new().unwrap()))?;
        // How soon enough is compiled depends on the machine.
        let is_written = |power: u32| home.cached(step, 10_000 << power, &[]) == 0 && home.entry().is_some();
        assert!((0..12).any(is_written));
        Some(home)
    }

    fn vm(&self, arguments: &[&str]) -> Vm {
        Vm::new(arguments).env("HOME", self.0.path().to_str().unwrap()).current_dir(&self.0)
    }

    fn folder(&self) -> PathBuf {
        self.0.path().join(".cache/patchpoint")
    }

    fn entry(&self) -> Option<PathBuf> {
        Some(self.folder().read_dir().ok()?.next()?.unwrap().path())
    }

    /// Checks the answer of one run, and gives the number of functions whose code came from the cache.
    fn cached(&self, step: i32, rounds: u32, options: &[&str]) -> usize {
        fs::write(self.0.path().join("program.wat"), program(step)).unwrap();
        let vm = self.vm(&["run", "--stats", "stats.json", "--invoke", "run"]).args(options);
        vm.args(["program.wat", &rounds.to_string()]).run().assert_prints(&format!("{}\n", 100 * FUNCTIONS * step));
        self.functions().iter().filter(|function| function["cached"] == true).count()
    }

    /// What the last run's statistics say of each function.
    fn functions(&self) -> Vec<serde_json::Value> {
        let stats: serde_json::Value =
            serde_json::from_slice(&fs::read(self.0.path().join("stats.json")).unwrap()).unwrap();
        stats["functions"].as_array().unwrap().clone()
    }
}

#[test]
fn a_second_run_starts_hot_unless_anything_differs() {
    let Some(home) = Home::warm() else { return };
    let all = home.cached(1, 1, &[]);
    assert!(all > 0);
    for options in ["--no-cache", "-O5", "--no-ssa", "-Wfuel=99999999", "--max-tier=1", "--tier-up-after=5"] {
        assert_eq!(home.cached(1, 1, &[options]), 0, "{options}");
    }
    // Only the inlined function is rewritten, in place.
    assert_eq!(home.cached(2, 1, &[]), 0);
    assert_eq!(home.cached(1, 1, &[]), all);

    assert_eq!(
        [home.folder(), home.entry().unwrap()].map(|path| path.metadata().unwrap().permissions().mode() & 0o777),
        [0o700, 0o600]
    );
    for path in [home.folder(), home.entry().unwrap()] {
        let private = path.metadata().unwrap().permissions();
        fs::set_permissions(&path, Permissions::from_mode(0o777)).unwrap();
        assert_eq!(home.cached(1, 1, &[]), 0);
        fs::set_permissions(&path, private).unwrap();
    }

    home.vm(&["cache", "dir"]).run().assert_prints(&format!("{}\n", home.folder().display()));
    home.vm(&["cache", "clear"]).run().assert_prints("");
    assert_eq!((home.cached(1, 1, &[]), home.entry()), (0, None));
}

/// The functions that an earlier run called are validated ahead of their calls.
#[test]
fn a_function_that_is_no_longer_valid_fails_only_when_it_is_called() {
    let Some(home) = Home::warm() else { return };
    fs::write(home.0.path().join("program.wat"), program(1).replacen("i32.add", "i64.add", 1)).unwrap();
    let invoke = |name, rounds| home.vm(&["run", "--invoke", name, "program.wat", rounds]).run();
    invoke("idle", "10000000").assert_prints("0\n");
    invoke("run", "1").assert_fails(1, &["type mismatch"]);
}

#[test]
fn an_image_is_compiled_for_the_profile_in_the_cache() {
    let Some(home) = Home::warm() else { return };
    let loaded_at_once = |options: &[&str]| {
        home.vm(&["compile", "program.wat"]).args(options).run().assert_prints("");
        let run = home.vm(&["--allow-precompiled", "--stats=stats.json", "--invoke=run", "program.cwasm", "1"]).run();
        run.assert_prints(&format!("{}\n", 100 * FUNCTIONS));
        home.functions().iter().any(|function| function["name"] == "idle")
    };
    assert_eq!([loaded_at_once(&[]), loaded_at_once(&["--no-cache"])], [false, true]);

    let entry = home.entry().unwrap();
    home.vm(&["--allow-precompiled", entry.to_str().unwrap()]).run().assert_fails(1, &["holds no module"]);
}

#[test]
fn a_damaged_entry_is_passed_over() {
    let Some(home) = Home::warm() else { return };
    let (path, all) = (home.entry().unwrap(), home.cached(1, 1, &[]));
    let sound = fs::read(&path).unwrap();
    let places = (0..16).chain((1..12).map(|part| sound.len() * part / 12)).chain([sound.len() - 1]);
    for at in places {
        let mut changed = sound.clone();
        changed[at] ^= 0x41;
        for damaged in [&changed, &sound[..at]] {
            fs::write(&path, damaged).unwrap();
            assert!(home.cached(1, 1, &[]) <= all);
        }
        assert!(home.cached(1, 1, &[]) < all || at > sound.len() / 2, "cut off at {at}");
    }
}

#[test]
fn runs_go_on_where_nothing_can_be_written_and_beside_each_other() {
    let Some(home) = Home::warm() else { return };
    let expected = format!("{}\n", 100 * FUNCTIONS);
    let arguments = ["run", "--invoke", "run", "program.wat", "40000"];
    home.vm(&["cache", "clear"]).run().assert_prints("");
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", "ulimit -f 1 && exec \"$@\"", "sh"]).arg(Vm::path()).args(arguments).current_dir(&home.0);
    Vm::from(shell).env("HOME", home.0.path().to_str().unwrap()).run().assert_prints(&expected);
    assert_eq!(home.entry(), None);
    home.vm(&arguments).env("XDG_CACHE_HOME", "/dev/null/cache").run().assert_prints(&expected);

    std::thread::scope(|scope| {
        (0..3).for_each(|_| _ = scope.spawn(|| home.vm(&arguments).run().assert_prints(&expected)))
    });
    let mut names = home.folder().read_dir().unwrap().map(|file| file.unwrap().file_name());
    assert!(names.all(|name| !name.to_str().unwrap().contains('-')), "a draft was left behind");
    home.cached(1, 1, &[]);
}

/// Writes the bytes of the file `from` to the file `to`, with WASI's open flags `how`.
fn copier(from: &str, to: &str, how: u32) -> String {
    let open = |at: usize, path: &str, how: u32, rights: u32| {
        format!(
            "(if (call $open (i32.const 3) (i32.const 1) (i32.const {at}) (i32.const {}) (i32.const {how})
                   (i64.const {rights}) (i64.const 0) (i32.const 0) (i32.const 8)) (then unreachable))",
            path.len()
        )
    };
    format!(
        r#"(import "wasi_snapshot_preview1" "path_open" (func $open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
        (memory (export "memory") 257) (data (i32.const 0) "\00\00\01\00\00\00\00\01")
        (data (i32.const 100) "{from}") (data (i32.const 500) "{to}")
        (func (export "_start")
          {} (if (call $read (i32.load (i32.const 8)) (i32.const 0) (i32.const 1) (i32.const 4)) (then unreachable))
          {} (if (call $write (i32.load (i32.const 8)) (i32.const 0) (i32.const 1) (i32.const 4)) (then unreachable)))"#,
        open(100, from, 0, 2),
        open(500, to, how, 64)
    )
}

#[test]
fn nothing_that_a_program_wrote_is_loaded() {
    const CREATE: u32 = 1;
    const TRUNCATE: u32 = 8;
    let Some(home) = Home::warm() else { return };
    let (entry, all) = (home.entry().unwrap(), home.cached(1, 1, &[]));
    assert_eq!(["--dir=.", "--dir=.::/"].map(|grant| home.cached(1, 1, &[grant])), [all; 2]);

    let name = entry.strip_prefix(home.0.path()).unwrap().to_str().unwrap();
    let copy = |from, to, how| home.vm(&["--dir=.", "-"]).input(copier(from, to, how)).run().assert_prints("");
    let rename = |from: &str, to: &str| fs::rename(home.0.path().join(from), home.0.path().join(to)).unwrap();
    // Were a perfect copy loaded, then so would be a forgery with all its hashes right.
    rename(".cache", "moved");
    fs::create_dir_all(home.folder()).unwrap();
    let genuine = name.replacen(".cache", "moved", 1);
    copy(&genuine, name, CREATE);
    assert_eq!(home.cached(1, 1, &[]), 0);

    // A genuine file counts only under its own name,
    assert!((0..12).any(|power| home.cached(1, 10_000 << power, &["-O5"]) > 0));
    let mut entries = home.folder().read_dir().unwrap().map(|file| file.unwrap().path());
    let others = entries.find(|path| *path != entry).unwrap();
    rename(&genuine, others.to_str().unwrap());
    assert_eq!(home.cached(1, 1, &["-O5"]), 0);
    rename(others.to_str().unwrap(), name);
    assert_eq!(home.cached(1, 1, &[]), all);

    // and only with its own contents, although these are genuine too.
    let other = Home::warm_with(2).unwrap();
    fs::copy(other.entry().unwrap(), home.0.path().join("other")).unwrap();
    copy("other", name, TRUNCATE);
    assert_eq!([home.cached(2, 1, &[]), other.cached(2, 1, &[]).min(1)], [0, 1]);
}
