//! The meanings of the instructions on objects. Reads and writes serve for far memories too.

use std::ptr;

use patchpoint_optimizer::bytecode::UNTYPED;
use patchpoint_optimizer::wasm;

use super::instructions::{self, meanings};
use super::machine::{Flow, Machine, Stop};
use super::operands::{self, Output};
use crate::Trap;
use crate::runtime::{Context, RunningFrame, descriptor_of};
use crate::types::Header;

meanings! {
    // SAFETY: each writes its result, if it has one, and goes on. What is read from a field has that field's type, and a
    // new object has its header. None grows a memory.
    unsafe impl Execute {
        Read<Kind: Storage, At: Pointer, To: Output>(m, pointer, dest) {
            dest.write(m, pointer.place()?.read());
            Ok(Flow::Next)
        }

        Write<Kind: Storage, From: Input, At: Pointer>(m, value, pointer) {
            let place = pointer.place()?;
            place.write(value.bits());
            if matches!(Kind::STORAGE, wasm::Storage::Ref) {
                m.context().native.cards.get().set(place.address());
            }
            Ok(Flow::Next)
        }

        ReadVector<At: Pointer>(_, pointer, dest) {
            dest.write_vector(pointer.place()?.read_vector());
            Ok(Flow::Next)
        }

        WriteVector<At: Pointer>(_, value, pointer) {
            pointer.place()?.write_vector(value.0);
            Ok(Flow::Next)
        }

        Allocate(m, ty, size, top, dest) {
            let (context, size) = (m.context(), size.get());
            let object = match context.runtime.heap.take(size) {
                Some(object) => object as u64,
                // SAFETY: that is the running frame.
                None => unsafe { take_after_refill(context, size, m.slot(0), m.slot(top.get()), m.ip()) },
            };
            if object == 0 {
                return Err(Trap::AllocationTooLarge.into());
            }
            // SAFETY: the heap has given that room to this object.
            unsafe { ptr::with_exposed_provenance_mut::<Header>(object as usize).write(ty.0) };
            dest.write(m, object);
            m.accumulate(UNTYPED, object);
            Ok(Flow::Next)
        }

        Header<To: Output>(m, reference, dest) {
            // SAFETY: the IR gives this instruction only references.
            let descriptor = unsafe { descriptor_of(reference.bits()) };
            dest.write(m, descriptor.header().bits());
            Ok(Flow::Next)
        }

        Descriptor<To: Output>(m, ty, dest) {
            dest.write(m, ty.0.bits());
            Ok(Flow::Next)
        }
    }
}

/// The address of room for an object, or 0 if the heap is full.
///
/// # Safety
/// The last three must describe the running frame, which the collector may scan.
#[cold]
#[inline(never)]
unsafe fn take_after_refill(context: &Context, size: u32, slots: *const u64, top: *mut u64, ip: *const u32) -> u64 {
    let runtime = &*context.runtime;
    let refilled = runtime.task.within(RunningFrame { context, slots, top, ip }, || runtime.refill(size));
    refilled.ok().and_then(|()| runtime.heap.take(size)).unwrap_or(0) as u64
}
