//! Puts compiled functions into an image.

use std::cmp::Reverse;

use hashbrown::HashMap;

use super::{Draft, Record, Section};
use crate::code::{
    Code, Directory, FUNCTION_ALIGNMENT, LinkedFunction, LinkedIndex, PADDING, PackedCode, StoredProfile, THUNK, aim,
    encode,
};

/// A function's native code for calls, as in a [`PackedCode`]. Where its relocations lead does not matter.
#[derive(Clone, Copy)]
pub(crate) struct Unlinked<'c> {
    pub function: u32,
    pub bytes: &'c [u8],
    pub tables: &'c [u8],
}

impl<'c> Unlinked<'c> {
    pub fn new(function: u32, code: &'c PackedCode) -> Self {
        Self { function, bytes: &code.bytes, tables: &code.tables }
    }
}

/// Makes these functions the linked block. Those that ran most for their size come first, so that they share few pages.
pub(crate) fn add_block(draft: &mut Draft, code: &Code, mut functions: Vec<Unlinked>, profile: &StoredProfile) {
    let mut index = LinkedIndex::default();
    functions.sort_unstable_by_key(|unlinked| unlinked.function);
    let tables = draft.section(Section::BlockTables);
    tables.reserve_exact(functions.iter().map(|unlinked| unlinked.tables.len()).sum());
    for unlinked in &functions {
        tables.extend_from_slice(unlinked.tables);
        index.tables.add(unlinked.function, tables.len());
    }

    functions.sort_by_cached_key(|unlinked| {
        let heat = profile.get(unlinked.function).map(|function| function.heat.saturating_add(function.calls.into()));
        // Heat is only sampled, so its order of magnitude is all that counts. Within one, neighbours in the module stay together.
        Reverse(heat.map(|heat| (heat.saturating_mul(1 << 10) / unlinked.bytes.len().max(1) as u64).checked_ilog2()))
    });
    let block = draft.section(Section::Block);
    block.reserve(functions.iter().map(|unlinked| unlinked.bytes.len() + FUNCTION_ALIGNMENT).sum());
    for &Unlinked { function, bytes, .. } in &functions {
        block.resize(block.len().next_multiple_of(FUNCTION_ALIGNMENT), PADDING);
        index.functions.push(LinkedFunction { index: function, start: block.len() as u32, length: bytes.len() as u32 });
        block.extend_from_slice(bytes);
    }
    let mut calls = bind_calls(block, code, &functions, &index.functions);

    calls.sort_unstable();
    let callers = draft.section(Section::BlockCallers);
    for calls in calls.chunk_by(|first, second| first.0 == second.0) {
        let distances: Vec<u32> =
            calls.iter().scan(0, |last, &(_, at)| Some(at - std::mem::replace(last, at))).collect();
        callers.extend(encode(&distances));
        index.callers.add(calls[0].0, callers.len());
    }
    *draft.section(Section::BlockIndex) = encode(&index);
}

/// Makes each call in a block lead to its function there, or else to a thunk that this adds. It gives each callee with the
/// place of the displacement.
fn bind_calls(block: &mut Vec<u8>, code: &Code, functions: &[Unlinked], places: &[LinkedFunction]) -> Vec<(u32, u32)> {
    let mut targets: HashMap<u32, usize> = places.iter().map(|place| (place.index, place.start as usize)).collect();
    let mut calls = Vec::new();
    block.resize(block.len().next_multiple_of(THUNK), PADDING);
    for (unlinked, place) in functions.iter().zip(places) {
        for relocation in PackedCode::relocations(unlinked.tables) {
            let target = *targets.entry(relocation.function).or_insert_with(|| {
                block.extend(code.native.thunk_code(relocation.function));
                block.len() - THUNK
            });
            let at = place.start + relocation.at;
            aim(&mut block[at as usize..], at as usize, target);
            calls.push((relocation.function, at));
        }
    }
    calls
}

/// Adds the records of the other functions, which come in the order of their indices.
pub(crate) fn add_records(draft: &mut Draft, functions: impl IntoIterator<Item = (u32, Vec<Record>)>) {
    let (mut index, bytes) = (Directory::default(), draft.section(Section::Records));
    for (function, records) in functions {
        bytes.extend(encode(&records));
        index.add(function, bytes.len());
    }
    *draft.section(Section::RecordIndex) = encode(&index);
}
