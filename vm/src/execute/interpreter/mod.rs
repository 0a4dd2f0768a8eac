//! Tiers 0 and 1: two instruction sets that one machine runs, in the same frames.
//!
//! Code is direct-threaded: each instruction is the address of its handler, then its operands. A handler is made from a
//! [`machine::Step`], which is generic over where its operands are: on the stack for tier 0, and in slots, accumulators
//! or the code for tier 1. Handlers do only what is small and quick. For all else they stop, and the loop in
//! [`activation`] does it.

mod activation;
mod calls;
mod compute;
mod control;
mod dead_locals;
mod exits;
mod link;
mod machine;
mod objects;
mod operands;
mod roots;
mod sequences;
mod stack_code;
mod vectors;

pub(crate) use activation::call_from_host;
pub(super) use activation::{Outcome, call_from_native};
pub(crate) use link::link;
pub(crate) use machine::{native_entry, unresolved_entry};
pub(super) use roots::scan_frames;
pub(super) use stack_code::calls_at;
pub(crate) use stack_code::validated;
