//! A module for the optimizer to work on, with no virtual machine behind it.

use std::ops::Range;

use patchpoint_optimizer::wasm::{GlobalInfo, Instruction, ModuleInfo, Reader, Signature, Type};
use patchpoint_optimizer::{Body, Budget, Entry, Job, Options, Profile, Program, Target};
use wasmparser::{GlobalType, Parser, Payload, TypeRef, Validator, WasmFeatures};

/// A validated module in which every function was called equally often, and nothing else was counted.
pub struct Module {
    pub info: ModuleInfo,
    pub calls: u32,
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
        Self { info, calls: 1000, bytes, bodies }
    }

    /// The functions that have bodies.
    pub fn functions(&self) -> Range<u32> {
        self.info.imported_functions..self.info.functions.len() as u32
    }

    /// The offset of each `loop` in a function.
    pub fn loops(&self, function: u32) -> Vec<u32> {
        let mut reader = Reader::new(self.body(function).unwrap(), &mut Vec::new()).unwrap();
        let instructions = std::iter::from_fn(|| reader.read().unwrap());
        instructions.filter_map(|(offset, next)| matches!(next, Instruction::Loop(_)).then_some(offset)).collect()
    }

    pub fn job<'j>(&'j self, function: u32, entry: Entry, target: Target, options: &'j Options) -> Job<'j> {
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

    fn profile(&self, _: u32) -> Profile {
        Profile::default()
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
            for ty in section.into_iter_err_on_gc_types() {
                let (ty, types) = (ty?, |list: &[_]| list.iter().copied().map(Type::of).collect());
                let signature = Signature { params: types(ty.params()), results: types(ty.results()) };
                let first = info.signatures.iter().position(|earlier| *earlier == signature);
                info.canonical.push(first.unwrap_or(info.signatures.len()) as u32);
                info.signatures.push(signature);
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
