//! Shows the collector the words of native frames that are live.
//!
//! A caller's value may be in a callee-save, and so anywhere in a callee's frame or registers. The walk therefore keeps
//! the registers' values as the frame at hand has them. Its stack map says which it needs, and where it has put those of
//! its own caller. A frame with no map shows all its words and registers, and so its caller's too.

use patchpoint_optimizer::Root;

use super::frames::{Frame, Walk};
use super::isa::{ALWAYS_PUSHED, GENERAL_REGISTERS, PUSHED, processor};
use crate::runtime::{Context, NativeFrames, Task};

/// # Safety
/// All native code of the task must have called out through a stub that noted its exit.
pub(in crate::execute) unsafe fn scan_frames(task: &Task, visit: &mut dyn FnMut(u64)) {
    let mut next = task.native_frames();
    // SAFETY: each is listed only as long as it lives.
    while let Some(frames) = unsafe { next.as_ref() } {
        // SAFETY: the caller's.
        unsafe { scan_run(frames, visit) };
        next = frames.outer;
    }
}

unsafe fn scan_run(frames: &NativeFrames, visit: &mut dyn FnMut(u64)) {
    // SAFETY: every word that is read lies in a running frame. Code may have left it unwritten, so the read is one that the
    // compiler cannot reason about.
    let read = |word: *const usize| unsafe { word.read_volatile() };
    let (exit, mut registers) = (frames.exit.get(), [0; GENERAL_REGISTERS]);
    let pushed = &PUSHED[..if frames.has_all_registers.get() { PUSHED.len() } else { ALWAYS_PUSHED }];
    (1..).zip(pushed).for_each(|(depth, &number)| registers[number] = read(exit.wrapping_sub(depth)));
    // SAFETY: the stub pushed the instance there, and its caller is running.
    let walk = unsafe {
        let context = exit.sub(ALWAYS_PUSHED).cast::<&Context>().read();
        Walk::new(Frame { pc: read(exit.add(1)), pointer: exit.cast::<*const usize>().read(), context }, exit.add(2))
    };
    for (frame, lowest, function) in walk {
        let own = std::mem::take(&mut registers);
        let Some(mut roots) = function.stack_maps.at((frame.pc - function.address()) as u32) else {
            let words =
                (0..(frame.pointer.addr() - lowest.addr()) / size_of::<usize>()).map(|at| lowest.wrapping_add(at));
            words.map(read).chain(own).for_each(|word| visit(word as u64));
            continue;
        };
        let value = |root| match root {
            Root::Frame(bytes) => read(frame.pointer.wrapping_byte_sub(bytes as usize)),
            Root::Register(number) => own[usize::from(number)],
        };
        let callee_saves = processor(&frame.context.code.module.info).callee_saves;
        callee_saves.into_iter().zip(&mut roots).for_each(|(register, root)| registers[register.index()] = value(root));
        roots.for_each(|root| visit(value(root) as u64));
    }
}
