//! The interpreters dispatch by tail calls only in a build that makes those jumps.

#[expect(dead_code, reason = "its `main` is not called")]
#[path = "../../vm/build.rs"]
mod script;

fn is_optimized(level: &str, has_assertions: bool, flags: &str) -> bool {
    script::is_plainly_optimized(level, has_assertions, &flags.replace(' ', "\x1f"))
}

#[test]
fn rustflags_in_any_spelling_override_the_profile() {
    for spelling in ["-C", "-C ", "--codegen ", "--codegen=", "-gC"] {
        let unfit = ["opt-level=0", "opt_level=0", "opt-level=1", "opt-level=s", "opt-level=z", "debug-assertions"];
        for option in unfit.into_iter().chain(["debug-assertions=on", "instrument_coverage", "no-prepopulate-passes"]) {
            assert!(!is_optimized("3", false, &format!("{spelling}{option}")), "{spelling}{option}");
        }
        assert!(is_optimized("0", true, &format!("{spelling}opt-level=2 {spelling}debug-assertions=off")));
    }
    assert!(!is_optimized("3", false, "@flags.txt"));
}

#[test]
fn the_last_flag_counts() {
    for flags in ["", "-Ctarget-cpu=native", "-Copt-level=0 -C opt-level=3", "-Copt-level=0 -O", "-Clink-arg=-O0"] {
        assert!(is_optimized("3", false, flags), "{flags}");
    }
    assert!(!is_optimized("3", false, "-O -Copt-level=0"));
    assert!(!is_optimized("1", false, "") && !is_optimized("3", true, ""));
}
