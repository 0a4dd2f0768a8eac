//! Strings, in the three encodings.
//!
//! The ABI prescribes each call of `realloc`, as one pass over the string would make them: a guess from the length at the source, the
//! worst case if the guess fails, and then the true size. Here those sizes are worked out first, and the bytes are written last.

use std::borrow::Cow;

use encoding_rs::mem::{decode_latin1, encode_latin1_lossy, is_str_latin1};

use super::CanonicalTrap;
use super::guest::{Guest, span_size};
use super::layout::Slot;
use crate::Result;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    Utf16,
    /// Each string says which, by [`UTF16_TAG`] in its length.
    Latin1OrUtf16,
}

const UTF16_TAG: usize = 1 << 31;

/// How one string was kept where it came from, and its length in those units.
#[derive(Clone, Copy)]
pub enum Origin {
    Utf8(usize),
    Utf16(usize),
    Latin1(usize),
    TaggedUtf16(usize),
}

impl Guest<'_> {
    pub(super) fn read_string(&self, slot: Slot) -> Result<(Cow<'_, str>, Origin)> {
        let [start, length] = self.read_span(slot)?;
        let from_utf16 = |units| -> Result<_> {
            let units = self.check_span(start, units, 2, 2)?.as_chunks().0.iter().map(|&unit| u16::from_le_bytes(unit));
            Ok(char::decode_utf16(units).collect::<Result<_, _>>().map_err(|_| CanonicalTrap::InvalidString)?)
        };
        Ok(match self.options.encoding {
            Encoding::Utf8 => {
                let text =
                    str::from_utf8(self.check_span(start, length, 1, 1)?).map_err(|_| CanonicalTrap::InvalidString)?;
                (text.into(), Origin::Utf8(length))
            }
            Encoding::Utf16 => (from_utf16(length)?, Origin::Utf16(length)),
            Encoding::Latin1OrUtf16 if length < UTF16_TAG => {
                (decode_latin1(self.check_span(start, length, 1, 2)?), Origin::Latin1(length))
            }
            Encoding::Latin1OrUtf16 => (from_utf16(length - UTF16_TAG)?, Origin::TaggedUtf16(length - UTF16_TAG)),
        })
    }

    pub(super) fn write_string(&mut self, slot: Slot, text: &str, origin: Origin) -> Result<()> {
        let (Origin::Utf8(units) | Origin::Utf16(units) | Origin::Latin1(units) | Origin::TaggedUtf16(units)) = origin;
        span_size(units, 1)?;
        let as_utf16 = || Cow::Owned(text.encode_utf16().flat_map(u16::to_le_bytes).collect());
        // The bytes; the sizes that are asked for before theirs; and the length as the guest is told it.
        let (bytes, guesses, length): (_, &[usize], fn(usize) -> usize) = match (self.options.encoding, origin) {
            (Encoding::Utf8, _) if text.len() == units => (Cow::from(text.as_bytes()), &[], |bytes| bytes),
            (Encoding::Utf8, Origin::Latin1(_)) => (text.as_bytes().into(), &[units, 2 * units], |bytes| bytes),
            (Encoding::Utf8, _) => (text.as_bytes().into(), &[units, 3 * units], |bytes| bytes),
            (Encoding::Utf16, _) => (as_utf16(), &[2 * units], |bytes| bytes / 2),
            (_, Origin::TaggedUtf16(_)) if is_str_latin1(text) => {
                (encode_latin1_lossy(text), &[2 * units], |bytes| bytes)
            }
            (_, _) if is_str_latin1(text) => (encode_latin1_lossy(text), &[units], |bytes| bytes),
            (_, Origin::TaggedUtf16(_)) => (as_utf16(), &[], |bytes| (bytes / 2) | UTF16_TAG),
            (_, _) => (as_utf16(), &[units, 2 * units], |bytes| (bytes / 2) | UTF16_TAG),
        };
        let (alignment, mut block) = (if self.options.encoding == Encoding::Utf8 { 1 } else { 2 }, [0, 0]);
        for &size in guesses.iter().chain(Some(&bytes.len()).filter(|&size| guesses.last() != Some(size))) {
            block = [self.reallocate(block, alignment, size)?, size];
        }
        self.bytes_mut(block[0], bytes.len())?.copy_from_slice(&bytes);
        self.write_span(slot, [block[0], length(bytes.len())])
    }
}
