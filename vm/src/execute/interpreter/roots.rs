//! Shows the collector the slots of interpreted frames that are live.
//!
//! Each frame's header leads to its caller's frame, and says where that is in its code. An activation's first frame has no
//! caller. It starts where the stack's top was, and so just after the header of the frame that left the activation before.

use hashbrown::HashMap;
use patchpoint_optimizer::bytecode::HEADER_SLOTS;
use patchpoint_optimizer::wasm::{Outline, Reader, Signature, Type};
use patchpoint_optimizer::{Body, Root};

use super::machine::{caller_of, function_in};
use crate::code::{Code, Function, Place};
use crate::runtime::{RunningFrame, Task};

/// Which slots of a frame matter. Each list has their indices, in order.
enum Liveness {
    Bytecode(Vec<usize>),
    /// Tier 0 needs all its locals and operands but for these locals.
    StackCode(Vec<usize>),
    Unknown,
}

/// # Safety
/// The task must be in a host function, in native code, or [within](Task::within) an instruction.
pub(in crate::execute) unsafe fn scan_frames(task: &Task, visit: &mut dyn FnMut(u64)) {
    let Some(stack) = task.frames() else { return };
    // A deep stack is a few calls over and over.
    let mut known = HashMap::new();
    // `operands` is where the frame's operands end, if it is tier 0's.
    let mut scan_frame = |frame: RunningFrame, operands: *const u64| {
        // SAFETY: the frame is running, and the slots that are read lie in it.
        let (context, function, read) =
            unsafe { (&*frame.context, function_in(frame.slots), |slot: usize| frame.slots.add(slot).read()) };
        let up_to = |end: *const u64| 0..(end.addr() - frame.slots.addr()) / size_of::<u64>();
        match known.entry(frame.ip).or_insert_with(|| liveness(&context.code, function, frame.ip.addr())) {
            Liveness::Bytecode(live) => live.iter().for_each(|&slot| visit(read(slot))),
            Liveness::StackCode(dead) => {
                up_to(operands).filter(|slot| dead.binary_search(slot).is_err()).for_each(|slot| visit(read(slot)));
            }
            Liveness::Unknown => up_to(frame.top).for_each(|slot| visit(read(slot))),
        }
    };
    let mut slots = task.running_frame.get().map_or(stack.end, |frame| {
        scan_frame(frame, frame.top);
        frame.slots
    });
    while slots > stack.start {
        // SAFETY: `slots` are a frame's, or the top, which has a header below it too.
        slots = match unsafe { caller_of(slots) } {
            Some((caller, arguments)) => {
                scan_frame(caller, arguments);
                caller.slots
            }
            None => slots.wrapping_sub(HEADER_SLOTS as usize),
        };
    }
}

fn liveness(code: &Code, function: &Function, pc: usize) -> Liveness {
    let Some(bytecode) = function.bytecode_at(pc) else {
        if !code.module.may_hold_objects() {
            return Liveness::StackCode(Vec::new());
        }
        let (index, offset) = super::calls_at(code, Place { function: code.index(function), pc })[0];
        return Liveness::StackCode(dead_locals(code.module.info.function_signature(index), function.body(), offset));
    };
    let slot = |root| if let Root::Frame(bytes) = root { Some(bytes as usize / size_of::<u64>()) } else { None };
    let roots = bytecode.stack_maps.at((pc - bytecode.map.start) as u32);
    roots.map_or(Liveness::Unknown, |roots| Liveness::Bytecode(roots.filter_map(slot).collect()))
}

/// The slots of the locals of reference type that are dead during the instruction at `offset`, in order. Tier 0 analyses nothing
/// ahead of time, so this runs only when a collection meets the frame.
fn dead_locals(signature: &Signature, body: Body, offset: u32) -> Vec<usize> {
    let mut declared = Vec::new();
    Reader::new(body, &mut declared).expect("the body was validated");
    let (locals, _) = signature.locals(&declared);
    let mut is_dead: Vec<bool> = locals.iter().map(|&(ty, _)| ty == Type::Ref).collect();
    let outline = Outline::new(body, signature.params.len(), |local| is_dead[local as usize]);
    let Some(outline) = outline.expect("the body was validated") else { return Vec::new() };
    outline.live_after(offset).for_each(|local| is_dead[local as usize] = false);
    locals.iter().zip(is_dead).filter(|(_, is_dead)| *is_dead).map(|(&(_, slot), _)| slot as usize).collect()
}
