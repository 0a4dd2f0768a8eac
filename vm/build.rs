//! Tells the crate what this build can rely on.

use std::env;

fn main() {
    let var = |name: &str| env::var(name).unwrap_or_default();
    let (arch, os) = (var("CARGO_CFG_TARGET_ARCH"), var("CARGO_CFG_TARGET_OS"));
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(native, tail_calls)");

    if env::var_os("CARGO_FEATURE_JIT").is_some() && arch == "x86_64" && os == "linux" {
        println!("cargo::rustc-cfg=native");
        // The code cache tells builds apart by it.
        println!("cargo::rustc-link-arg-bins=-Wl,--build-id");
        if var("HOST") == var("TARGET") && loader_reads_packed_relocations() {
            println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
        }
    }

    // Rust does not promise that a call in tail position is a jump. It is one in an optimized build without added
    // checks, where all of a handler's arguments fit in registers.
    let optimized = matches!(var("OPT_LEVEL").as_str(), "2" | "3");
    let flags = var("CARGO_ENCODED_RUSTFLAGS");
    let instrumented = ["instrument", "sanitizer", "profile-generate"].iter().any(|flag| flags.contains(flag));
    let checked = env::var_os("CARGO_CFG_DEBUG_ASSERTIONS").is_some();
    let in_registers = env::var_os("CARGO_CFG_UNIX").is_some() && matches!(arch.as_str(), "x86_64" | "aarch64");
    if optimized && in_registers && !instrumented && !checked {
        println!("cargo::rustc-cfg=tail_calls");
    }
}

/// Whether this system has glibc 2.36 or later. The binary then starts without reading half a megabyte of relocations.
fn loader_reads_packed_relocations() -> bool {
    let Ok(output) = std::process::Command::new("getconf").arg("GNU_LIBC_VERSION").output() else { return false };
    let minor =
        str::from_utf8(&output.stdout).ok().and_then(|text| text.trim().strip_prefix("glibc 2.")?.split('.').next());
    minor.and_then(|minor| minor.parse().ok()).is_some_and(|minor: u32| minor >= 36)
}
