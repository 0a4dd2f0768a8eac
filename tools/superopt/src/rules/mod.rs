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

use patchpoint_optimizer::isa::x64::rules::SELECTION;
use patchpoint_optimizer::passes::rules::{FOUND, File, WRITTEN};

/// Every file of rules that the optimizer applies.
pub const SHIPPED: [&File; 3] = [&WRITTEN, &FOUND, &SELECTION];
