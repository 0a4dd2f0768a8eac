//! Running a component of the world `wasi:cli/command`.

use super::interface::Version;
use crate::component::{AsAccessor, Component, ComponentExportIndex, Instance, Linker, TypedFunc};
use crate::{AsContext, AsContextMut, Result, format_err};

/// Of a component that exports both, the later is meant.
fn interfaces() -> impl Iterator<Item = String> {
    [Version::P3, Version::P2].into_iter().map(|version| version.name("cli/run"))
}

/// An instance that exports `wasi:cli/run`, in either version.
#[derive(Clone, Copy, Debug)]
pub struct Command(Run);

/// That interface.
#[derive(Clone, Copy, Debug)]
pub struct Run(TypedFunc<(), (Result<(), ()>,)>);

impl Command {
    /// The function that runs a component, if it is a command.
    pub fn entry_of(component: &Component) -> Option<ComponentExportIndex> {
        component.get_export_index(Some(&interfaces().find_map(|name| component.get_export_index(None, &name))?), "run")
    }

    /// Finds the interface in an instance.
    pub fn new(store: impl AsContext, instance: &Instance) -> Result<Self> {
        let interface = interfaces().find_map(|name| instance.get_export_index(&store, None, &name));
        let run = interface.and_then(|interface| instance.get_export_index(&store, Some(&interface), "run"));
        let run = run.ok_or_else(|| format_err!("the component does not export wasi:cli/run"))?;
        instance.get_typed_func(store, run).map(|run| Self(Run(run)))
    }

    /// Makes the instance first.
    pub fn instantiate<T: 'static>(
        mut store: impl AsContextMut<Data = T>,
        component: &Component,
        linker: &Linker<T>,
    ) -> Result<Self> {
        let instance = linker.instantiate(&mut store, component)?;
        Self::new(store, &instance)
    }

    /// The same, where start functions may wait.
    pub async fn instantiate_async<T: 'static>(
        mut store: impl AsContextMut<Data = T>,
        component: &Component,
        linker: &Linker<T>,
    ) -> Result<Self> {
        let instance = linker.instantiate_async(&mut store, component).await?;
        Self::new(store, &instance)
    }

    /// The interface.
    pub fn wasi_cli_run(&self) -> &Run {
        &self.0
    }
}

impl Run {
    /// Runs the program, which says whether it succeeded. If it exits instead, the error is an [`I32Exit`](crate::wasi::I32Exit).
    pub fn call_run(&self, store: impl AsContextMut) -> Result<Result<(), ()>> {
        Ok(self.0.call(store, ())?.0)
    }

    /// The same as an async call.
    pub async fn call_run_async(&self, store: impl AsContextMut) -> Result<Result<(), ()>> {
        Ok(self.0.call_async(store, ()).await?.0)
    }

    /// The same as a concurrent call.
    pub async fn call_run_concurrent(&self, accessor: impl AsAccessor) -> Result<Result<(), ()>> {
        Ok(self.0.call_concurrent(accessor, ()).await?.0)
    }
}
