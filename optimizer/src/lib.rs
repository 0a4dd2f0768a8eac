//! The optimizer of the Patchpoint virtual machine.
//!
//! A function body, a description of its module and a profile go in; code and tables come out. Nothing here knows the
//! virtual machine or runs anything, so it works on any thread. The folders follow the data: [`wasm`] reads
//! instructions, [`decode`] turns them into [`ir`], [`passes`] improves it, and a back end encodes it.
//!
//! This crate serves `patchpoint` alone, which pins its version: its interface may change in any release.

#![forbid(unsafe_code)]

pub mod analysis;
mod budget;
pub mod bytecode;
pub mod decode;
pub mod ir;
mod job;
pub mod layout;
pub mod passes;
mod profile;
pub mod ssa;
mod stack_maps;
pub mod wasm;
#[cfg(feature = "x64")]
pub mod x64;

pub use budget::{Allowance, Budget};
pub use job::{Body, Entry, Error, Job, Observer, Options, Program, Statistics, Target};
pub use profile::Profile;
pub use stack_maps::{Root, StackMaps};
