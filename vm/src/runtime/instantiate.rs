//! Makes an instance of a module, short of running its start function.

use std::sync::Arc;

use super::constants::evaluate;
use super::context::Parts;
use super::table::Pending;
use super::{Context, Export, Handle, Runtime, TagData};
use crate::code::{Code, TieringHook};
use crate::error::{Printable, bail};
use crate::module::{Decoded, Elements, Expression, Item, Mode, Term};
use crate::sys::MemoryImage;
use crate::{Result, Trap};

/// `code` gives the module's code and its hook, for an instance whose first memory is guarded, or is not.
///
/// # Safety
/// `runtime` must own the imports, and never move. The code must be the module's.
pub(crate) unsafe fn instantiate<'s>(
    runtime: &'s Runtime,
    module: &Decoded,
    code: impl FnOnce(bool) -> (Arc<Code>, Arc<dyn TieringHook>),
    imports: &[Export<'s>],
) -> Result<&'s Context> {
    check_imports(module, imports)?;
    runtime.limiter.count_instance(Context::most_bytes(module))?;
    let mut parts = Parts::default();
    for import in imports {
        match *import {
            Export::Memory(memory) => parts.memories.push(memory),
            Export::Tag(tag) => parts.tags.push(tag),
            Export::Table(table) => parts.tables.push(table),
            Export::Function(function) => parts.functions.push(function),
            Export::Global(global) => parts.globals.push(global),
        }
    }
    for ty in &module.memories[parts.memories.len()..] {
        let image = (parts.memories.is_empty() && !ty.is_shared()).then(|| image(module)).flatten();
        parts.memories.push(runtime.new_memory(ty, image)?);
    }
    for index in parts.tags.len()..module.info.tags.len() {
        parts.tags.push(runtime.objects.keep(TagData::new(module.tag_type(index as u32))));
    }
    for ty in &module.tables[parts.tables.len()..] {
        parts.tables.push(runtime.new_table(ty, 0)?);
    }

    let code = code(parts.memories.first().is_none_or(|memory| memory.is_guarded()));
    // SAFETY: the imports have the types that the module declares, and the rest were made from those.
    let context = unsafe { Context::allocate(runtime, code, parts) };
    let filled =
        runtime.heap.paused(|| set_first_values(context, module).and_then(|()| apply_segments(context, module)));
    filled.map_err(|trap| runtime.take_error(runtime.fail(trap)).0)?;
    module.source.release_pages();
    Ok(context)
}

fn check_imports(module: &Decoded, imports: &[Export]) -> Result<()> {
    if imports.len() != module.imports.len() {
        bail!("the module has {} imports, but {} were given", module.imports.len(), imports.len());
    }
    for (import, given) in module.imports.iter().zip(imports) {
        let (wanted, given) = (module.type_of(import.item), given.ty());
        if !given.matches(&wanted) {
            let (from, name, offset) = (Printable(&import.module), Printable(&import.name), import.offset);
            bail!(
                "incompatible import type for {from}.{name}: expected {wanted}, found {given} (at offset {offset:#x})"
            );
        }
    }
    Ok(())
}

fn set_first_values(context: &Context, module: &Decoded) -> Result<(), Trap> {
    let first_own = (module.globals.len() - module.global_values.len()) as u32;
    for (index, value) in (first_own..).zip(&module.global_values) {
        context.global_words(index).set(evaluate(context, value)?);
    }
    for (index, value) in &module.table_values {
        let (table, value) = (context.table(*index), evaluate(context, value)? as u64);
        table.write(0, table.length.get(), |_| value)?;
    }
    for (index, segment) in (0..).zip(&module.elements) {
        if let Elements::Expressions(expressions) = &segment.contents {
            let values = expressions.iter().map(|expression| Ok(evaluate(context, expression)? as u64));
            context.segments.set_values(index, values.collect::<Result<_, Trap>>()?);
        }
    }
    Ok(())
}

/// What was written before a segment traps stays written.
fn apply_segments(context: &Context, module: &Decoded) -> Result<(), Trap> {
    for (index, segment) in (0..).zip(&module.elements) {
        if let Mode::Active(table, offset) = &segment.mode {
            let (offset, count) = (evaluate(context, offset)? as u64, segment.contents.len() as u64);
            if index > 0 || !defer_first_segment(context, *table, offset)? {
                context.table(*table).write(offset, count, context.elements(index, 0, count)?)?;
            }
        }
        if !matches!(segment.mode, Mode::Passive) {
            context.segments.drop_elements(index);
        }
    }
    let is_filled = module.image.get().is_some_and(Option::is_some) && context.memory(0).has_image();
    for (index, segment) in (0..).zip(&module.data) {
        if let Mode::Active(memory, offset) = &segment.mode {
            if !is_filled {
                context.memory(*memory).write(evaluate(context, offset)? as u64, module.bytes(&segment.contents))?;
            }
            context.segments.drop_data(index);
        }
    }
    Ok(())
}

/// Leaves the first segment for its table to apply, if it is a list of functions for a table that is still all null.
fn defer_first_segment(context: &Context, table: u32, start: u64) -> Result<bool, Trap> {
    let (module, mut lazy) = (&context.code.module, context.runtime.lazy_tables.borrow_mut());
    let is_imported = module.imports.iter().any(|import| matches!(import.item, Item::Table(index) if index == table));
    let is_new = !is_imported && module.table_values.is_empty();
    let (Elements::Functions(functions), Some(lazy), true) = (&module.elements[0].contents, &mut *lazy, is_new) else {
        return Ok(false);
    };
    // SAFETY: one store owns the table, the instance and the list, and the instance keeps its module.
    unsafe {
        context.table(table).defer(Pending {
            context: Handle::to(context),
            functions: Handle::to(functions),
            start,
        })?;
        lazy.push(Handle::to(context.table(table)));
    }
    Ok(true)
}

/// The image of a module's data, if all of that goes to known places in its first memory, which is its own. Making one
/// costs more than copying the data once, so the first instance goes without.
///
/// The memory then has its data before the element segments are applied. If one of those traps, only an imported table could have a
/// function that would see that.
fn image(module: &Decoded) -> Option<&Arc<MemoryImage>> {
    if !module.has_had_instance.swap(true, std::sync::atomic::Ordering::Relaxed) {
        return None;
    }
    let make = || {
        let size = module.memories.first().map(|ty| ty.minimum() * ty.page_size())?;
        let active = module.data.iter().filter(|segment| !matches!(segment.mode, Mode::Passive));
        let placed = active.map(|segment| match (&segment.mode, module.bytes(&segment.contents)) {
            (&Mode::Active(0, Expression::Term(Term::Constant(address))), bytes) => {
                (address.checked_add(bytes.len() as u64)? <= size).then_some((address as usize, bytes))
            }
            _ => None,
        });
        let imports_table = module.imports.iter().any(|import| matches!(import.item, Item::Table(_)));
        let placed = placed.collect::<Option<Vec<_>>>().filter(|_| !imports_table)?;
        MemoryImage::new(&placed, size.try_into().ok()?).map(Arc::new)
    };
    module.image.get_or_init(make).as_ref()
}
