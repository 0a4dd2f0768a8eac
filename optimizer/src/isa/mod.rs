//! What is each processor's own: its registers, the choice of its instructions, and their encoding. The rest of a back end
//! is in [`crate::machine`].

#[cfg(feature = "x64")]
pub mod x64;
