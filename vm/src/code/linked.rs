//! Native code from an image, which runs before anything else is known of its functions.
//!
//! Such a function has no [`State`](super::State) at first: its body is not validated or translated, and its tables are still
//! packed. If it ever needs a state, say to run in tier 0 on a full stack, that starts out with this code as its version.

use std::sync::atomic::Ordering::Release;
use std::sync::{Arc, Mutex};

use hashbrown::HashMap;
use patchpoint_optimizer::EnteredAt;
use serde::{Deserialize, Serialize};

use super::{Attempt, Code, Directory, Lineage, NativeFunction, PackedCode, Progress, Stage, Version, decode};
use crate::sys::{Once, lock};
use crate::{Result, Tier};

/// Describes one block of code, in which each call leads to a function or to a thunk of the same block.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct LinkedIndex {
    /// In the order of their addresses.
    pub functions: Vec<LinkedFunction>,
    /// Where each function's packed tables are.
    pub tables: Directory,
    /// Where the list is of the displacements that call a function, be that in the block or not. Each is given by its distance
    /// from the one before.
    pub callers: Directory,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct LinkedFunction {
    pub index: u32,
    pub start: u32,
    pub length: u32,
}

/// A block's index, and the bytes that its directories refer to.
pub(crate) struct LinkedTables {
    pub index: LinkedIndex,
    pub tables: Vec<u8>,
    pub callers: Vec<u8>,
}

/// The code of a module that came from an image.
#[derive(Default)]
pub(super) struct ImageCode {
    block: Once<Block>,
    /// The functions that were placed one by one.
    placed: Mutex<HashMap<u32, Unpacked>>,
}

type Unpacked = (Arc<NativeFunction>, Lineage);

/// A block in the code space.
struct Block {
    address: usize,
    /// The same, from the start of the code space.
    place: usize,
    linked: LinkedTables,
    /// The position of each function in the index.
    positions: HashMap<u32, usize>,
    /// By that position, the functions whose tables were needed.
    unpacked: Box<[Once<Box<Unpacked>>]>,
}

impl Code {
    /// Places a block of `length` bytes, and makes it what native calls of its functions run. `read` writes the bytes in order,
    /// and gives their tables. This gives the functions, or `None` if there is no memory for them. A module has at most one block.
    ///
    /// # Safety
    /// This build must have linked the block and made its tables, for this module. Nothing of the module may have run yet.
    pub unsafe fn add_linked(
        &self,
        length: usize,
        read: impl FnOnce(&mut dyn FnMut(&[u8])) -> Result<LinkedTables>,
    ) -> Result<Option<&[LinkedFunction]>> {
        let Some((address, place, linked)) = self.native.add_block(self, length, read)? else {
            return Ok(None);
        };
        let functions = linked.index.functions.iter().enumerate();
        let positions = functions.map(|(position, function)| (function.index, position)).collect();
        let unpacked = linked.index.functions.iter().map(|_| Once::new()).collect();
        let block = self.native.image.block.get_or_init(|| Block { address, place, linked, positions, unpacked });
        for function in &block.linked.index.functions {
            self.functions[function.index as usize].native.store(address + function.start as usize, Release);
        }
        Ok(Some(&block.linked.index.functions))
    }

    /// Makes code from an image what native calls run, for a function that has no state.
    pub fn install_from_image(&self, native: Arc<NativeFunction>, lineage: Lineage) {
        lock(&self.native.image.placed).insert(native.index, (native.clone(), lineage));
        self.native.install(&self.functions[native.index as usize], &native);
    }

    /// The block of code that it has from an image.
    pub fn linked_tables(&self) -> Option<&LinkedTables> {
        self.native.image.block.get().map(|block| &block.linked)
    }

    /// Whether a function's code is in that block.
    pub fn is_linked(&self, function: u32) -> bool {
        self.native.image.block.get().is_some_and(|block| block.positions.contains_key(&function))
    }

    /// What a function's progress is before it has a state.
    pub fn first_progress(&self, function: u32) -> Progress {
        let mut progress = Progress::default();
        if let Some((native, lineage)) = self.native.image.unpack(function) {
            let stage = Stage::Done(Version::Native(native));
            progress.attempts.push(Attempt { tier: Tier::Native, entry: EnteredAt::Call, stage });
            progress.reach(Tier::Native);
            lineage.apply(&mut progress);
        }
        progress
    }
}

impl Block {
    fn unpack(&self, position: usize) -> &Unpacked {
        self.unpacked[position].get_or_init(|| {
            let LinkedFunction { index, start, length } = self.linked.index.functions[position];
            let tables = self.linked.index.tables.find(index).expect("each function of a block has its tables");
            let (code, lineage) = PackedCode::unpack(&self.linked.tables[tables]);
            let native =
                NativeFunction::new(index, EnteredAt::Call, self.address + start as usize, length as usize, code);
            Box::new((Arc::new(native), lineage))
        })
    }
}

impl ImageCode {
    fn unpack(&self, function: u32) -> Option<Unpacked> {
        let placed = lock(&self.placed).get(&function).cloned();
        placed
            .or_else(|| self.block.get().and_then(|block| Some(block.unpack(*block.positions.get(&function)?).clone())))
    }

    /// The function of the block that holds `pc`, an address inside an instruction or just past it.
    pub fn find(&self, pc: usize) -> Option<&NativeFunction> {
        let block = self.block.get()?;
        let (offset, functions) = (pc.checked_sub(block.address)?, &block.linked.index.functions);
        let position = functions.partition_point(|function| (function.start as usize) < offset).checked_sub(1)?;
        let LinkedFunction { start, length, .. } = functions[position];
        (offset <= (start + length) as usize).then(|| &*block.unpack(position).0)
    }

    /// The place in the code space of each displacement in the block that calls a function.
    pub fn callers(&self, function: u32) -> Vec<usize> {
        let Some(Block { place, linked, .. }) = self.block.get() else { return Vec::new() };
        let distances: Vec<u32> =
            linked.index.callers.find(function).map_or(Vec::new(), |at| decode(&linked.callers[at]));
        let advance = |at: &mut usize, distance| {
            *at += distance as usize;
            Some(*at)
        };
        distances.into_iter().scan(*place, advance).collect()
    }
}
