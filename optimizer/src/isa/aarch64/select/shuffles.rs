//! The shuffles of two vectors for which there is one instruction that needs no table.
//!
//! Each instruction is described by the index that it gives each byte of its result, and is chosen only if all sixteen are the
//! wanted ones.

use crate::isa::aarch64::assembler::Opcode;
use crate::isa::aarch64::assembler::neon::Integers::*;
use crate::isa::aarch64::assembler::neon::Lane;

/// From 0 to 15 a byte of the first source, and from 16 on one of the second.
type Indices = [u8; 16];

/// The instruction, and which of the two sources are its inputs.
pub(super) fn find(wanted: Indices) -> Option<(Opcode, &'static [usize])> {
    [&[0, 1], &[1, 0], &[0, 0], &[1, 1]].into_iter().find_map(|sources: &'static [usize; 2]| {
        let gives = |index_of: &dyn Fn(u8) -> u8| {
            (0..16).map(index_of).map(|index| index % 16 + 16 * sources[usize::from(index / 16)] as u8).eq(wanted)
        };
        let of_two = of_two(&gives, wanted[0] % 16).map(|opcode| (opcode, &sources[..]));
        of_two.or_else(|| of_one(&gives, wanted[0] % 16).map(|opcode| (opcode, &sources[..1])))
    })
}

/// Whether an instruction that gives each byte this index is the wanted one.
type Gives<'g> = &'g dyn Fn(&dyn Fn(u8) -> u8) -> bool;

/// The result starts with the byte `first` of some source.
fn of_two(gives: Gives, first: u8) -> Option<Opcode> {
    for lane in Lane::ALL {
        let (size, count) = (lane.bytes(), 16 / lane.bytes());
        let by_lanes = |source_of: &dyn Fn(u8) -> u8| gives(&|at| source_of(at / size) * size + at % size);
        for (part, [zip, unzip, transpose]) in (0..).zip([[Zip1, Uzp1, Trn1], [Zip2, Uzp2, Trn2]]) {
            let found = [
                (zip, by_lanes(&|at| at % 2 * count + part * count / 2 + at / 2)),
                (unzip, by_lanes(&|at| 2 * at + part)),
                (transpose, by_lanes(&|at| at % 2 * count + at / 2 * 2 + part)),
            ];
            if let Some((op, _)) = found.into_iter().find(|&(_, fits)| fits) {
                return Some(op.on(lane));
            }
        }
    }
    gives(&|at| first + at).then(|| Opcode::slide(first))
}

fn of_one(gives: Gives, first: u8) -> Option<Opcode> {
    Lane::ALL.into_iter().find_map(|lane| {
        let size = lane.bytes();
        if gives(&|at| first / size * size + at % size) {
            return Some(Opcode::splat_lane(lane, first / size));
        }
        let mut reversals = [(2, Rev16), (4, Rev32), (8, Rev64)].into_iter();
        reversals.find(|&(group, _)| group > size && gives(&|at| at ^ (group - size))).map(|(_, op)| op.on(lane))
    })
}
