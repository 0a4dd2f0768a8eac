//! Leaving bytecode at a patchpoint: its values go to their tier-0 slots, and the boxes that it removed are made again.

use patchpoint_optimizer::bytecode::{Boxes, Location};
use patchpoint_optimizer::layout::WORD;
use patchpoint_optimizer::wasm::{Field, Storage};

use super::machine::Machine;
use crate::Trap;

/// Makes the frame as tier 0 has it. If the heap is full, the frame stays as it was.
///
/// # Safety
/// The machine must have stopped in bytecode, at the patchpoint that has this state. Its frame must have room for the
/// tier-0 slots that the state names.
pub(super) unsafe fn restore_state(m: &mut Machine, state: &[(u32, Location)], boxes: &Boxes) -> Result<(), Trap> {
    let value = |location: Location| match location {
        // SAFETY: the state names slots of this frame.
        Location::Slot(slot) => unsafe { m.get(slot * WORD) },
        Location::Constant(bits) => bits,
    };
    let mut values: Vec<_> = state.iter().map(|&(slot, location)| (slot, value(location))).collect();
    let mut fields = boxes.fields.iter().map(|&location| u128::from(value(location)));
    let mut next_field = || fields.next().expect("each field has a location");
    let context = m.context();
    let field = |ty: u32, offset: u32| -> Field { context.code.module.info.shape(ty).part_at(offset) };

    // Until they are in the frame, the collector would not find the new boxes.
    let objects: Result<Vec<_>, Trap> = context.runtime.heap.paused(|| {
        boxes
            .removed
            .iter()
            .map(|removed| context.runtime.allocate(context.descriptor(removed.ty), removed.length))
            .collect()
    });
    let objects = objects?;
    for (removed, object) in boxes.removed.iter().zip(&objects) {
        for field in removed.fields.iter().map(|&offset| field(removed.ty, offset)) {
            let bits = next_field() | if field.storage == Storage::V128 { next_field() << 64 } else { 0 };
            // SAFETY: the object has this field, and the value was written to it before the box was removed.
            unsafe { object.set(field, bits) };
        }
        for &[holder, offset] in &removed.holders {
            let holder = holder as usize;
            // SAFETY: as above; this field held the reference to this box.
            unsafe { objects[holder].set(field(boxes.removed[holder].ty, offset), object.bits().into()) };
        }
        values.extend(removed.slots.iter().map(|&slot| (slot, object.bits())));
    }
    // SAFETY: there is room for these slots, and each value is that of its local or operand.
    values.into_iter().for_each(|(slot, bits)| unsafe { m.set(slot * WORD, bits) });
    Ok(())
}
