//! The shuffles of two vectors for which there is one instruction.
//!
//! Each instruction is described by the index that it gives each byte of its result, and is chosen only if all sixteen are the
//! wanted ones. On 32 bytes, each works on both halves alike.

use crate::isa::x64::assembler::packed::*;

/// From 0 to 15 a byte of the first source, and from 16 on one of the second.
type Indices = [u8; 16];

pub(super) struct Shuffle {
    pub packed: Packed,
    pub immediate: Option<u8>,
    /// Whether the second source is its left operand.
    pub swaps: bool,
}

pub(super) fn find(wanted: Indices) -> Option<Shuffle> {
    [false, true].into_iter().find_map(|swaps| {
        let (packed, immediate) = with_left_first(wanted.map(|index| if swaps { index ^ 16 } else { index }))?;
        Some(Shuffle { packed, immediate, swaps })
    })
}

fn with_left_first(wanted: Indices) -> Option<(Packed, Option<u8>)> {
    let gives = |index_of: &dyn Fn(u8) -> u8| (0..16).map(index_of).eq(wanted);

    // Lanes of each width from the two in turn, out of their low halves or their high ones.
    let interleavings =
        [[PUNPCKLBW, PUNPCKHBW], [PUNPCKLWD, PUNPCKHWD], [PUNPCKLDQ, PUNPCKHDQ], [PUNPCKLQDQ, PUNPCKHQDQ]];
    for (width, halves) in [1, 2, 4, 8].into_iter().zip(interleavings) {
        for (start, packed) in [0, 8].into_iter().zip(halves) {
            if gives(&|at| at / width % 2 * 16 + start + at / width / 2 * width + at % width) {
                return Some((packed, None));
            }
        }
    }
    // Each lane of 16 bits stays in its place, and comes from the right if its bit is set.
    let mask = (0..8).fold(0, |mask, lane| mask | (wanted[2 * lane] / 16) << lane);
    if gives(&|at| at + (mask >> (at / 2) & 1) * 16) {
        return Some((PBLENDW, Some(mask)));
    }
    // Any two lanes of 32 bits from the left, and then any two from the right.
    let lanes = (0..4).fold(0, |lanes, lane| lanes | (wanted[4 * lane] / 4 % 4) << (2 * lane));
    if gives(&|at| at / 8 * 16 + (lanes >> (at / 4 * 2) & 3) * 4 + at % 4) {
        return Some((SHUFPS, Some(lanes)));
    }
    // The end of the right, and then the start of the left.
    let skipped = wanted[0] % 16;
    gives(&|at| (at + skipped) ^ 16).then_some((PALIGNR, Some(skipped)))
}
