//! Validates a component, and notes what it and each component inside it define, in order.

use std::ops::Range;

use wasmparser::component_types::{ComponentAnyTypeId, ResourceId};
use wasmparser::types::Types;
use wasmparser::{
    CanonicalFunction, Chunk, ComponentAlias, ComponentExport, ComponentInstance, ComponentType, Instance, Parser,
    Payload, ValidPayload, Validator, WasmFeatures,
};

use crate::{Config, Error, InvalidModule, Module, Result, Unsupported};

/// The proposals for components that do not run.
const MISSING: [(WasmFeatures, &str); 10] = [
    (WasmFeatures::CM_THREADING, "cooperative threads"),
    (WasmFeatures::CM_ASYNC_STACKFUL, "async functions that are lifted without a callback"),
    (WasmFeatures::CM_FORWARD, "the forwarding of streams and futures"),
    (WasmFeatures::CM_MAP, "maps"),
    (WasmFeatures::CM_FIXED_LENGTH_LISTS, "lists of a fixed length"),
    (WasmFeatures::CM_ERROR_CONTEXT, "error contexts"),
    (WasmFeatures::CM_IMPLEMENTS, "`implements`"),
    (WasmFeatures::CM_VALUES, "values as imports and exports"),
    (WasmFeatures::CM64, "64-bit memories in the canonical ABI"),
    (WasmFeatures::CM_NESTED_NAMES, "nested namespaces"),
];

/// One component, before it has any imports.
pub struct Body<'b> {
    pub definitions: Vec<Definition<'b>>,
    pub types: Types,
}

