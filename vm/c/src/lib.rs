//! `libpatchpoint`: the standard C interface to WebAssembly, `wasm.h`, and our extension to it, `patchpoint.h`.
//!
//! A C function is declared once, by [`functions!`], in Rust's types: a reference for a pointer that is borrowed, and a box for
//! one whose owner changes. The headers in `include` are generated from those declarations, by a test. Each function relies on
//! its caller for what its types say, and for keeping a store, and all that belongs to it, to one thread at a time.

#[macro_use]
mod declare;

mod calls;
mod extension;
mod externals;
#[cfg(test)]
mod header;
mod modules;
mod references;
mod store;
mod traps;
mod types;
mod values;
mod vectors;
