//! Walks the stacks of a task that was stopped at any instruction.
//!
//! The collector's walks rely on code having said where it is. This one cannot, so it trusts nothing: it reads only within the stacks,
//! and takes a chain of frames only if that ends where it must. What it finds are bare addresses, to be looked up after the run.

use std::ops::Range;

use patchpoint_optimizer::bytecode::HEADER_SLOTS;

use super::interpreter::peek_header;
use super::native;
use crate::runtime::Task;
use crate::sys::Interrupted;

const WORD: usize = size_of::<u64>();
const HEADER: usize = HEADER_SLOTS as usize * WORD;

/// So many words of the native stack are searched for the interpreter's frame, if no register has it.
const SEARCHED: usize = 512;

/// A chain that is right for this many frames is taken to be right.
const CONVINCING: usize = 64;

#[derive(Clone, Copy)]
pub(crate) enum Sighting {
    /// An address inside an instruction of native code, or just past it.
    Native(usize),
    /// An interpreted frame, by the address of its function and that at which it goes on; the latter is 0 in the innermost.
    Interpreted(usize, usize),
    /// Where the innermost interpreted frame may be in its code. These come before it.
    Guess(usize),
    /// The host or the runtime.
    Outside,
}

/// Shows `visit` the calls from the innermost out, for as long as that gives true. It is safe in a signal's handler.
pub(crate) fn walk_interrupted(
    task: &Task,
    thread: &Interrupted,
    visit: &mut dyn FnMut(Sighting) -> bool,
) -> Option<()> {
    let (stack, mut visit) = (task.native_stack(), |sighting| visit(sighting).then_some(()));
    let Some(frames) = task.frames().filter(|_| stack.contains(&thread.stack_pointer)) else {
        return visit(Sighting::Outside);
    };
    let (stack, top) = (thread.stack_pointer..stack.end, frames.end.addr());
    let headers = Headers(frames.start.addr() + HEADER..task.end.get().addr());
    let mut next = top;
    if let Some(first) = Some(task.activation.get().addr()).filter(|&first| first > top) {
        let [ip, frame] = task.interpreter_state.get().map(|address| read_word(&stack, address));
        let saved = stack.clone().step_by(WORD).take(SEARCHED).filter_map(|address| read_word(&stack, address));
        let known = task.running_frame.get().map(|frame| frame.slots.addr()).or(frame);
        if let Some(slots) =
            known.into_iter().chain(thread.frames).chain(saved).find(|&slots| headers.lead_to(slots, first))
        {
            ip.iter().chain(&thread.instruction_pointers).try_for_each(|&address| visit(Sighting::Guess(address)))?;
            visit(Sighting::Interpreted(headers.read(slots)?.0, 0))?;
            headers.callers(slots, &mut visit)?;
        } else {
            visit(Sighting::Outside)?;
        }
    } else if !native::is_native(thread.pc) {
        visit(Sighting::Outside)?;
    }

    // Between two activations are the frames of native code, or the host's. The frame through which those were called stands for no call.
    let (mut run, mut is_innermost) = (task.native_frames(), true);
    loop {
        while stack.contains(&run.addr()) {
            // SAFETY: each is listed only as long as it lives.
            let frames = unsafe { &*run };
            if frames.top.addr() < next {
                break;
            }
            let registers = std::mem::take(&mut is_innermost).then_some(thread);
            native::walk_interrupted(frames, registers, stack.start..run.addr(), &mut |pc| {
                visit(Sighting::Native(pc))
            })?;
            run = frames.outer;
        }
        next = headers.callers(next, &mut visit)?.checked_sub(HEADER)?;
    }
}

/// A word of the part of the native stack that is in use.
pub(super) fn read_word(stack: &Range<usize>, address: usize) -> Option<usize> {
    let is_word = stack.contains(&address) && address.is_multiple_of(WORD);
    // SAFETY: it is within that part.
    is_word.then(|| unsafe { std::ptr::with_exposed_provenance::<usize>(address).read_volatile() })
}

/// The addresses at which the slots of an interpreted frame can start.
struct Headers(Range<usize>);

impl Headers {
    fn read(&self, slots: usize) -> Option<(usize, Option<(usize, usize)>)> {
        // SAFETY: a header below those addresses is within the stack.
        let header = (self.0.contains(&slots) && slots.is_multiple_of(WORD)).then(|| unsafe { peek_header(slots) });
        header.filter(|(_, caller)| caller.is_none_or(|(_, caller)| caller < slots))
    }

    fn lead_to(&self, mut slots: usize, first: usize) -> bool {
        for _ in 0..CONVINCING {
            match self.read(slots) {
                Some((_, Some((_, caller)))) if slots > first => slots = caller,
                header => return header.is_some() && slots == first,
            }
        }
        true
    }

    /// Shows the callers of a frame within its activation, and gives the first frame of that.
    fn callers(&self, mut slots: usize, visit: &mut impl FnMut(Sighting) -> Option<()>) -> Option<usize> {
        while let Some((ip, caller)) = self.read(slots)?.1 {
            visit(Sighting::Interpreted(self.read(caller)?.0, ip))?;
            slots = caller;
        }
        Some(slots)
    }
}
