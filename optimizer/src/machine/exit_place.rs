//! Where native code has a value as it takes an exit.

use crate::ir::{ExitReader, write_number};

/// The place of one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExitPlace {
    /// The register with this [index](crate::processor::Reg::index).
    Register(u32),
    /// The word of the frame that starts so many words below the frame pointer.
    Frame(u32),
    /// Nowhere: it has these bits.
    Constant(u64),
}

/// A place is one number, with its kind in the lowest bits. Above those is whether only its lower half counts, as there may be
/// rubbish above an `f32`. A constant's bits are the next number.
const KIND_BITS: u32 = 2;

impl ExitPlace {
    /// Appends it to an exit's description.
    pub fn encode(self, is_narrow: bool, bytes: &mut Vec<u8>) {
        let (kind, number, bits) = match self {
            Self::Register(index) => (0, index, None),
            Self::Frame(depth) => (1, depth, None),
            Self::Constant(bits) => (2, 0, Some(bits)),
        };
        write_number(bytes, (u64::from(number) << 1 | u64::from(is_narrow)) << KIND_BITS | kind);
        bits.into_iter().for_each(|bits| write_number(bytes, bits));
    }

    /// The next place of a description, and the mask of its bits that count.
    #[inline]
    pub fn decode(reader: &mut ExitReader) -> (Self, u64) {
        let encoded = reader.long_number();
        let (number, is_narrow) = ((encoded >> (KIND_BITS + 1)) as u32, encoded >> KIND_BITS & 1 == 1);
        let place = match encoded % (1 << KIND_BITS) {
            0 => Self::Register(number),
            1 => Self::Frame(number),
            _ => Self::Constant(reader.long_number()),
        };
        (place, if is_narrow { u32::MAX.into() } else { u64::MAX })
    }
}
