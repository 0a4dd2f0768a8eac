//! Reads a module: everything but its function bodies, which are only located.

mod checksums;
mod features;
pub(crate) mod names;
mod plain_data;
mod sections;
mod source;
#[cfg(feature = "symbols")]
pub(crate) mod symbols;
mod types;
mod validation;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use hashbrown::HashMap;
use patchpoint_optimizer::wasm::{BinaryOp, ModuleInfo, ReferenceInstruction};
use wasmparser::{
    BinaryReader, FuncToValidate, FuncValidator, FuncValidatorAllocations, FunctionBody, ValidatorResources,
    WasmFeatures,
};

pub(crate) use crate::config::FEATURES;
pub(crate) use checksums::{Checksum, PIECE, check_pieces, checksums_of, damaged, pieces_of};
pub(crate) use features::{MOST_OPERANDS, OPERAND_LIMIT, check_not_an_image, past_limit};
pub(crate) use source::{COMPONENT_IMAGE_MAGIC, IMAGE_MAGIC, Source, into_binary, read_file};

use self::validation::validate_body;
use crate::sys::{MemoryImage, Once};
use crate::types::Header;
use crate::{
    DefinedType, Engine, Error, ExternType, FuncType, GlobalType, HeapType, MemoryType, RefType, Result, TableType,
    TagType, ValType,
};

/// A module whose sections are valid. Each list of functions, tables, memories, globals or tags has the imports first.
#[derive(Default)]
pub(crate) struct Decoded {
    pub source: Source,
    /// What the optimizer needs of the rest.
    pub info: ModuleInfo,
    /// Each type; its descriptor; and what it is as a function's type, if it is one.
    types: Vec<DefinedType>,
    pub descriptors: Vec<Header>,
    function_types: Vec<Option<FuncType>>,
    pub imports: Vec<Import>,
    pub exports: Vec<(Box<str>, Item)>,
    /// The position of each name in `exports`.
    export_positions: Once<HashMap<Box<str>, usize>>,
    pub tables: Vec<TableType>,
    pub memories: Vec<MemoryType>,
    pub globals: Vec<GlobalType>,
    /// The first value of each global that is not imported.
    pub global_values: Vec<Expression>,
    /// The tables that do not start out null, and what they are filled with.
    pub table_values: Vec<(u32, Expression)>,
    pub elements: Vec<Segment<Elements>>,
    /// The bytes of each data segment are a range of `source`.
    pub data: Vec<Segment<Range<u32>>>,
    pub has_had_instance: AtomicBool,
    pub image: Once<Option<Arc<MemoryImage>>>,
    may_hold_objects: Once<bool>,
    pub start: Option<u32>,
    /// Where in `source` each function that is not imported has its body.
    bodies: Vec<Range<u32>>,
    resources: Option<ValidatorResources>,
    /// Whether every body is known to be valid.
    is_validated: bool,
    /// Where the code section's contents are, and each DWARF section by name.
    code_section: Range<u32>,
    debug_sections: Vec<(Box<str>, Range<u32>)>,
    name_section: Option<Range<u32>>,
    names: Once<HashMap<u32, Box<str>>>,
}

pub(crate) struct Import {
    pub module: Box<str>,
    pub name: Box<str>,
    pub item: Item,
    pub offset: u64,
}

/// Something that a module imports or exports, by its index.
#[derive(Clone, Copy)]
pub(crate) enum Item {
    Function(u32),
    Table(u32),
    Memory(u32),
    Global(u32),
    Tag(u32),
}

pub(crate) struct Segment<T> {
    pub mode: Mode,
    pub contents: T,
}

pub(crate) enum Mode {
    /// Copied to this table or memory, at this offset, when an instance is made.
    Active(u32, Expression),
    Passive,
    Declared,
}

pub(crate) enum Elements {
    Functions(Box<[u32]>),
    Expressions(Box<[Expression]>),
}

/// A constant expression.
pub(crate) enum Expression {
    Term(Term),
    Postfix(Box<[Term]>),
}

#[derive(Clone, Copy)]
pub(crate) enum Term {
    Constant(u64),
    Vector([u64; 2]),
    Global(u32),
    Function(u32),
    Binary(BinaryOp),
    Reference(ReferenceInstruction),
}

