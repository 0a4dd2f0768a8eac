//! Validates each section and keeps what it says.

use std::ops::Range;

use hashbrown::HashMap;
use patchpoint_optimizer::wasm::{BuiltinKind, Classify, GlobalInfo, Instruction, MemoryInfo, VectorInstruction};
use wasmparser::{
    BinaryReader, Chunk, CodeSectionReader, DataKind, ElementItems, ElementKind, ExternalKind, Parser, Payload, Result,
    TableInit, TypeRef, Validator,
};

use super::features::{Refusal, check_repeated_names};
use super::types::{reference_type, value_type};
use super::{Decoded, Elements, Expression, FEATURES, Import, Item, Mode, Segment, Term, plain_data};
use crate::types::Limits;
use crate::{Engine, FuncType, GlobalType, MemoryType, Mutability, TableType, ValType};

/// The most bytes that the validator allows a body.
const LARGEST_BODY: usize = 7_654_321;

pub(super) fn read(engine: &Engine, bytes: &[u8], module: &mut Decoded) -> Result<(), Refusal> {
    let mut validator = Validator::new_with_features(FEATURES);
    let mut parser = Parser::new(0);
    parser.set_features(FEATURES);
    let mut position = 0;
    loop {
        let (consumed, payload) = next(&mut parser, &bytes[position..])?;
        position += consumed;
        check_repeated_names(&payload)?;
        if let Payload::DataSection(section) = &payload
            && let Some(segments) = plain_data::read(section, bytes, module)
        {
            module.data = segments;
            continue;
        }
        validator.payload(&payload)?;
        match payload {
            Payload::End(_) => break,
            Payload::CodeSectionStart { unchecked_range: range, size, .. } => {
                let mut rest = BinaryReader::new(&bytes[range.start as usize..], range.start);
                let section = rest.read_bytes((range.end - range.start) as usize)?;
                locate_bodies(
                    CodeSectionReader::new(BinaryReader::new(section, range.start))?,
                    &mut validator,
                    module,
                )?;
                module.code_section = narrow(range);
                parser.skip_section();
                position += size as usize;
            }
            section => keep(section, module)?,
        }
    }
    module.info.counts_fuel = engine.config().consume_fuel;
    // The same checks let one thread end the others.
    module.info.has_deadline = engine.config().epoch_interruption || module.info.has_shared_memory();
    module.info.has_canonical_nans = engine.config().canonical_nans;
    Ok(())
}

/// The next part of a module, and how many bytes it takes.
fn next<'b>(parser: &mut Parser, rest: &'b [u8]) -> Result<(usize, Payload<'b>)> {
    match parser.parse(rest, true)? {
        Chunk::Parsed { consumed, payload } => Ok((consumed, payload)),
        Chunk::NeedMoreData(_) => unreachable!("the parser was told that no more follows"),
    }
}

/// Appends an entry, and gives its index.
fn add<T>(list: &mut Vec<T>, entry: T) -> u32 {
    list.push(entry);
    list.len() as u32 - 1
}

fn locate_bodies(section: CodeSectionReader, validator: &mut Validator, module: &mut Decoded) -> Result<()> {
    // An image lists them, which saves touching every page of the section.
    let are_located = !module.bodies.is_empty();
    module.bodies.reserve_exact(if are_located { 0 } else { module.info.functions.len() });
    for body in section.into_iter().take(if are_located { 1 } else { usize::MAX }) {
        let body = body?;
        module.bodies.extend((!are_located).then(|| narrow(body.range())));
        // The validator sees the first body, to hand over what bodies are validated against, and any that it will refuse.
        if module.resources.is_none() || body.as_bytes().len() > LARGEST_BODY {
            module.resources = Some(validator.code_section_entry(&body)?.resources);
        }
    }
    Ok(())
}

fn keep(section: Payload, module: &mut Decoded) -> Result<()> {
    match section {
        Payload::TypeSection(types) => {
            let mut firsts = HashMap::new();
            for group in types {
                for ty in super::types::define(&group?, &module.types) {
                    let as_function = FuncType::of(&ty);
                    module.info.signatures.push(as_function.as_ref().map(FuncType::signature).unwrap_or_default());
                    module.info.add_shape(ty.shape());
                    module.info.canonical.push(*firsts.entry(ty.clone()).or_insert(module.types.len() as u32));
                    module.descriptors.push(ty.descriptor().header());
                    module.function_types.push(as_function);
                    module.types.push(ty);
                }
            }
        }
        Payload::ImportSection(imports) => {
            for import in imports.into_imports_with_offsets() {
                let (offset, import) = import?;
                let item = declare(import.ty, true, module);
                module.imports.push(Import { module: import.module.into(), name: import.name.into(), item, offset });
            }
            module.info.imported_functions = module.info.functions.len() as u32;
        }
        Payload::FunctionSection(types) => {
            module.info.functions.reserve_exact(types.count() as usize);
            for ty in types {
                module.info.functions.push(ty?);
            }
        }
        Payload::TableSection(tables) => {
            for table in tables {
                let table = table?;
                if let TableInit::Expr(value) = &table.init {
                    module.table_values.push((module.tables.len() as u32, expression(value)?));
                }
                declare(TypeRef::Table(table.ty), false, module);
            }
        }
        Payload::MemorySection(memories) => {
            for memory in memories {
                declare(TypeRef::Memory(memory?), false, module);
            }
        }
        Payload::TagSection(tags) => {
            for tag in tags {
                declare(TypeRef::Tag(tag?), false, module);
            }
        }
        Payload::GlobalSection(globals) => {
            for global in globals {
                let global = global?;
                let (first, value) = (module.info.globals.len(), expression(&global.init_expr)?);
                declare(TypeRef::Global(global.ty), false, module);
                let known = match value {
                    _ if global.ty.mutable => [None; 2],
                    Expression::Term(Term::Constant(bits)) => [Some(bits), None],
                    Expression::Term(Term::Vector(halves)) => halves.map(Some),
                    _ => [None; 2],
                };
                module.info.globals[first..].iter_mut().zip(known).for_each(|(word, bits)| word.constant = bits);
                let object = value.object().filter(|_| !global.ty.mutable);
                module.info.object_globals.extend(object.map(|length| (first as u32, length)));
                module.global_values.push(value);
            }
        }
        Payload::ExportSection(exports) => {
            for export in exports {
                let export = export?;
                let item = match export.kind {
                    ExternalKind::Func | ExternalKind::FuncExact => Item::Function,
                    ExternalKind::Table => Item::Table,
                    ExternalKind::Memory => Item::Memory,
                    ExternalKind::Global => Item::Global,
                    ExternalKind::Tag => Item::Tag,
                };
                module.exports.push((export.name.into(), item(export.index)));
            }
        }
        Payload::StartSection { func, .. } => module.start = Some(func),
        Payload::ElementSection(segments) => {
            for segment in segments {
                module.elements.push(element_segment(segment?)?);
            }
        }
        Payload::DataSection(segments) => {
            module.data.reserve_exact(segments.count() as usize);
            for segment in segments {
                module.data.push(data_segment(segment?)?);
            }
        }
        Payload::CustomSection(section) => {
            let contents = section.data_offset() as u32..section.range().end as u32;
            match section.name() {
                "name" => module.name_section = Some(contents),
                name if name.starts_with(".debug_") => module.debug_sections.push((name.into(), contents)),
                _ => {}
            }
        }
        _ => {}
    }
    Ok(())
}

