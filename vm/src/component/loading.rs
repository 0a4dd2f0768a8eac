//! Components, as the host loads them.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::definitions::{Definitions, Modules};
use super::plan::{Export, Exported, Plan};
use super::planner::plan;
use super::types::{self, ComponentItem};
use crate::module::{Source, check_not_an_image, into_binary, read_file};
use crate::sys::FileContents;
use crate::{Engine, InvalidModule, Module, Result};

/// A component, with its core modules and their code. Clones are cheap. Nothing is compiled before it is called.
#[derive(Clone)]
pub struct Component {
    engine: Engine,
    pub(super) plan: Arc<Plan>,
    modules: Arc<[Module]>,
    /// The binary without the modules.
    pub(super) skeleton: Arc<[u8]>,
}

impl Component {
    /// Loads a component in the binary format, or in the text format if the `wat` feature is on.
    pub fn new(engine: &Engine, bytes: impl AsRef<[u8]>) -> Result<Self> {
        Self::load(engine, into_binary(FileContents::Read(bytes.as_ref().to_vec()))?)
    }

    /// Loads a component in the binary format.
    pub fn from_binary(engine: &Engine, bytes: &[u8]) -> Result<Self> {
        Self::load(engine, FileContents::Read(bytes.to_vec()))
    }

    /// Loads a file, as [`Component::new`] does its bytes. What happens to the file afterwards does not affect it.
    pub fn from_file(engine: &Engine, path: impl AsRef<Path>) -> Result<Self> {
        Self::load(engine, into_binary(read_file(path.as_ref())?)?)
    }

    /// Whether these bytes start as a component in the binary format does.
    pub fn is_binary(bytes: &[u8]) -> bool {
        wasmparser::Parser::is_component(bytes)
    }

    fn load(engine: &Engine, binary: FileContents) -> Result<Self> {
        let _span = tracing::debug_span!("load component", bytes = binary.len()).entered();
        check_not_an_image(&binary)?;
        if wasmparser::Parser::is_core_wasm(&binary) {
            return Err(InvalidModule(
                "this is a core module, not a component: for WASI 0.2, build for wasm32-wasip2".into(),
            )
            .into());
        }
        let binary = Arc::new(binary);
        let load = |range: std::ops::Range<usize>| {
            let start = range.start;
            Module::load(engine, Source::part_of(binary.clone(), range)).map_err(|error| match error.downcast() {
                Ok(InvalidModule(fault)) => {
                    InvalidModule(format!("in the core module at offset {start:#x}: {fault}")).into()
                }
                Err(other) => other,
            })
        };
        Self::assemble(engine, &binary, &Modules::Within(&load))
    }

    pub(super) fn assemble(engine: &Engine, bytes: &[u8], modules: &Modules) -> Result<Self> {
        if !engine.config().component_model {
            return Err(InvalidModule("components are switched off (component-model)".into()).into());
        }
        let definitions = Definitions::read(bytes, modules, engine.config())?;
        let plan = Arc::new(plan(engine, &definitions)?);
        Ok(Self {
            engine: engine.clone(),
            plan,
            modules: definitions.modules.into(),
            skeleton: definitions.skeleton.into(),
        })
    }

    /// Its engine.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// What it imports and exports.
    pub fn component_type(&self) -> types::Component {
        self.plan.ty.clone()
    }

    /// Its core modules, with those of the components inside it, in the order of the binary. They have the statistics and the cache.
    pub fn modules(&self) -> &[Module] {
        &self.modules
    }

    /// An export of the component, or of an instance that it exports. An interface is found in any compatible version.
    pub fn get_export_index(
        &self,
        instance: Option<&ComponentExportIndex>,
        name: &str,
    ) -> Option<ComponentExportIndex> {
        let outer = instance.map_or(self.plan.exports.last(), |instance| self.export(instance))?;
        let Exported::Instance(members) = &outer.item else { return None };
        Some(ComponentExportIndex { plan: self.plan.id, position: *members.get(name)? })
    }

    /// The same with its type.
    pub fn get_export(
        &self,
        instance: Option<&ComponentExportIndex>,
        name: &str,
    ) -> Option<(ComponentItem, ComponentExportIndex)> {
        let index = self.get_export_index(instance, name)?;
        Some((self.export(index)?.ty.clone(), index))
    }

    pub(super) fn export(&self, name: impl ExportLookup) -> Option<&Export> {
        let index = name.lookup(self).filter(|index| index.plan == self.plan.id)?;
        self.plan.exports.get(index.position)
    }

    /// The same component in the engine of `module`, which takes the place of its module at this position. It is for the runs that
    /// [`inspect`](crate::inspect) makes.
    #[cfg(feature = "inspect")]
    pub fn with_module(&self, position: usize, module: &Module) -> Self {
        let own = |(index, own): (usize, &Module)| {
            if index == position { module.clone() } else { own.in_engine(module.engine()) }
        };
        Self {
            engine: module.engine().clone(),
            modules: self.modules.iter().enumerate().map(own).collect(),
            ..self.clone()
        }
    }
}

impl fmt::Debug for Component {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Component").field("modules", &self.modules).finish_non_exhaustive()
    }
}

/// An export that has been found, for every instance of one component.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ComponentExportIndex {
    plan: u64,
    position: usize,
}

/// What names an export: a string, or an index.
pub trait ExportLookup {
    /// Finds it.
    fn lookup(&self, component: &Component) -> Option<ComponentExportIndex>;
}

impl ExportLookup for ComponentExportIndex {
    fn lookup(&self, _: &Component) -> Option<ComponentExportIndex> {
        Some(*self)
    }
}

impl ExportLookup for str {
    fn lookup(&self, component: &Component) -> Option<ComponentExportIndex> {
        component.get_export_index(None, self)
    }
}

impl ExportLookup for String {
    fn lookup(&self, component: &Component) -> Option<ComponentExportIndex> {
        self.as_str().lookup(component)
    }
}

impl<L: ExportLookup + ?Sized> ExportLookup for &L {
    fn lookup(&self, component: &Component) -> Option<ComponentExportIndex> {
        L::lookup(self, component)
    }
}