impl Decoded {
    /// Reads a binary module, and validates its bodies too unless `lazily`.
    pub fn new(engine: &Engine, source: impl Into<Source>, lazily: bool) -> Result<Self> {
        let mut module = Self::default();
        module.read(engine, source.into())?;
        module.source.release_pages();
        if !lazily {
            module.validate()?;
            module.is_validated = true;
        }
        Ok(module)
    }

    /// Reads the valid module in an image, whose bodies have these [spans](Decoded::body_spans). It neither reads nor checks
    /// the bodies, the names and the DWARF, which are most of a large module.
    pub fn validated_before(engine: &Engine, source: Source, spans: Vec<(u32, u32)>) -> Result<Self> {
        let body = |end: &mut u32, (gap, size): (u32, u32)| {
            *end += gap + size;
            Some(*end - size..*end)
        };
        let mut module =
            Self { bodies: spans.into_iter().scan(0, body).collect(), is_validated: true, ..Self::default() };
        if let Err(error) = module.read(engine, source) {
            return module.source.check(0..module.source.len()).and(Err(error));
        }
        // The header of each of these parts is checked, so if one of them was misread, that shows.
        let debug_sections = module.debug_sections.iter().map(|(_, range)| range);
        let bodies = module.bodies.first().map_or(0..0, |first| first.end..module.code_section.end);
        let mut unread: Vec<_> = debug_sections.chain(&module.name_section).chain([&bodies]).collect();
        unread.sort_by_key(|range| range.start);
        let mut start = 0;
        for range in unread {
            module.source.check(start..range.start as usize)?;
            start = range.end as usize;
        }
        module.source.check(start..module.source.len())?;
        Ok(module)
    }

    fn read(&mut self, engine: &Engine, source: Source) -> Result<()> {
        let read = features::check_header(&source)
            .and_then(|()| sections::read(engine, &source, self).map_err(|refusal| refusal.explain(&source)));
        self.source = source;
        read?;
        if engine.config().features == FEATURES {
            return Ok(());
        }
        self.source.check(0..self.source.len())?;
        features::check_switches(&self.source, engine.config().features)
    }

    /// Validates every body, unless that was done before.
    pub fn validate(&self) -> Result<()> {
        if self.is_validated {
            return Ok(());
        }
        let too_deep = self.validate_bodies().map_err(|error| features::explain_module(error, &self.source))?;
        too_deep.map_or(Ok(()), |function| Err(past_limit(function, OPERAND_LIMIT)))
    }

    /// It stops at a function that has too many operands, and gives that.
    fn validate_bodies(&self) -> wasmparser::Result<Option<u32>> {
        let mut allocations = FuncValidatorAllocations::default();
        for function in self.info.imported_functions..self.info.functions.len() as u32 {
            let mut validator = self.validator(function, FEATURES, allocations);
            let (bytes, offset) = self.body(function);
            let body = FunctionBody::new(BinaryReader::new_features(bytes, offset.into(), FEATURES));
            if !validate_body(&mut validator, &body)? {
                return Ok(Some(function));
            }
            allocations = validator.into_allocations();
        }
        Ok(None)
    }

    /// The bytes of a function's body, and their offset.
    pub fn body(&self, function: u32) -> (&[u8], u32) {
        let range = &self.bodies[(function - self.info.imported_functions) as usize];
        (self.bytes(range), range.start)
    }

    /// The same, unless the module is in an image that is damaged there.
    pub fn checked_body(&self, function: u32) -> Result<(&[u8], u32)> {
        let (bytes, offset) = self.body(function);
        self.source.check(offset as usize..offset as usize + bytes.len()).map(|()| (bytes, offset))
    }

    /// For each body, how far it is from the end of the one before, and its size.
    pub fn body_spans(&self) -> Vec<(u32, u32)> {
        let span = |end: &mut u32, body: &Range<u32>| {
            Some((body.start - std::mem::replace(end, body.end), body.end - body.start))
        };
        self.bodies.iter().scan(0, span).collect()
    }

    /// All that comes before its first body. Nothing else bears on whether a body is valid, or on its code.
    pub fn outline(&self) -> &[u8] {
        self.bytes(&(0..self.code_section.start))
    }

    /// A section that only people read. If it is in an image that is damaged there, the module does without.
    fn custom_section(&self, range: &Range<u32>) -> &[u8] {
        self.source.check(range.start as usize..range.end as usize).map_or(&[], |()| self.bytes(range))
    }