/// Gives a function, table, memory, global or tag the next index of its kind.
fn declare(ty: TypeRef, imported: bool, module: &mut Decoded) -> Item {
    match ty {
        TypeRef::Func(ty) | TypeRef::FuncExact(ty) => Item::Function(add(&mut module.info.functions, ty)),
        TypeRef::Tag(ty) => Item::Tag(add(&mut module.info.tags, ty.func_type_idx)),
        TypeRef::Table(ty) => {
            let limits = Limits { minimum: ty.initial, maximum: ty.maximum, is_64: ty.table64 };
            let element = reference_type(ty.element_type, &module.types);
            module.info.wide_tables.push(ty.table64);
            Item::Table(add(&mut module.tables, TableType { element, limits }))
        }
        TypeRef::Memory(ty) => {
            let ty = MemoryType::of(&ty);
            let least_bytes = ty.minimum().saturating_mul(ty.page_size());
            module.info.memories.push(MemoryInfo {
                is_64: ty.is_64(),
                has_byte_pages: ty.page_size() == 1,
                is_shared: ty.is_shared(),
                least_bytes,
            });
            Item::Memory(add(&mut module.memories, ty))
        }
        TypeRef::Global(ty) => {
            let content = value_type(ty.content_type, &module.types);
            let word = |&word| GlobalInfo { ty: word, mutable: ty.mutable, imported, constant: None };
            module.info.globals.extend(content.held_as().words().iter().map(word));
            module.info.vector_globals.extend((content == ValType::V128).then_some(module.globals.len() as u32));
            let mutability = if ty.mutable { Mutability::Var } else { Mutability::Const };
            Item::Global(add(&mut module.globals, GlobalType::new(content, mutability)))
        }
    }
}

fn data_segment(segment: wasmparser::Data) -> Result<Segment<Range<u32>>> {
    let mode = match segment.kind {
        DataKind::Passive => Mode::Passive,
        DataKind::Active { memory_index, offset_expr } => Mode::Active(memory_index, expression(&offset_expr)?),
    };
    let end = segment.range.end as u32;
    Ok(Segment { mode, contents: end - segment.data.len() as u32..end })
}

fn element_segment(segment: wasmparser::Element) -> Result<Segment<Elements>> {
    let mode = match segment.kind {
        ElementKind::Passive => Mode::Passive,
        ElementKind::Declared => Mode::Declared,
        ElementKind::Active { table_index, offset_expr } => {
            Mode::Active(table_index.unwrap_or(0), expression(&offset_expr)?)
        }
    };
    let contents = match segment.items {
        ElementItems::Functions(functions) => Elements::Functions(functions.into_iter().collect::<Result<_>>()?),
        ElementItems::Expressions(_, items) => {
            Elements::Expressions(items.into_iter().map(|item| expression(&item?)).collect::<Result<_>>()?)
        }
    };
    Ok(Segment { mode, contents })
}

fn expression(source: &wasmparser::ConstExpr) -> Result<Expression> {
    let mut reader = source.get_binary_reader();
    let mut terms = Vec::new();
    loop {
        let term = match reader.visit_operator(&mut Classify)? {
            Instruction::Nop => continue,
            Instruction::Constant(_, bits) => Term::Constant(bits),
            Instruction::Vector(VectorInstruction::Constant(halves)) => Term::Vector(halves),
            Instruction::GlobalGet(global) => Term::Global(global),
            Instruction::Reference(instruction) => Term::Reference(instruction),
            Instruction::Builtin(builtin) if builtin.kind == BuiltinKind::RefFunc => Term::Function(builtin.first),
            Instruction::Binary(op) => Term::Binary(op),
            _ => return Ok(Expression::Postfix(terms.into())),
        };
        if terms.is_empty() && reader.is_end_then_eof() {
            return Ok(Expression::Term(term));
        }
        terms.push(term);
    }
}

/// No module is larger than 4 GiB.
fn narrow(range: Range<u64>) -> Range<u32> {
    range.start as u32..range.end as u32
}
