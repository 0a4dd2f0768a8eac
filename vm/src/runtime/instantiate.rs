//! Makes an instance of a module, short of running its start function.

use std::sync::Arc;

use patchpoint_optimizer::layout::CELL;

use super::{Context, Export, Handle, LinearMemory, Runtime, TableData, TagData};
use crate::decode::{Decoded, Elements, Expression, Item, Mode, Term};
use crate::error::{Printable, bail};
use crate::tiering::Code;
use crate::{Result, Trap};

/// `code` gives the module's code for an instance whose memory is guarded, or is not.
pub(crate) fn instantiate(
    runtime: Handle<Runtime>,
    module: &Decoded,
    code: impl FnOnce(bool) -> Arc<Code>,
    imports: &[Export],
) -> Result<Handle<Context>> {
    check_imports(module, imports)?;
    let (mut memory, mut tags, mut tables) = (None, Vec::new(), Vec::new());
    for import in imports {
        match *import {
            Export::Memory(imported) => memory = Some(imported),
            Export::Tag(tag) => tags.push(tag),
            Export::Table(table) => tables.push(table),
            Export::Function(_) | Export::Global(_) => {}
        }
    }
    if let (None, Some(ty)) = (memory, module.memories.first()) {
        memory = Some(runtime.objects.keep(LinearMemory::new(ty, runtime.engine.config())?));
    }
    for index in tags.len()..module.info.tags.len() {
        tags.push(runtime.objects.keep(TagData(module.tag_type(index as u32))));
    }
    for ty in &module.tables[tables.len()..] {
        tables.push(runtime.objects.keep(TableData::new(ty, 0)?));
    }

    let code = code(memory.is_none_or(|memory| memory.is_guarded()));
    let context = Context::allocate(runtime, code, memory, tags.into());
    if let Some(memory) = memory {
        memory.add_user(context);
    }
    let offsets = context.offsets;
    for (index, table) in (0..).zip(tables) {
        context.cell(offsets.tables + CELL * index).set(table.bits());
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
    let own_globals = (0..).zip(&module.info.globals).filter(|(_, global)| !global.imported);
    for ((index, _), value) in own_globals.zip(&module.global_values) {
        context.own_global(index).set(evaluate(context, value));
    }
    apply_segments(context, module)?;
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

/// What was written before a segment traps stays written.
fn apply_segments(context: Handle<Context>, module: &Decoded) -> Result<(), Trap> {
    for (index, segment) in (0..).zip(&module.elements) {
        if let Mode::Active(table, offset) = &segment.mode {
            initialize_table(context, *table, index, [evaluate(context, offset), 0, segment.contents.len() as u64])?;
        }
        context.dropped_elements[index as usize].set(!matches!(segment.mode, Mode::Passive));
    }
    for (segment, dropped) in module.data.iter().zip(&context.dropped_data) {
        if let Mode::Active(_, offset) = &segment.mode {
            context.write_memory(evaluate(context, offset) as u32, module.bytes(&segment.contents))?;
            dropped.set(true);
        }
    }
    Ok(())
}

/// `table.init`. A segment's expressions read only immutable globals, so it does not matter when they are evaluated.
pub(super) fn initialize_table(
    context: Handle<Context>,
    table: u32,
    segment: u32,
    [to, from, count]: [u64; 3],
) -> Result<(), Trap> {
    let elements = &context.code.module.elements[segment as usize].contents;
    let length = if context.dropped_elements[segment as usize].get() { 0 } else { elements.len() };
    if from + count > length as u64 {
        return Err(Trap::TableOutOfBounds);
    }
    context.table(table).write(to, count, |position| match elements {
        Elements::Functions(functions) => context.function_reference(functions[from as usize + position]).bits(),
        Elements::Expressions(expressions) => evaluate(context, &expressions[from as usize + position]),
    })
}

fn evaluate(context: Handle<Context>, expression: &Expression) -> u64 {
    let value = |term: Term, stack: &mut Vec<u64>| match term {
        Term::Constant(bits) => bits,
        Term::Global(index) => context.global(index).get(),
        Term::Function(index) => context.function_reference(index).bits(),
        Term::Binary(op) => {
            let (right, left) = stack.pop().zip(stack.pop()).expect("validation found the operands");
            op.evaluate(left, right).expect("validation allows only operations that cannot trap")
        }
    };
    let mut stack = Vec::new();
    match expression {
        Expression::Term(term) => value(*term, &mut stack),
        Expression::Postfix(terms) => {
            for &term in terms {
                let result = value(term, &mut stack);
                stack.push(result);
            }
            stack[0]
        }
    }
}
