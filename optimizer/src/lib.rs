//! The optimizer of the Patchpoint virtual machine.
//!
//! A function body, a description of its module and a profile go in; code and tables come out. Nothing here knows the
//! virtual machine or runs anything, so it works on any thread. Each module imports only from those above it:
//!
//! | module | holds |
//! | --- | --- |
//! | [`wasm`] | Wasm's types and operations, and a reader for bodies |
//! | [`layout`], `stack_maps`, [`processor`] | what compiled code knows of the runtime, what it tells the collector, and what it runs on |
//! | [`ir`] | the intermediate representation, and its text form |
//! | `job` | what a compilation is asked to do, and its budget |
//! | [`analysis`] | dominators, loops, liveness, frequencies, and the checker |
//! | [`ssa`] | building SSA and leaving it |
//! | [`decode`] | from a body to the IR |
//! | [`passes`] | every transformation of the IR |
//! | [`bytecode`] | the back end of tier 1 |
//! | [`machine`] | what any processor's back end needs: the walks of selection and emission, the register allocator, block layout, the finished code |
//! | [`isa`] | each processor's registers, selection and encoding |
//!
//! This crate serves `patchpoint` alone, which pins its version: its interface may change in any release.

#![forbid(unsafe_code)]

pub mod analysis;
pub mod bytecode;
pub mod decode;
pub mod ir;
pub mod isa;
mod job;
pub mod layout;
pub mod machine;
pub mod passes;
pub mod processor;
pub mod ssa;
mod stack_maps;
pub mod wasm;

pub use ir::EnteredAt;
pub use job::{
    Allowance, Budget, Error, Exits, Job, Observer, PassOptions, Profile, Program, Statistics, Target, Tracing,
};
pub use stack_maps::{Root, StackMaps};
pub use wasm::Body;
