//! The operations that every tier leaves to the runtime.

use patchpoint_optimizer::wasm::{Builtin, BuiltinKind};

use super::instantiate::initialize_table;
use super::{Context, Handle, PAGE};
use crate::Trap;

/// What `memory.grow` and `table.grow` give when they fail.
const FAILED: u64 = u32::MAX as u64;

/// Runs a builtin. Operands that it does not have are ignored, as is the result if it has none.
pub(crate) fn run_builtin(context: Handle<Context>, builtin: Builtin, operands: [u64; 3]) -> Result<u64, Trap> {
    let Builtin { kind, first, second } = builtin;
    let [a, b, c] = operands;
    let exceptions = &context.runtime.exceptions;
    match kind {
        BuiltinKind::MemorySize => return Ok(context.memory_length.get() / PAGE),
        BuiltinKind::MemoryGrow => return Ok(context.memory.and_then(|memory| memory.grow(a)).unwrap_or(FAILED)),
        BuiltinKind::MemoryCopy => context.copy_memory(a as u32, b as u32, c as u32)?,
        BuiltinKind::MemoryFill => context.fill_memory(a as u32, b as u8, c as u32)?,
        BuiltinKind::MemoryInit => {
            let module = &context.code.module;
            let is_dropped = context.dropped_data[first as usize].get();
            let bytes = if is_dropped { &[] } else { module.bytes(&module.data[first as usize].contents) };
            let bytes = bytes.get(b as usize..).and_then(|rest| rest.get(..c as usize));
            context.write_memory(a as u32, bytes.ok_or(Trap::MemoryOutOfBounds)?)?;
        }
        BuiltinKind::DataDrop => context.dropped_data[first as usize].set(true),
        BuiltinKind::TableGet => return context.table(first).get(a),
        BuiltinKind::TableSet => context.table(first).write(a, 1, |_| b)?,
        BuiltinKind::TableSize => return Ok(context.table(first).length.get()),
        BuiltinKind::TableGrow => return Ok(context.table(first).grow(b, a).unwrap_or(FAILED)),
        BuiltinKind::TableFill => context.table(first).write(a, c, |_| b)?,
        BuiltinKind::TableCopy => context.table(first).copy(a, &context.table(second), b, c)?,
        BuiltinKind::TableInit => initialize_table(context, second, first, operands)?,
        BuiltinKind::ElemDrop => context.dropped_elements[first as usize].set(true),
        BuiltinKind::RefFunc => return Ok(context.function_reference(first).bits()),
        BuiltinKind::ExceptionNew => {
            return Ok(exceptions.create(context.tags[first as usize], context.code.module.info.payload(first).len()));
        }
        BuiltinKind::ExceptionSet | BuiltinKind::ExceptionSetRef | BuiltinKind::ExceptionSetHalf => {
            exceptions.with_payload(a, |payload| payload[first as usize] = b);
        }
        BuiltinKind::ExceptionCaught => return Ok(context.runtime.catch()),
        BuiltinKind::ExceptionIs => return Ok(exceptions.has_tag(a, context.tags[first as usize]).into()),
        BuiltinKind::ExceptionGet | BuiltinKind::ExceptionGetRef | BuiltinKind::ExceptionGetHalf => {
            return Ok(exceptions.with_payload(a, |payload| payload[first as usize]));
        }
        BuiltinKind::ExceptionKeep => exceptions.keep(a),
        BuiltinKind::ExceptionRelease => exceptions.release(a),
    }
    Ok(0)
}