pub enum Definition<'b> {
    Import(&'b str),
    /// By their positions among all in the binary.
    Module(usize),
    Component(usize),
    /// With its destructor.
    Resource(ResourceId, Option<u32>),
    CoreInstance(Instance<'b>),
    Instance(ComponentInstance<'b>),
    Alias(ComponentAlias<'b>),
    Canonical(CanonicalFunction),
    Export(ComponentExport<'b>),
}

/// Where the core modules come from.
pub enum Modules<'m> {
    /// They are in their places in the binary. This loads the one in a range of it.
    Within(&'m dyn Fn(Range<usize>) -> Result<Module>),
    /// They have been cut out of it.
    Apart(&'m [Module]),
}

#[derive(Default)]
pub struct Definitions<'b> {
    /// The outermost is last.
    pub bodies: Vec<Body<'b>>,
    pub modules: Vec<Module>,
    /// The binary without its core modules.
    pub skeleton: Vec<u8>,
}

enum Fault {
    Invalid(wasmparser::Error),
    Other(Error),
}

impl From<wasmparser::Error> for Fault {
    fn from(error: wasmparser::Error) -> Self {
        Self::Invalid(error)
    }
}

impl<'b> Definitions<'b> {
    pub fn read(bytes: &'b [u8], modules: &Modules, config: &Config) -> Result<Self> {
        let mut features = config.features | WasmFeatures::COMPONENT_MODEL | WasmFeatures::CM_MORE_ASYNC_BUILTINS;
        features.set(WasmFeatures::CM_ASYNC, config.component_model_async);
        let error = match Self::read_with(bytes, modules, features) {
            Ok(definitions) => return Ok(definitions),
            Err(Fault::Other(error)) => return Err(error),
            Err(Fault::Invalid(error)) => error,
        };
        let is_valid = |features| Validator::new_with_features(features).validate_all(bytes).is_ok();
        if !is_valid(WasmFeatures::all()) {
            return Err(InvalidModule(crate::error::Printable(&error.to_string()).to_string()).into());
        }
        if !config.component_model_async && is_valid(features | WasmFeatures::CM_ASYNC) {
            return Err(
                InvalidModule(format!("async components are switched off (component-model-async): {error}")).into()
            );
        }
        let needed = MISSING.into_iter().find(|&(feature, _)| !is_valid(WasmFeatures::all() - feature));
        let name = needed.map_or("a proposal", |(_, name)| name);
        Err(Unsupported(format!("the component needs {name}, which is not supported: {error}")).into())
    }

    fn read_with(mut rest: &'b [u8], modules: &Modules, features: WasmFeatures) -> Result<Self, Fault> {
        let (mut all, mut validator, mut outermost) =
            (Self::default(), Validator::new_with_features(features), Parser::new(0));
        outermost.set_features(features);
        let (length, mut open) = (rest.len(), vec![(outermost, Vec::new())]);
        while let Some((parser, definitions)) = open.last_mut() {
            let Chunk::Parsed { consumed, payload } = parser.parse(rest, true)? else {
                unreachable!("that is all there is")
            };
            all.skeleton.extend_from_slice(&rest[..consumed]);
            rest = &rest[consumed..];
            let first_type = validator.types(0).map_or(0, |types| types.component_type_count());
            match (validator.payload(&payload)?, payload) {
                (ValidPayload::Parser(inner), Payload::ModuleSection { unchecked_range: range, .. }) => {
                    let (start, size) = (length - rest.len(), (range.end - range.start) as usize);
                    let module = match modules {
                        Modules::Within(load) if size <= rest.len() => {
                            rest = &rest[size..];
                            load(start..start + size).map_err(Fault::Other)?
                        }
                        Modules::Apart(modules) if all.modules.len() < modules.len() => {
                            modules[all.modules.len()].clone()
                        }
                        _ => {
                            return Err(Fault::Other(
                                InvalidModule(format!("a module is cut short (at offset {start:#x})")).into(),
                            ));
                        }
                    };
                    validate_outline(inner, &module.decoded().source, &mut validator)?;
                    definitions.push(Definition::Module(all.modules.len()));
                    all.modules.push(module);
                }
                (ValidPayload::Parser(inner), _) => open.push((inner, Vec::new())),
                (ValidPayload::End(types), _) => {
                    let (_, definitions) = open.pop().expect("one is being read");
                    open.last_mut()
                        .into_iter()
                        .for_each(|(_, outer)| outer.push(Definition::Component(all.bodies.len())));
                    all.bodies.push(Body { definitions, types });
                }
                (_, Payload::ComponentTypeSection(section)) => {
                    let types = validator.types(0).expect("a component is being read");
                    for (index, ty) in (first_type..).zip(section) {
                        if let (ComponentType::Resource { dtor, .. }, ComponentAnyTypeId::Resource(id)) =
                            (ty?, types.component_any_type_at(index))
                        {
                            definitions.push(Definition::Resource(id.resource(), dtor));
                        }
                    }
                }
                (_, payload) => note(payload, definitions)?,
            }
        }
        Ok(all)
    }
}

/// Gives the validator a module's type. Its bodies are the module's own business.
fn validate_outline(mut parser: Parser, mut rest: &[u8], validator: &mut Validator) -> wasmparser::Result<()> {
    loop {
        let Chunk::Parsed { consumed, payload } = parser.parse(rest, true)? else {
            unreachable!("that is all there is")
        };
        rest = &rest[consumed..];
        match (validator.payload(&payload)?, payload) {
            (ValidPayload::End(_), _) => return Ok(()),
            (_, Payload::CodeSectionStart { size, .. }) => {
                parser.skip_section();
                rest = rest.get(size as usize..).unwrap_or_default();
            }
            _ => {}
        }
    }
}

fn note<'b>(payload: Payload<'b>, definitions: &mut Vec<Definition<'b>>) -> wasmparser::Result<()> {
    let mut add = |definition: wasmparser::Result<_>| definition.map(|definition| definitions.push(definition));
    match payload {
        Payload::ComponentImportSection(all) => {
            all.into_iter().try_for_each(|it| add(it.map(|it| Definition::Import(it.name.name))))
        }
        Payload::InstanceSection(all) => all.into_iter().try_for_each(|it| add(it.map(Definition::CoreInstance))),
        Payload::ComponentInstanceSection(all) => all.into_iter().try_for_each(|it| add(it.map(Definition::Instance))),
        Payload::ComponentAliasSection(all) => all.into_iter().try_for_each(|it| add(it.map(Definition::Alias))),
        Payload::ComponentCanonicalSection(all) => {
            all.into_iter().try_for_each(|it| add(it.map(Definition::Canonical)))
        }
        Payload::ComponentExportSection(all) => all.into_iter().try_for_each(|it| add(it.map(Definition::Export))),
        _ => Ok(()),
    }
}
