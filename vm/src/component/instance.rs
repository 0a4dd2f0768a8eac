//! Instances of components, as the host sees them.

use super::calls::Running;
use super::plan::{Export, Exported};
use super::types::ComponentItem;
use super::{ComponentExportIndex, ComponentNamedList, ExportLookup, Func, Lift, Lower, ResourceType, TypedFunc};
use crate::api::Stored;
use crate::error::bail;
use crate::{AsContext, Module, Result};

/// A component with its imports, in a store. Another store finds no exports in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instance(pub(super) Stored<Running>);

impl Instance {
    fn find<R>(
        &self,
        store: impl AsContext,
        name: impl ExportLookup,
        take: impl FnOnce(&Running, &Export) -> Option<R>,
    ) -> Option<R> {
        let instance = self.0.get(store.as_context().runtime()).ok()?;
        take(instance, instance.component.export(name)?)
    }

    /// As [`Component::get_export_index`](super::Component::get_export_index).
    pub fn get_export_index(
        &self,
        store: impl AsContext,
        instance: Option<&ComponentExportIndex>,
        name: &str,
    ) -> Option<ComponentExportIndex> {
        self.get_export(store, instance, name).map(|(_, index)| index)
    }

    /// As [`Component::get_export`](super::Component::get_export).
    pub fn get_export(
        &self,
        store: impl AsContext,
        instance: Option<&ComponentExportIndex>,
        name: &str,
    ) -> Option<(ComponentItem, ComponentExportIndex)> {
        self.0.get(store.as_context().runtime()).ok()?.component.get_export(instance, name)
    }

    /// An exported function.
    pub fn get_func(&self, store: impl AsContext, name: impl ExportLookup) -> Option<Func> {
        self.find(store, name, |_, export| match export.item {
            Exported::Function(function) => Some(Func { instance: self.0, function }),
            _ => None,
        })
    }

    /// The same, if it has these types.
    pub fn get_typed_func<Params, Results>(
        &self,
        store: impl AsContext,
        name: impl ExportLookup,
    ) -> Result<TypedFunc<Params, Results>>
    where
        Params: ComponentNamedList + Lower,
        Results: ComponentNamedList + Lift,
    {
        match self.get_func(&store, name) {
            Some(func) => func.typed(store),
            None => bail!("the component exports no such function"),
        }
    }

    /// An exported core module.
    pub fn get_module(&self, store: impl AsContext, name: impl ExportLookup) -> Option<Module> {
        self.find(store, name, |instance, export| match export.item {
            Exported::Module(origin) => Some(instance.module(origin).clone()),
            _ => None,
        })
    }

    /// An exported type of resource.
    pub fn get_resource(&self, store: impl AsContext, name: impl ExportLookup) -> Option<ResourceType> {
        self.find(store, name, |instance, export| match export.ty {
            ComponentItem::Resource(ty) => Some(ty.among(&instance.resources)),
            _ => None,
        })
    }
}
