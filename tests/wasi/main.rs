//! WASI preview 1: call by call through the library, and through the binary where the real standard streams matter.

mod deadlines;
mod directories;
mod files;
mod guest;
mod process;
mod sandbox;
mod streams;
