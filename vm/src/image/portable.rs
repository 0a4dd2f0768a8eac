//! Bytecode in a form that another process of this build can use.

use patchpoint_optimizer::StackMaps;
use patchpoint_optimizer::bytecode::{Counters, Location};
use patchpoint_optimizer::ir::{InlinedCall, Position};
use serde::{Deserialize, Serialize};

use crate::code::{LinkedBytecode, SourceMap};

/// Linked bytecode whose handlers are distances from [`handler_base`].
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PortableBytecode {
    pub units: Vec<u32>,
    pub sites: Vec<(u32, Position)>,
    pub landings: Vec<(u32, u32)>,
    pub inlined: Vec<InlinedCall>,
    pub stack_maps: StackMaps,
    pub counters: Vec<Counters>,
    pub patchpoints: Vec<Vec<(u32, Location)>>,
}

/// An address that moves with the handlers from one process to the next.
fn handler_base() -> u64 {
    handler_base as *const () as u64
}

fn move_handlers(units: &mut [u32], sites: &[(u32, Position)], distance: u64) {
    for &(at, _) in sites {
        let [low, high] = units[at as usize / size_of::<u32>()..].first_chunk_mut().expect("a site is an instruction");
        let moved = (u64::from(*high) << 32 | u64::from(*low)).wrapping_add(distance);
        (*low, *high) = (moved as u32, (moved >> 32) as u32);
    }
}

impl PortableBytecode {
    /// Code that has not run yet. Code that allocates as it leaves has no such form.
    pub fn of(code: &LinkedBytecode) -> Option<Self> {
        let mut units = code.plain_units()?;
        move_handlers(&mut units, &code.map.sites, handler_base().wrapping_neg());
        Some(Self {
            units,
            sites: code.map.sites.clone(),
            landings: code.map.landings.clone(),
            inlined: code.map.inlined.clone(),
            stack_maps: code.stack_maps.clone(),
            counters: code.counters.clone(),
            patchpoints: code.patchpoints.clone(),
        })
    }

    /// # Safety
    /// [`PortableBytecode::of`] must have given it, in this build and for the function that it will serve.
    pub unsafe fn link(self) -> LinkedBytecode {
        let Self { mut units, sites, landings, inlined, stack_maps, counters, patchpoints } = self;
        move_handlers(&mut units, &sites, handler_base());
        let map = SourceMap { sites, landings, inlined, ..SourceMap::default() };
        // SAFETY: the caller's, now that the handlers are this process's.
        unsafe { LinkedBytecode::from_parts(units, map, stack_maps, counters, patchpoints) }
    }
}
