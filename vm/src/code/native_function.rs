//! A function's machine code once it has its address, with what the runtime must know of it.

use patchpoint_optimizer::machine::NativeCode;
use patchpoint_optimizer::wasm::TrapCode;
use patchpoint_optimizer::{EnteredAt, StackMaps};

use super::packed::Sites;
use super::{Place, SourceMap, decode, encode};
use crate::sys::Once;

/// A function in tier 2, or in baseline code.
pub(crate) struct NativeFunction {
    pub index: u32,
    /// Whether it is entered by calls, and not at a patchpoint.
    pub is_for_calls: bool,
    /// Its sites are left out.
    pub map: SourceMap,
    pub stack_maps: StackMaps,
    pub frame_bytes: u32,
    pub spills: u32,
    pub vectorized_loops: u32,
    #[cfg_attr(not(feature = "inspect"), allow(dead_code))]
    pub instructions: u32,
    /// Its [`Sites`]. They would be as large as the code, so they stay encoded until it traps or is in a backtrace.
    sites: Box<[u8]>,
    unpacked: Once<Box<Unpacked>>,
}

struct Unpacked {
    map: SourceMap,
    /// The offset of each instruction that may fault, in order.
    traps: Vec<(u32, TrapCode)>,
}

impl NativeFunction {
    /// Describes the `length` bytes at `start`, by the tables of `code`.
    pub(super) fn new(index: u32, entry: EnteredAt, start: usize, length: usize, mut code: NativeCode) -> Self {
        let landings = code.calls.iter().filter_map(|call| Some((call.return_pc, call.landing?))).collect();
        Self {
            index,
            is_for_calls: entry == EnteredAt::Call,
            sites: encode(&Sites::take(&mut code)).into(),
            unpacked: Once::new(),
            map: SourceMap { start, length, sites: Vec::new(), landings, inlined: code.inlined },
            stack_maps: code.stack_maps,
            frame_bytes: code.frame_bytes,
            spills: code.spills,
            vectorized_loops: code.vectorized_loops,
            instructions: code.instructions,
        }
    }

    pub fn address(&self) -> usize {
        self.map.start
    }

    pub fn trap_at(&self, pc: usize) -> Option<TrapCode> {
        let traps = &self.unpacked().traps;
        Some(traps[traps.binary_search_by_key(&(pc - self.address()), |&(at, _)| at as usize).ok()?].1)
    }

    /// As [`SourceMap::calls_at`].
    pub fn calls_at(&self, place: Place) -> Vec<(u32, u32)> {
        self.unpacked().map.calls_at(place)
    }

    fn unpacked(&self) -> &Unpacked {
        self.unpacked.get_or_init(|| {
            let (traps, calls) = decode::<Sites>(&self.sites).unpack();
            let mut sites: Vec<_> = traps.iter().map(|trap| (trap.pc, trap.position)).collect();
            sites.extend(calls.iter().map(|call| (call.return_pc - 1, call.position)));
            sites.sort_by_key(|&(at, _)| at);
            let map = SourceMap { sites, landings: Vec::new(), inlined: self.map.inlined.clone(), ..self.map };
            Box::new(Unpacked { map, traps: traps.iter().map(|trap| (trap.pc, trap.code)).collect() })
        })
    }
}
