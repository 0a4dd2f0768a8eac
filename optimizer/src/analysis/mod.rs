//! Facts about a function's shape, and the checker that relies on them. Each is sparse, and none recurses over blocks.

mod addresses;
mod batch;
mod chains;
mod check;
mod dominators;
mod frequency;
mod frontiers;
mod lists;
mod liveness;
mod loops;
mod order;
mod scoped;

pub use addresses::Addresses;
pub use batch::{Batch, Masks, members};
pub use chains::Chains;
pub use check::check;
pub use dominators::Dominators;
pub use frequency::Frequencies;
pub use frontiers::{Frontiers, frontiers};
pub use lists::Lists;
pub use liveness::{Liveness, Mention};
pub use loops::{Loop, LoopData, Loops};
pub use order::order;
pub use scoped::Scoped;
