//! Random bytes.

use super::{Deadline, Result, SystemError};

pub fn fill_randomly(bytes: &mut [u8], deadline: &Deadline) -> Result {
    /// A whole memory would take seconds, so the deadline is looked at after this many bytes.
    const PART: usize = 1 << 20;
    bytes.chunks_mut(PART).try_for_each(|part| {
        getrandom::fill(part).map_err(|_| SystemError::IO)?;
        if part.len() == PART { deadline.check() } else { Ok(()) }
    })
}
