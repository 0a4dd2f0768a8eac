//! Walks native frames that were stopped at any instruction, for [`crate::execute::sampling`].

use std::ops::Range;

use super::{address, isa, stubs};
use crate::execute::sampling::read_word;
use crate::runtime::NativeFrames;
use crate::sys::{Interrupted, is_registered};

const WORD: usize = size_of::<usize>();

/// A chain that is right for this many frames is taken to be right.
const CONVINCING: usize = 8;

/// Whether an address is in native code, or in a stub.
pub(in crate::execute) fn is_native(pc: usize) -> bool {
    is_registered(pc) || (address(stubs::start)..address(stubs::end)).contains(&pc)
}

/// Shows `visit` a place in each of some frames, which lie in `stack`. The innermost come with the `thread`.
pub(in crate::execute) fn walk_interrupted(
    frames: &NativeFrames,
    thread: Option<&Interrupted>,
    stack: Range<usize>,
    visit: &mut dyn FnMut(usize) -> Option<()>,
) -> Option<()> {
    let read = |address: usize| read_word(&stack, address);
    // Each frame's pointer, and where it returns to.
    let chain = |first: usize| {
        let pointers =
            std::iter::successors(Some(first), move |&pointer| read(pointer).filter(|&caller| caller > pointer));
        pointers.map(move |pointer| read(pointer.wrapping_add(WORD)).filter(|&pc| is_native(pc)))
    };
    let is_end = |pc: Option<usize>| pc.is_none_or(|pc| pc == address(stubs::entered));
    let is_whole = |&first: &usize| chain(first).take(CONVINCING).find(|&pc| is_end(pc)).is_none_or(|pc| pc.is_some());

    if let Some(thread) = thread.filter(|thread| is_registered(thread.pc)) {
        visit(thread.pc + 1)?;
        let caller = isa::frameless(thread, read).filter(|&pc| is_native(pc));
        if caller == Some(address(stubs::entered)) {
            return Some(());
        }
        caller.into_iter().try_for_each(&mut *visit)?;
    }
    // Rust may have used the frame pointer for something else.
    let starts = thread.map(|thread| thread.frame_pointer).into_iter().chain([frames.exit.get().addr()]);
    let places = starts.filter(is_whole).take(1).flat_map(chain).take_while(|&pc| !is_end(pc));
    places.flatten().filter(|&pc| is_registered(pc)).try_for_each(visit)
}
