//! A module for the optimizer to work on, with no virtual machine behind it.

use std::ops::Range;

use patchpoint_optimizer::wasm::{GlobalInfo, Instruction, ModuleInfo, Reader, Shape, Signature, Storage, Type};
use patchpoint_optimizer::{Body, Budget, EnteredAt, Job, PassOptions, Profile, Program, Target};
use wasmparser::{
    CompositeInnerType, FieldType, GlobalType, Parser, Payload, StorageType, TypeRef, Validator, WasmFeatures,
};

/// A validated module in which every function was called equally often.
pub struct Module {
    pub info: ModuleInfo,
    pub calls: u32,
    /// The counts of each `if`, `br_if`, `select` and `br_table` of the last function in turn, if they were counted.
    pub outcomes: Vec<Vec<u32>>,
    bytes: Vec<u8>,
    bodies: Vec<Range<usize>>,
}

impl Module {
    pub fn from_text(text: &str) -> Self {
        let encode = || wast::parser::parse::<wast::Wat>(&wast::parser::ParseBuffer::new(text)?)?.encode();
        Self::from_binary(encode().unwrap_or_else(|error| panic!("{error}\n{text}")))
    }

    pub fn from_binary(bytes: Vec<u8>) -> Self {
        Validator::new_with_features(WasmFeatures::all()).validate_all(&bytes).expect("the module is valid");
        let (mut info, mut bodies) = (ModuleInfo::default(), Vec::new());
        for payload in Parser::new(0).parse_all(&bytes) {
            read_section(payload.unwrap(), &mut info, &mut bodies).unwrap();
        }
        Self { info, calls: 1000, outcomes: Vec::new(), bytes, bodies }
    }

    /// The functions that have bodies.
    pub fn functions(&self) -> Range<u32> {
        self.info.imported_functions..self.info.functions.len() as u32
    }

    /// The offset of each `loop` in a function.
    pub fn loops(&self, function: u32) -> Vec<u32> {
        self.offsets(function, |next| matches!(next, Instruction::Loop(_)))
    }

    fn offsets(&self, function: u32, is_wanted: impl Fn(&Instruction) -> bool) -> Vec<u32> {
        let mut reader = Reader::new(self.body(function).unwrap(), &mut Vec::new()).unwrap();
        let instructions = std::iter::from_fn(|| reader.read().unwrap());
        instructions.filter_map(|(offset, next)| is_wanted(&next).then_some(offset)).collect()
    }

    pub fn job<'j>(&'j self, function: u32, entry: EnteredAt, target: Target, options: &'j PassOptions) -> Job<'j> {
        let budget = Budget::for_body(self.body(function).map_or(0, |body| body.bytes.len()));
        Job { program: self, function, entry, target, options, budget, observer: None }
    }
}

impl Program for Module {
    fn module(&self) -> &ModuleInfo {
        &self.info
    }

    fn body(&self, function: u32) -> Option<Body<'_>> {
        let range = self.bodies.get(function.checked_sub(self.info.imported_functions)? as usize)?;
        Some(Body { bytes: &self.bytes[range.clone()], offset: range.start as u32 })
    }

    fn profile(&self, function: u32) -> Profile {
        use Instruction::*;
        let mut profile = Profile::default();
        if !self.outcomes.is_empty() && function == self.functions().end - 1 {
            let forks = self.offsets(function, |next| matches!(next, If(_) | BrIf(_) | Select { .. } | BrTable { .. }));
            for (offset, counts) in forks.into_iter().zip(&self.outcomes) {
                profile.add_outcomes(offset, counts.iter().copied());
            }
        }
        profile
    }

    fn calls(&self, _: u32) -> u32 {
        self.calls
    }
}

fn read_section(payload: Payload, info: &mut ModuleInfo, bodies: &mut Vec<Range<usize>>) -> wasmparser::Result<()> {
    let global = |ty: GlobalType, imported| GlobalInfo {
        ty: Type::of(ty.content_type),
        mutable: ty.mutable,
        imported,
        constant: None,
    };
    match payload {
        Payload::TypeSection(section) => {
            for group in section {
                group?.types().for_each(|ty| add_type(&ty.composite_type.inner, ty.is_final, info));
            }
        }
        Payload::ImportSection(section) => {
            for import in section.into_imports() {
                match import?.ty {
                    TypeRef::Func(ty) => info.functions.push(ty),
                    TypeRef::Global(ty) => info.globals.push(global(ty, true)),
                    TypeRef::Tag(tag) => info.tags.push(tag.func_type_idx),
                    _ => {}
                }
            }
            info.imported_functions = info.functions.len() as u32;
        }
        Payload::FunctionSection(section) => info.functions.extend(section.into_iter().flatten()),
        Payload::GlobalSection(section) => {
            info.globals.extend(section.into_iter().flatten().map(|entry| global(entry.ty, false)));
        }
        Payload::TagSection(section) => info.tags.extend(section.into_iter().flatten().map(|tag| tag.func_type_idx)),
        Payload::CodeSectionEntry(body) => bodies.push(body.range().start as usize..body.range().end as usize),
        _ => {}
    }
    Ok(())
}

/// Types have no supertypes here, and only those of functions are ever equal.
fn add_type(ty: &CompositeInnerType, is_final: bool, info: &mut ModuleInfo) {
    let field = |field: &FieldType| match field.element_type {
        StorageType::I8 => (Storage::I8, field.mutable),
        StorageType::I16 => (Storage::I16, field.mutable),
        StorageType::Val(ty) => (Storage::of(Type::of(ty)), field.mutable),
    };
    let types = |list: &[_]| list.iter().copied().map(Type::of).collect();
    let (signature, shape) = match ty {
        CompositeInnerType::Struct(ty) => (None, Shape::of_struct(ty.fields.iter().map(field))),
        CompositeInnerType::Array(ty) => (None, Shape::of_array(field(&ty.0).0, ty.0.mutable)),
        CompositeInnerType::Func(ty) => {
            (Some(Signature { params: types(ty.params()), results: types(ty.results()) }), Shape::default())
        }
        CompositeInnerType::Cont(_) => panic!("continuations are not supported"),
    };
    let first = info.signatures.iter().position(|earlier| Some(earlier) == signature.as_ref());
    info.canonical.push(first.unwrap_or(info.signatures.len()) as u32);
    info.signatures.push(signature.unwrap_or_default());
    info.add_shape(Shape { is_final, ..shape });
}
