//! The operations that code leaves to the runtime.

use patchpoint_optimizer::wasm::{Access, AtomicOp, Builtin, BuiltinKind, Cast};

use super::arrays::{Elements, copy_elements};
use super::heap::{descriptor_of, passes_cast};
use super::{Context, address_of, fuel};
use crate::Trap;

/// Runs a builtin. Operands that it does not have are ignored, as is the result if it has none.
///
/// # Safety
/// The operands must have the types that the builtin's Wasm instruction takes.
pub(crate) unsafe fn run_builtin(
    context: &Context,
    builtin: Builtin,
    operands: [u64; Builtin::MOST_OPERANDS],
) -> Result<u64, Trap> {
    use BuiltinKind::*;
    let Builtin { kind, first, second, is_metered } = builtin;
    let [a, b, c, d, e] = operands;
    let runtime = &*context.runtime;
    // SAFETY: the caller's.
    let paid = if is_metered { unsafe { fuel::charge(context, builtin, operands)? } } else { 0 };
    let failed = |is_64: bool| {
        fuel::refund(runtime, paid);
        if is_64 { u64::MAX } else { u32::MAX.into() }
    };
    // SAFETY: it is asked only for operands that are arrays.
    let elements = |array, start, count| unsafe { Elements::of(array, start, count) };
    match kind {
        MemorySize | SharedMemorySize => return Ok(context.memory(first).pages()),
        SharedAtomic => {
            return context.run_atomic(AtomicOp::ALL[second as usize], Access { memory: first, offset: b }, [a, c, d]);
        }
        MemoryGrow if a == 0 => return Ok(context.memory(first).pages()),
        MemoryGrow => {
            let memory = context.memory(first);
            return Ok(runtime
                .limited(|| runtime.grow_memory(memory, a))?
                .unwrap_or_else(|| failed(memory.ty().is_64())));
        }
        MemoryCopy | MemoryFarCopy => context.memory(first).copy(a, context.memory(second), b, c)?,
        MemoryFill | MemoryFarFill => context.memory(first).fill(a, b as u8, c)?,
        MemoryInit => context.memory(second).write(a, context.data(first, b, c)?)?,
        DataDrop => context.segments.drop_data(first),
        TableGet => return context.table(first).get(a),
        TableSet => context.table(first).write(a, 1, |_| b)?,
        TableSize => return Ok(context.table(first).length.get()),
        TableGrow => {
            let table = context.table(first);
            return Ok(runtime
                .limited(|| runtime.grow_table(table, b, a))?
                .unwrap_or_else(|| failed(table.ty().is_64())));
        }
        TableFill => context.table(first).fill(a, c, b)?,
        TableCopy => context.table(first).copy(a, context.table(second), b, c)?,
        TableInit => context.table(second).write(a, c, context.elements(first, b, c)?)?,
        ElemDrop => context.segments.drop_elements(first),
        RefFunc => return Ok(address_of(context.function_reference(first))),
        RefTest => {
            let Cast { kind, ty, is_nullable } = Cast::of_builtin(builtin);
            // SAFETY: the operand is a reference.
            let passes = if a == 0 { is_nullable } else { unsafe { passes_cast(a, kind, || context.descriptor(ty)) } };
            return Ok(passes.into());
        }
        New => return Ok(runtime.allocate(context.descriptor(first), a as u32)?.bits()),
        ArrayNewData => {
            // A range outside the segment is a trap of its own, however large the array would be.
            context.data(second, a, b * u64::from(context.descriptor(first).element_size))?;
            let array = runtime.allocate(context.descriptor(first), b as u32)?;
            return Elements::all(array).read_data(context, second, a).map(|()| array.bits());
        }
        ArrayNewElem => {
            context.elements(second, a, b).map(drop)?;
            let array = runtime.allocate(context.descriptor(first), b as u32)?;
            return Elements::all(array).read_elements(context, second, a).map(|()| array.bits());
        }
        ArrayFill => elements(a, b, c)?.noted(context).fill(u128::from(e) << 64 | u128::from(d)),
        // SAFETY: the caller's.
        ArrayCopy => unsafe { copy_elements(context, operands)? },
        ArrayInitData => elements(a, b, d)?.read_data(context, second, c)?,
        ArrayInitElem => elements(a, b, d)?.noted(context).read_elements(context, second, c)?,
        ExceptionNew => return Ok(runtime.allocate(&context.tag(first).descriptor, 0)?.bits()),
        ExceptionCaught => return Ok(runtime.catch()),
        ExceptionIs => {
            // SAFETY: the operand is a reference.
            return Ok(std::ptr::eq(unsafe { descriptor_of(a) }, &context.tag(first).descriptor).into());
        }
    }
    Ok(0)
}
