//! A processor that nobody makes, and that is unlike x86-64 wherever a description can tell.

use patchpoint_optimizer::processor::{Processor, Reg, RegSet};

/// It has 64 registers, and callee-saves of both kinds. The first register of each kind is the scratch one.
pub const MADE_UP: Processor = Processor {
    integers: RegSet::between(1, 31),
    floats: RegSet::between(33, 63),
    callee_saves: RegSet::between(24, 63).without(RegSet::between(32, 55)),
    scratch: RegSet::of(&[Reg::new(0), Reg::new(32)]),
    cycle_breakers: [Reg::new(0), Reg::new(32)],
    swaps_integers: false,
    zero_extends: true,
    adds_while_moving: false,
    wraps_addresses: true,
    loop_alignments: [8, 64],
    vector_bytes: 32,
    has_atomic_updates: true,
    tears_stores: false,
    switch_comparisons: 12,
};
