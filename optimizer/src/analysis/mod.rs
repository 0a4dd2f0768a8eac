//! Facts about a function's shape. Each is sparse, and none recurses over blocks.

mod frequency;
mod lists;
mod liveness;
mod loops;
mod order;

pub use frequency::Frequencies;
pub use lists::Lists;
pub use liveness::Liveness;
pub use loops::{Loop, LoopData, Loops};
pub use order::order;
