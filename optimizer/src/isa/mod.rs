//! What is each processor's own: its registers, the choice of its instructions, and their encoding. The rest of a back end
//! is in [`crate::machine`].

#![cfg(feature = "native")]

pub mod aarch64;
pub mod x64;
