//! A quick way through a data section. Go writes up to 100,000 segments, and validating each one's offset as an expression would be
//! most of the time that such a module takes to load.

use std::ops::Range;

use wasmparser::{BinaryReader, DataSectionReader};

use super::{Decoded, Expression, Mode, Segment, Term};

/// The most that the validator allows.
const MOST_SEGMENTS: u32 = 100_000;

const I32_CONST: u8 = 0x41;
const END: u8 = 0x0b;

/// The segments of a section in `bytes`, if each goes to a constant place in a first memory of 32 bits. That is all that
/// the validator would check, and it learns nothing from them. Any other section, valid or not, is left to it.
pub(super) fn read(section: &DataSectionReader, bytes: &[u8], module: &Decoded) -> Option<Vec<Segment<Range<u32>>>> {
    let Range { start, end } = section.range();
    let mut reader = BinaryReader::new(bytes.get(start as usize..end as usize)?, start);
    let count = reader.read_var_u32().ok().filter(|&count| count <= MOST_SEGMENTS)?;
    module.info.memories.first().filter(|memory| !memory.is_64)?;
    let mut segments = Vec::with_capacity(count as usize);
    for _ in 0..count {
        (reader.read_bytes(2).ok()? == [0, I32_CONST]).then_some(())?;
        let offset = reader.read_var_i32().ok()?.cast_unsigned();
        (reader.read_u8().ok()? == END).then_some(())?;
        let (length, first) = (reader.read_var_u32().ok()?, reader.original_position() as u32);
        reader.read_bytes(length as usize).ok()?;
        let mode = Mode::Active(0, Expression::Term(Term::Constant(offset.into())));
        segments.push(Segment { mode, contents: first..first + length });
    }
    reader.eof().then_some(segments)
}
