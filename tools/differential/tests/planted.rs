//! The tester finds bugs that are planted in a copy of the workspace, with no help from the checkers.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

struct Bug {
    name: &'static str,
    file: &'static str,
    right: &'static str,
    wrong: &'static str,
    /// What the report must say.
    blamed: &'static str,
}

const BUGS: [Bug; 8] = [
    Bug {
        name: "a dropped dead phi",
        file: "optimizer/src/ssa/limits.rs",
        right: "add_dead_phi(function, join, variable);",
        wrong: "",
        blamed: "ssa",
    },
    Bug {
        name: "a handler's variable kept in a register until after a call",
        file: "optimizer/src/passes/prepare/lowering.rs",
        right: "function.blocks[block].insts.push(store);",
        wrong: "if !function.blocks[block].succs.iter().any(|edge| function.blocks[edge.block].is_landing) {
                    function.blocks[block].insts.push(store);
                }",
        blamed: "--max-tier 2",
    },
    Bug {
        name: "a spill to a slot that is still in use",
        file: "optimizer/src/machine/allocate/stores.rs",
        right: "*end <= extent.start",
        wrong: "*end <= extent.start + 6",
        blamed: "--max-tier 2",
    },
    Bug {
        name: "a wrong rewrite rule",
        file: "optimizer/src/passes/algebra/algebra.rules",
        right: "(int.shr_s x C) if (int.eqz (int.rem_u C BITS))",
        wrong: "(int.shr_s x C) if (int.eqz (int.rem_u C 8))",
        blamed: "algebra",
    },
    Bug {
        name: "two loads taken for one value across a store",
        file: "optimizer/src/passes/vectorizer/mod.rs",
        right: "vectors, Aliasing::Unchecked)",
        wrong: "vectors, Aliasing::Checked)",
        blamed: "vectorization",
    },
    Bug {
        name: "a read hoisted above a write on the way into its loop",
        file: "optimizer/src/passes/hoisting.rs",
        right: "effects[id] | writes_on_the_way(",
        wrong: "effects[id] | Effects::empty() & writes_on_the_way(",
        blamed: "hoisting",
    },
    Bug {
        name: "a guard that misses a store to a frame's last byte",
        file: "optimizer/src/passes/shadow/mod.rs",
        right: "BinaryOp::I32LeU",
        wrong: "BinaryOp::I32LtU",
        blamed: "shadow-frames",
    },
    Bug {
        name: "a limit that all tiers get wrong",
        file: "vm/src/runtime/memory.rs",
        right: "pages <= self.most_pages",
        wrong: "pages < self.most_pages",
        blamed: "with Wasmtime",
    },
];

fn workspace() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

#[test]
fn each_bug_has_one_place() {
    for Bug { name, file, right, .. } in BUGS {
        assert_eq!(fs::read_to_string(workspace().join(file)).unwrap().matches(right).count(), 1, "{name}");
    }
}

#[test]
#[ignore = "it builds the engine once for each bug, and needs the path of Wasmtime's library in WASMTIME"]
fn each_bug_is_found() {
    let wasmtime = fs::canonicalize(env::var_os("WASMTIME").expect("WASMTIME is not set")).unwrap();
    let copy = Path::new(env!("CARGO_TARGET_TMPDIR")).join("planted");
    let files = Command::new("git").arg("ls-files").current_dir(workspace()).output().unwrap().stdout;
    for file in String::from_utf8(files).unwrap().lines() {
        fs::create_dir_all(copy.join(file).parent().unwrap()).unwrap();
        fs::write(copy.join(file), fs::read(workspace().join(file)).unwrap()).unwrap();
    }
    for Bug { name, file, right, wrong, blamed } in BUGS {
        let source = fs::read_to_string(copy.join(file)).unwrap();
        fs::write(copy.join(file), source.replace(right, wrong)).unwrap();
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args([
            "run",
            "--release",
            "--package=differential",
            "--target-dir=target",
            "--",
            "--differences=1",
            "0..20000",
        ]);
        cargo.args(["--unchecked", "--wasmtime"]).arg(&wasmtime);
        let output = cargo.current_dir(&copy).output().unwrap();
        fs::write(copy.join(file), source).unwrap();

        let report = String::from_utf8_lossy(&output.stdout);
        println!("{name}:\n{report}");
        assert!(report.contains(": 1 differed"), "{name} is not found: {}", String::from_utf8_lossy(&output.stderr));
        assert!(report.contains(blamed), "{name} is not blamed on {blamed}");
    }
}
