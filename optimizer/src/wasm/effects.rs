//! What an operation reads and writes.

use bitflags::bitflags;

bitflags! {
    /// What an instruction does besides computing its result.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Effects: u16 {
        /// Reads linear memory.
        const READS_MEMORY = 1;
        /// Writes linear memory.
        const WRITES_MEMORY = 1 << 1;
        /// Reads a global.
        const READS_GLOBALS = 1 << 2;
        /// Writes a global.
        const WRITES_GLOBALS = 1 << 3;
        /// Reads the rest of the store: tables, segments, the thrown exception, the size of memory.
        const READS_STORE = 1 << 4;
        /// Writes the rest of the store.
        const WRITES_STORE = 1 << 5;
        /// Reads an object. So does whatever may collect garbage.
        const READS_HEAP = 1 << 6;
        /// Writes an object.
        const WRITES_HEAP = 1 << 7;
        /// May not go on to the next instruction, after which all that was written can be seen.
        const TRAPS = 1 << 8;
        /// Has its meaning only where it stands.
        const PINNED = 1 << 9;

        /// Any reading.
        const READS = Self::READS_MEMORY.bits() | Self::READS_GLOBALS.bits() | Self::READS_STORE.bits()
            | Self::READS_HEAP.bits();
        /// Any writing.
        const WRITES = Self::WRITES_MEMORY.bits() | Self::WRITES_GLOBALS.bits() | Self::WRITES_STORE.bits()
            | Self::WRITES_HEAP.bits();
    }
}

impl Effects {
    /// Whether an instruction with these effects must run even if its result is unused.
    pub const fn are_observable(self) -> bool {
        self.intersects(Self::WRITES.union(Self::TRAPS))
    }

    /// Whether two instructions with these effects may be exchanged.
    pub const fn commute(self, other: Self) -> bool {
        const fn disturbs(a: Effects, b: Effects) -> bool {
            // Each write flag is the bit above its read flag.
            let written = a.intersection(Effects::WRITES).bits();
            b.bits() & (written | written >> 1) != 0 || a.contains(Effects::TRAPS) && b.are_observable()
        }
        !(disturbs(self, other) || disturbs(other, self) || self.union(other).contains(Self::PINNED))
    }
}
