//! A function's machine code once it has its address, with what the runtime must know of it.

use std::sync::atomic::AtomicU64;

use patchpoint_optimizer::machine::{NativeCode, Trace};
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
    pub traced: Option<Box<Traced>>,
    /// Its [`Sites`]. They would be as large as the code, so they stay encoded until it traps or is in a backtrace.
    sites: Box<[u8]>,
    unpacked: Once<Box<Unpacked>>,
}

/// What an instrument asked to know of it.
#[cfg_attr(not(feature = "inspect"), allow(dead_code))]
pub(crate) struct Traced {
    pub trace: Box<Trace>,
    words: Box<[AtomicU64]>,
}

impl Traced {
    /// Takes the trace of some code that has no address yet, and gives its counters their words.
    pub(super) fn take(code: &mut NativeCode) -> Option<Box<Self>> {
        let trace = code.trace.take()?;
        let words: Box<[_]> = (0..trace.words()).map(|_| AtomicU64::new(0)).collect();
        trace.count_at(words.as_ptr().expose_provenance() as u64, &mut code.bytes);
        Some(Box::new(Self { trace, words }))
    }

    #[cfg(feature = "inspect")]
    pub fn counts(&self) -> Vec<u64> {
        let word = |index: usize| self.words[index].load(std::sync::atomic::Ordering::Relaxed);
        if self.words.is_empty() { Vec::new() } else { self.trace.counts(word) }
    }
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
            traced: None,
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
            // A trap or a call has the last word, since the others may have only borrowed a source.
            sites.splice(..0, self.traced.iter().flat_map(|traced| traced.trace.origins.iter().copied()));
            sites.sort_by_key(|&(at, _)| at);
            let map = SourceMap { sites, landings: Vec::new(), inlined: self.map.inlined.clone(), ..self.map };
            Box::new(Unpacked { map, traps: traps.iter().map(|trap| (trap.pc, trap.code)).collect() })
        })
    }
}
