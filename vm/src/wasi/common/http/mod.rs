//! What both versions have of `wasi:http`. Bodies stream both ways, with back-pressure.

pub mod client;
pub mod errors;
pub mod fields;
pub mod head;
pub mod incoming_body;
pub mod outgoing_body;

pub use errors::ErrorCode;
pub use outgoing_body::Body;
