//! A function's native code as it is stored: its bytes, and its tables packed into bytes of their own.
//!
//! Few functions ever trap, throw or meet the collector, so most tables are never unpacked. They have an entry for each access
//! to memory, and would be as large as the code. So each place is written as its distance from the one before, which mostly
//! takes one byte.

use std::mem::take;

use patchpoint_optimizer::Statistics;
use patchpoint_optimizer::ir::Position;
use patchpoint_optimizer::machine::{CallSite, NativeCode, Relocation, TrapSite};
use patchpoint_optimizer::wasm::TrapCode;
use serde::{Deserialize, Serialize};

use super::Progress;

/// The part of a function's [`Progress`] that is stored with its code.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Lineage {
    pub statistics: Statistics,
    pub recompilations: u32,
}

impl Lineage {
    /// Notes that a function has stored code with this lineage.
    pub fn apply(self, progress: &mut Progress) {
        (progress.statistics, progress.recompilations) = (self.statistics, self.recompilations);
        progress.is_cached = true;
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PackedCode {
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    /// Its relocations, and then its [`Tables`].
    #[serde(with = "serde_bytes")]
    pub tables: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct Tables {
    sites: Sites,
    /// All that is not stored elsewhere.
    rest: NativeCode,
    lineage: Lineage,
}

/// The instructions that may fault, and the calls.
#[derive(Serialize, Deserialize)]
pub(super) struct Sites {
    traps: Vec<(Step, TrapCode)>,
    calls: Vec<(Step, Option<u32>)>,
}

/// How far a site is from the one before, in the code and in the module, and its [`Position::inlined`].
type Step = (u32, i32, u32);

/// The last site's place in the code and in the module.
#[derive(Default)]
struct Cursor(u32, u32);

impl Cursor {
    fn step_to(&mut self, pc: u32, Position { offset, inlined }: Position) -> Step {
        let last = std::mem::replace(self, Self(pc, offset));
        (pc.wrapping_sub(last.0), offset.wrapping_sub(last.1).cast_signed(), inlined)
    }

    fn follow(&mut self, (pc, offset, inlined): Step) -> (u32, Position) {
        *self = Self(self.0.wrapping_add(pc), self.1.wrapping_add_signed(offset));
        (self.0, Position { offset: self.1, inlined })
    }
}

impl Sites {
    /// Moves them out of some code.
    pub fn take(code: &mut NativeCode) -> Self {
        let (mut last_trap, mut last_call) = (Cursor::default(), Cursor::default());
        let pack_trap = |trap: TrapSite| (last_trap.step_to(trap.pc, trap.position), trap.code);
        let pack_call = |call: CallSite| (last_call.step_to(call.return_pc, call.position), call.landing);
        let traps = take(&mut code.traps).into_iter().map(pack_trap).collect();
        Self { traps, calls: take(&mut code.calls).into_iter().map(pack_call).collect() }
    }

    pub fn unpack(self) -> (Vec<TrapSite>, Vec<CallSite>) {
        let (mut last_trap, mut last_call) = (Cursor::default(), Cursor::default());
        let unpack_trap = |(step, code)| {
            let (pc, position) = last_trap.follow(step);
            TrapSite { pc, code, position }
        };
        let unpack_call = |(step, landing)| {
            let (return_pc, position) = last_call.follow(step);
            CallSite { return_pc, position, landing }
        };
        (self.traps.into_iter().map(unpack_trap).collect(), self.calls.into_iter().map(unpack_call).collect())
    }
}

impl PackedCode {
    pub fn new(mut code: NativeCode, lineage: Lineage) -> Self {
        let (mut bytes, relocations) = (take(&mut code.bytes), take(&mut code.relocations));
        let sites = Sites::take(&mut code);
        let mut tables = encode(&(relocations, Tables { sites, rest: code, lineage }));
        bytes.shrink_to_fit();
        tables.shrink_to_fit();
        Self { bytes, tables }
    }

    /// The calls that are to be bound, from packed tables.
    pub fn relocations(tables: &[u8]) -> Vec<Relocation> {
        decode(tables)
    }

    /// Code with no bytes, from packed tables.
    pub fn unpack(tables: &[u8]) -> (NativeCode, Lineage) {
        let (relocations, Tables { sites, rest, lineage }) = decode(tables);
        let (traps, calls) = sites.unpack();
        (NativeCode { traps, calls, relocations, ..rest }, lineage)
    }
}

/// A value as bytes.
pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("postcard can write numbers and lists of them")
}

/// The value at the start of some bytes, which this build [encoded](encode), as their checksum has shown.
pub(crate) fn decode<'b, T: Deserialize<'b>>(bytes: &'b [u8]) -> T {
    postcard::from_bytes(bytes).expect("this build wrote these bytes")
}
