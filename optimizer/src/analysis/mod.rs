//! Facts about a function's shape. Each is sparse, and none recurses over blocks.

mod lists;
mod liveness;
mod order;

pub use lists::Lists;
pub use liveness::Liveness;
pub use order::order;
