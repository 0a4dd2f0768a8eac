//! Makes an instance of a module, short of running its start function.

use std::sync::Arc;

use patchpoint_optimizer::layout::CELL;

use super::constants::evaluate;
use super::{Context, Export, Handle, LinearMemory, Runtime, TagData};
use crate::decode::{Decoded, Elements, Item, Mode};
use crate::error::{Printable, bail};
use crate::tiering::Code;
use crate::{Result, Trap};

/// `code` gives the module's code for an instance whose first memory is guarded, or is not.
pub(crate) fn instantiate(
    runtime: Handle<Runtime>,
    module: &Decoded,
    code: impl FnOnce(bool) -> Arc<Code>,
    imports: &[Export],
) -> Result<Handle<Context>> {
    check_imports(module, imports)?;
    let (mut memories, mut tags, mut tables) = (Vec::new(), Vec::new(), Vec::new());
    for import in imports {
        match *import {
            Export::Memory(memory) => memories.push(memory),
            Export::Tag(tag) => tags.push(tag),
            Export::Table(table) => tables.push(table),
            Export::Function(_) | Export::Global(_) => {}
        }
    }
    for ty in &module.memories[memories.len()..] {
        memories.push(runtime.objects.keep(LinearMemory::new(ty, runtime.engine.config())?));
    }
    for index in tags.len()..module.info.tags.len() {
        tags.push(runtime.objects.keep(TagData::new(module.tag_type(index as u32))));
    }
    for ty in &module.tables[tables.len()..] {
        tables.push(runtime.new_table(ty, 0)?);
    }

    let code = code(memories.first().is_none_or(|memory| memory.is_guarded()));
    let context = Context::allocate(runtime, code, tags.into());
    runtime.roots.add_instance(context);
    if let Some(memory) = memories.first() {
        memory.add_user(context);
    }
    let offsets = context.offsets;
    for (index, table) in (0..).zip(tables) {
        context.cell(offsets.tables + CELL * index).set(table.bits());
    }
    for (index, memory) in (0..).zip(memories) {
        context.cell(offsets.memories + CELL * index).set(memory.bits());
    }
    for (import, given) in module.imports.iter().zip(imports) {
        match (import.item, given) {
            (Item::Function(index), Export::Function(function)) => {
                context.cell(offsets.imports + CELL * index).set(function.bits());
            }
            (Item::Global(index), Export::Global(global)) => {
                for (own, given) in module.info.global_cells(index).zip(global.cells.into_iter().flatten()) {
                    context.own_global(own).set(given.bits());
                }
            }
            _ => {}
        }
    }
    if let Some(fuel) = module.info.fuel {
        context.own_global(fuel).set(runtime.map(|runtime| &runtime.fuel).bits());
    }
    if let Some([epoch, deadline]) = module.info.deadline {
        context.own_global(epoch).set(runtime.map(|runtime| runtime.engine.epoch()).bits());
        context.own_global(deadline).set(runtime.map(|runtime| &runtime.deadline).bits());
    }
    runtime.heap.paused(|| set_first_values(context, module).and_then(|()| apply_segments(context, module)))?;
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

fn set_first_values(context: Handle<Context>, module: &Decoded) -> Result<(), Trap> {
    let first_own = (module.globals.len() - module.global_values.len()) as u32;
    for (index, value) in (first_own..).zip(&module.global_values) {
        context.global_cell(index).set(evaluate(context, value)?);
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
fn apply_segments(context: Handle<Context>, module: &Decoded) -> Result<(), Trap> {
    for (index, segment) in (0..).zip(&module.elements) {
        if let Mode::Active(table, offset) = &segment.mode {
            let (offset, count) = (evaluate(context, offset)? as u64, segment.contents.len() as u64);
            context.table(*table).write(offset, count, context.elements(index, 0, count)?)?;
        }
        if !matches!(segment.mode, Mode::Passive) {
            context.segments.drop_elements(index);
        }
    }
    for (index, segment) in (0..).zip(&module.data) {
        if let Mode::Active(memory, offset) = &segment.mode {
            context.memory(*memory).write(evaluate(context, offset)? as u64, module.bytes(&segment.contents))?;
            context.segments.drop_data(index);
        }
    }
    Ok(())
}
