//! Leaving bytecode at a patchpoint: its values go to their tier-0 slots, and the cells that it removed are made again.

use patchpoint_optimizer::bytecode::{Cells, Location};
use patchpoint_optimizer::layout::WORD;
use patchpoint_optimizer::wasm::{Field, Storage};

use super::machine::Machine;
use crate::Trap;

/// Makes the frame as tier 0 has it. If the heap is full, the frame stays as it was.
pub(super) fn restore_state(m: &mut Machine, state: &[(u32, Location)], cells: &Cells) -> Result<(), Trap> {
    let value = |location: Location| match location {
        Location::Slot(slot) => m.get(slot * WORD),
        Location::Constant(bits) => bits,
    };
    let mut values: Vec<_> = state.iter().map(|&(slot, location)| (slot, value(location))).collect();
    let mut fields = cells.fields.iter().map(|&location| u128::from(value(location)));
    let mut next_field = || fields.next().expect("each field has a location");
    let context = m.context();
    let field = |ty: u32, offset: u32| -> Field { context.code.module.info.shape(ty).part_at(offset) };

    // Until they are in the frame, the collector would not find the new cells.
    let objects: Result<Vec<_>, Trap> = context.runtime.heap.paused(|| {
        cells.removed.iter().map(|cell| context.runtime.allocate(context.descriptor(cell.ty), cell.length)).collect()
    });
    let objects = objects?;
    for (cell, object) in cells.removed.iter().zip(&objects) {
        for field in cell.fields.iter().map(|&offset| field(cell.ty, offset)) {
            let bits = next_field() | if field.storage == Storage::V128 { next_field() << 64 } else { 0 };
            // SAFETY: the object has this field, and the value was written to it before the cell was removed.
            unsafe { object.set(field, bits) };
        }
        for &[holder, offset] in &cell.holders {
            let holder = holder as usize;
            // SAFETY: as above; this field held the reference to this cell.
            unsafe { objects[holder].set(field(cells.removed[holder].ty, offset), object.bits().into()) };
        }
        values.extend(cell.slots.iter().map(|&slot| (slot, object.bits())));
    }
    values.into_iter().for_each(|(slot, bits)| m.set(slot * WORD, bits));
    Ok(())
}
