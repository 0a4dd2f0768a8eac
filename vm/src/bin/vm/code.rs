//! What a file holds: a module, or a component with several.

use std::path::Path;

use clap::Args;
use patchpoint::component::Component;
use patchpoint::{Engine, Module, Precompiled, Result, Tier};

use crate::failure::Failure;

#[derive(Clone)]
pub enum Code {
    Module(Module),
    Component(Component),
}

impl Code {
    pub fn from_binary(engine: &Engine, bytes: &[u8]) -> Result<Self> {
        match Component::is_binary(bytes) {
            true => Component::from_binary(engine, bytes).map(Self::Component),
            false => Module::from_binary(engine, bytes).map(Self::Module),
        }
    }

    /// For a file that starts with these bytes.
    pub fn from_file(engine: &Engine, path: &Path, start: &[u8]) -> Result<Self> {
        match Component::is_binary(start) {
            true => Component::from_file(engine, path).map(Self::Component),
            false => Module::from_file(engine, path).map(Self::Module),
        }
    }

    /// # Safety
    /// As for [`Module::deserialize`].
    pub unsafe fn deserialize(engine: &Engine, image: &[u8]) -> Result<Self> {
        // SAFETY: the caller's.
        unsafe {
            match Engine::detect_precompiled(image) {
                Some(Precompiled::Component) => Component::deserialize(engine, image).map(Self::Component),
                _ => Module::deserialize(engine, image).map(Self::Module),
            }
        }
    }

    /// # Safety
    /// As for [`Module::deserialize`].
    pub unsafe fn deserialize_file(engine: &Engine, path: &Path, kind: Precompiled) -> Result<Self> {
        // SAFETY: the caller's.
        unsafe {
            match kind {
                Precompiled::Component => Component::deserialize_file(engine, path).map(Self::Component),
                _ => Module::deserialize_file(engine, path).map(Self::Module),
            }
        }
    }

    pub fn serialize(&self, report: impl FnMut(usize, usize)) -> Result<Vec<u8>> {
        match self {
            Self::Module(module) => module.serialize_with_progress(report),
            Self::Component(component) => component.serialize_with_progress(report),
        }
    }

    pub fn engine(&self) -> &Engine {
        match self {
            Self::Module(module) => module.engine(),
            Self::Component(component) => component.engine(),
        }
    }

    pub fn modules(&self) -> &[Module] {
        match self {
            Self::Module(module) => std::slice::from_ref(module),
            Self::Component(component) => component.modules(),
        }
    }

    /// What a module of a component is called: its name if no other has that, or else its position.
    pub fn label(&self, position: usize) -> Option<String> {
        let Self::Component(component) = self else { return None };
        let is_unique =
            |name: &&str| component.modules().iter().filter(|module| module.name() == Some(name)).count() == 1;
        Some(component.modules()[position].name().filter(is_unique).map_or(position.to_string(), String::from))
    }

    /// The same code, with other code for one module.
    pub fn with_module(&self, position: usize, module: &Module) -> Self {
        match self {
            Self::Module(_) => Self::Module(module.clone()),
            Self::Component(component) => Self::Component(component.with_module(position, module)),
        }
    }

    /// A cache that cannot be written costs only speed, so that is no failure.
    pub fn save_to_cache(&self) {
        for error in self.modules().iter().filter_map(|module| module.save_to_cache().err()) {
            tracing::info!("the cache was not written: {error}");
        }
    }

    /// Of some modules, the one of which most got hot, or else most ran.
    pub fn busiest(&self, positions: impl IntoIterator<Item = usize>) -> Option<usize> {
        positions.into_iter().max_by_key(|&position| {
            let stats = self.modules()[position].stats();
            [Tier::Bytecode, Tier::Stack]
                .map(|tier| stats.iter().filter(|it| it.tier >= tier).map(|it| it.wasm_bytes).sum::<usize>())
        })
    }
}

/// For the commands that look at one module.
#[derive(Args)]
pub struct ModuleChoice {
    /// In a component, the core module to look at, by its name or its position [default: the busiest]
    #[arg(long, value_name = "NAME")]
    module: Option<String>,
}

impl ModuleChoice {
    /// The positions of those that may be meant, of which there is at least one.
    pub fn among(&self, code: &Code) -> Result<Vec<usize>, Failure> {
        let all = 0..code.modules().len();
        let is_meant = |&position: &usize| {
            self.module
                .as_ref()
                .is_none_or(|name| *name == position.to_string() || code.label(position).as_ref() == Some(name))
        };
        match (all.clone().filter(is_meant).collect::<Vec<_>>(), code) {
            (meant, _) if !meant.is_empty() => Ok(meant),
            (_, Code::Module(_)) => {
                Err(Failure::usage("--module chooses among a component's modules, and this is no component"))
            }
            _ => Err(Failure::usage(format!(
                "the component's modules are: {}",
                all.filter_map(|it| code.label(it)).collect::<Vec<_>>().join(", ")
            ))),
        }
    }
}