    pub fn bytes(&self, range: &Range<u32>) -> &[u8] {
        &self.source[range.start as usize..range.end as usize]
    }

    pub fn validator(
        &self,
        function: u32,
        features: WasmFeatures,
        allocations: FuncValidatorAllocations,
    ) -> FuncValidator<&ValidatorResources> {
        let resources = self.resources.as_ref().expect("a module with a body has a code section");
        let ty = self.info.functions[function as usize];
        FuncToValidate { resources, index: function, ty, features }.into_validator(allocations)
    }

    /// What to tell the user of a body that did not validate.
    pub fn explain_body(&self, function: u32, error: wasmparser::Error) -> Error {
        let (bytes, offset) = self.body(function);
        features::explain(error, |features| {
            let body = FunctionBody::new(BinaryReader::new_features(bytes, offset.into(), features));
            validate_body(&mut self.validator(function, features, FuncValidatorAllocations::default()), &body).map(drop)
        })
    }

    pub fn function_type(&self, function: u32) -> &FuncType {
        self.as_function_type(self.info.functions[function as usize])
    }

    fn as_function_type(&self, ty: u32) -> &FuncType {
        self.function_types[ty as usize].as_ref().expect("validation found a function's type")
    }

    pub fn tag_type(&self, tag: u32) -> TagType {
        TagType::new(self.as_function_type(self.info.tags[tag as usize]).clone())
    }

    pub fn type_of(&self, item: Item) -> ExternType {
        match item {
            Item::Function(index) => ExternType::Func(self.function_type(index).clone()),
            Item::Table(index) => ExternType::Table(self.tables[index as usize].clone()),
            Item::Memory(index) => ExternType::Memory(self.memories[index as usize].clone()),
            Item::Global(index) => ExternType::Global(self.globals[index as usize].clone()),
            Item::Tag(index) => ExternType::Tag(self.tag_type(index)),
        }
    }

    pub fn export(&self, name: &str) -> Option<Item> {
        // A host function looks for "memory" at every call, and most modules export little else.
        if self.exports.len() <= 8 {
            return self.exports.iter().find(|(own, _)| **own == *name).map(|&(_, item)| item);
        }
        let positions = self.export_positions.get_or_init(|| {
            self.exports.iter().enumerate().map(|(position, (name, _))| (name.clone(), position)).collect()
        });
        positions.get(name).map(|&position| self.exports[position].1)
    }

    /// Whether its code can hold a struct, an array or a value of the host's, or chain exceptions. If not, telling the
    /// collector which of its slots are dead would cost time and gain nothing.
    pub fn may_hold_objects(&self) -> bool {
        let is_object = |ty: &RefType| ty.heap_type().top() != HeapType::Func;
        let holds = |ty: &ValType| matches!(ty, ValType::Ref(ty) if is_object(ty));
        let passes = |ty: &FuncType| ty.param_types().iter().chain(ty.result_types()).any(holds);
        *self.may_hold_objects.get_or_init(|| {
            self.function_types.iter().any(|ty| ty.as_ref().is_none_or(passes))
                || self.globals.iter().any(|global| holds(global.content()))
                || self.tables.iter().any(|table| is_object(table.element()))
        })
    }

    pub fn function_name(&self, function: u32) -> Option<&str> {
        self.names.get_or_init(|| names::read(self)).get(&function).map(|name| &**name)
    }
}

impl Expression {
    /// If its value is a new struct or array, the array's length if that is plain to see.
    fn object(&self) -> Option<Option<u32>> {
        use ReferenceInstruction::*;
        let terms = match self {
            Self::Term(term) => std::slice::from_ref(term),
            Self::Postfix(terms) => terms,
        };
        match *terms {
            [.., Term::Constant(length), Term::Reference(ArrayNew(_) | ArrayNewDefault(_))] => {
                Some(Some(length as u32))
            }
            [.., Term::Reference(ArrayNewFixed(_, length))] => Some(Some(length)),
            [.., Term::Reference(ArrayNew(_) | ArrayNewDefault(_) | StructNew(_) | StructNewDefault(_))] => Some(None),
            _ => None,
        }
    }
}

impl Elements {
    pub fn len(&self) -> usize {
        match self {
            Self::Functions(functions) => functions.len(),
            Self::Expressions(expressions) => expressions.len(),
        }
    }
}
