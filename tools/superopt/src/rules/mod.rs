//! The loop back to the virtual machine: [`harvest`] what real programs compute, [`learn`] rules from it, and [`prove`]
//! every rule that is shipped.

mod code;
mod division;
mod expression;
mod generalize;
pub mod harvest;
pub mod learn;
mod native;
pub mod prove;
