//! A few seeds on every run of the tests. CI tries many more, and Wasmtime.

use std::process::Command;

#[test]
fn the_tiers_agree_on_generated_modules() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_differential"));
    let output = command.arg("1000000..1000150").current_dir(env!("CARGO_TARGET_TMPDIR")).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains(": 0 differed and 150 agreed"), "{report}");

    let in_mid_loop: u32 = report.rsplit("of those, ").next().unwrap().split(' ').next().unwrap().parse().unwrap();
    #[cfg(all(feature = "jit", target_arch = "x86_64", target_os = "linux"))]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi2") {
        return assert!(in_mid_loop >= 50, "{report}");
    }
    if cfg!(all(feature = "jit", target_arch = "aarch64", target_os = "linux")) {
        return assert!(in_mid_loop >= 50, "{report}");
    }
    assert_eq!(in_mid_loop, 0, "{report}");
}
