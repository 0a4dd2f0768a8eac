//! The fuel that a bulk operation costs besides its one unit as an instruction: one for each byte, page or element.
//!
//! It is taken before the work, so work that cannot be paid for is not begun. An operation that is out of bounds, and
//! growth that is refused, do no work and cost nothing more: they trap or give -1 as they would without fuel.

use patchpoint_optimizer::wasm::{Builtin, BuiltinKind};

use super::arrays::Elements;
use super::{Context, Runtime};
use crate::Trap;

/// Takes the fuel for a builtin that is about to run, and gives how much that was.
///
/// # Safety
/// The operands must have the types that the builtin's Wasm instruction takes.
pub(super) unsafe fn charge(
    context: &Context,
    Builtin { kind, first, second, .. }: Builtin,
    [a, b, c, d, e]: [u64; Builtin::MOST_OPERANDS],
) -> Result<u64, Trap> {
    use BuiltinKind::*;
    let in_memory = |memory, start, length| context.memory(memory).locate(start, length).is_ok();
    let in_table = |table, start: u64, count| start.saturating_add(count) <= context.table(table).length.get();
    // SAFETY: it is asked only for operands that are arrays.
    let in_array = |array, start, count| unsafe { Elements::of(array, start, count) }.is_ok();
    let in_data = |segment, start, length| context.data(segment, start, length).is_ok();
    let in_elements = |segment, start, count| context.elements(segment, start, count).is_ok();
    let bytes = |count: u64| count * u64::from(context.descriptor(first).element_size);
    let (length, does_work) = match kind {
        MemoryGrow => (a, context.memory(first).has_room_for(a)),
        MemoryCopy | MemoryFarCopy => (c, in_memory(first, a, c) && in_memory(second, b, c)),
        MemoryFill | MemoryFarFill => (c, in_memory(first, a, c)),
        MemoryInit => (c, in_memory(second, a, c) && in_data(first, b, c)),
        TableGrow => (b, context.table(first).has_room_for(b)),
        TableFill => (c, in_table(first, a, c)),
        TableCopy => (c, in_table(first, a, c) && in_table(second, b, c)),
        TableInit => (c, in_table(second, a, c) && in_elements(first, b, c)),
        New => (a, true),
        ArrayNewData => (b, in_data(second, a, bytes(b))),
        ArrayNewElem => (b, in_elements(second, a, b)),
        ArrayFill => (c, in_array(a, b, c)),
        ArrayCopy => (e, in_array(a, b, e) && in_array(c, d, e)),
        ArrayInitData => (d, in_array(a, b, d) && in_data(second, c, bytes(d))),
        ArrayInitElem => (d, in_array(a, b, d) && in_elements(second, c, d)),
        _ => unreachable!("{kind:?} is no bulk operation"),
    };
    let units = if does_work { length } else { 0 };
    let fuel = &context.runtime.fuel;
    fuel.set(fuel.get().wrapping_sub(units));
    if fuel.get().cast_signed() < 0 {
        context.runtime.refuel()?;
    }
    Ok(units)
}

/// Gives back what was charged for growth that the host's limiter or the system then refused.
pub(super) fn refund(runtime: &Runtime, units: u64) {
    runtime.fuel.set(runtime.fuel.get().wrapping_add(units));
}
