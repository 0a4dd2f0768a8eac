//! The checksums of a part of an image, one for each piece, so that a reader pays only for the pieces that it uses.

use std::ops::Range;

use crate::{Error, InvalidModule, Result};

/// The size of a piece. BLAKE3 reaches its full speed at about this size, and to read one function a whole piece is read.
pub(crate) const PIECE: usize = 16 << 10;

pub(crate) type Checksum = [u8; blake3::OUT_LEN];

/// The checksum of each piece of some bytes, of which the last may be short.
pub(crate) fn checksums_of(bytes: &[u8]) -> impl Iterator<Item = Checksum> {
    bytes.chunks(PIECE).map(|piece| blake3::hash(piece).into())
}

/// The numbers of the pieces that hold a range of bytes.
pub(crate) fn pieces_of(range: &Range<usize>) -> Range<usize> {
    range.start / PIECE..range.end.div_ceil(PIECE)
}

/// Checks whole pieces, which start at `offset` in their image.
pub(crate) fn check_pieces(bytes: &[u8], expected: &[Checksum], offset: u64) -> Result<()> {
    match checksums_of(bytes).zip(expected).position(|(found, expected)| found != *expected) {
        Some(piece) => Err(damaged(format!("the checksum is wrong at offset {:#x}", offset + (piece * PIECE) as u64))),
        None => Ok(()),
    }
}

/// The error for an image that is not as it was written.
pub(crate) fn damaged(fault: impl std::fmt::Display) -> Error {
    InvalidModule(format!("the image is damaged: {fault}; compile it again")).into()
}
