//! WASI preview 1: call by call through the library, and through the binary where the real standard streams matter.

mod deadlines;
mod directories;
#[cfg(target_os = "linux")]
mod endings;
mod files;
mod guest;
mod process;
mod read_only;
mod replay;
mod sandbox;
mod streams;
mod supplied;
mod threads;
mod unstable;
