//! Links whole modules by WASI's conventions: a *command* exports `_start`, and any other module is a *reactor*.

use crate::error::{Printable, bail};
use crate::{AsContextMut, Extern, ExternType, Func, FuncType, Instance, InstancePre, Linker, Module, Result};

const INITIALIZE: &str = "_initialize";

/// What compilers export from a command besides its functions. Those of an instance that lasts one call are of no use.
const CUSTOMARY: [&str; 7] =
    ["memory", "table", "__indirect_function_table", "__data_end", "__heap_base", "__dso_handle", "__rtti_base"];

fn is_command(module: &Module) -> Result<bool> {
    match ["_start", INITIALIZE].map(|name| module.get_export(name)) {
        [Some(_), Some(_)] => bail!("the module exports both `_start` and `{INITIALIZE}`"),
        [Some(ExternType::Func(_)), None] => Ok(true),
        [None, None | Some(ExternType::Func(_))] => Ok(false),
        _ => bail!("`_start` and `{INITIALIZE}` must be functions"),
    }
}

fn exported(instance: Instance, store: impl AsContextMut, name: &str) -> Func {
    instance.get_func(store, name).expect("the module exports this function")
}

impl<T: 'static> Linker<T> {
    /// Whether [`Linker::module`] passes over a command's exports that are not functions. By default all but the customary
    /// ones are errors.
    pub fn allow_unknown_exports(&mut self, allow: bool) -> &mut Self {
        self.allows_unknown_exports = allow;
        self
    }

    /// Defines a module's exports under `name`. A reactor is instantiated now, and its `_initialize` is called. Each call of a
    /// command's function gets a new instance.
    pub fn module(&mut self, mut store: impl AsContextMut<Data = T>, name: &str, module: &Module) -> Result<&mut Self> {
        if is_command(module)? {
            for (export, ty, pre) in self.functions_of(module)? {
                self.func_new(name, &export.clone(), ty, move |mut caller, params, results| {
                    exported(pre.instantiate(&mut caller)?, &mut caller, &export).call(&mut caller, params, results)
                })?;
            }
            return Ok(self);
        }
        let instance = self.instantiate(&mut store, module)?;
        if let Some(initialize) = instance.get_func(&store, INITIALIZE) {
            initialize.typed::<(), ()>(&store)?.call(&mut store, ())?;
        }
        self.instance(store, name, instance)
    }

    /// The same, where the module's code may wait.
    pub async fn module_async(
        &mut self,
        mut store: impl AsContextMut<Data = T>,
        name: &str,
        module: &Module,
    ) -> Result<&mut Self>
    where
        T: Send,
    {
        if is_command(module)? {
            for (export, ty, pre) in self.functions_of(module)? {
                self.func_new_async(name, &export.clone(), ty, move |mut caller, params, results| {
                    let (pre, export) = (pre.clone(), export.clone());
                    Box::new(async move {
                        let function = exported(pre.instantiate_async(&mut caller).await?, &mut caller, &export);
                        function.call_async(&mut caller, params, results).await
                    })
                })?;
            }
            return Ok(self);
        }
        let instance = self.instantiate_async(&mut store, module).await?;
        if let Some(initialize) = instance.get_func(&store, INITIALIZE) {
            let initialize = initialize.typed::<(), ()>(&store)?;
            initialize.call_async(&mut store, ()).await?;
        }
        self.instance(store, name, instance)
    }

    fn functions_of(&self, command: &Module) -> Result<Vec<(String, FuncType, InstancePre<T>)>> {
        let (pre, mut functions) = (self.instantiate_pre(command)?, Vec::new());
        for export in command.exports() {
            match export.ty() {
                ExternType::Func(ty) => functions.push((export.name().into(), ty, pre.clone())),
                _ if self.allows_unknown_exports || CUSTOMARY.contains(&export.name()) => {}
                _ => {
                    bail!("a command's export `{}` is not a function (unknown-exports-allow)", Printable(export.name()))
                }
            }
        }
        Ok(functions)
    }

    /// The function that runs a module which is defined here: its export `""`, or its `_start`, or else one that does nothing.
    pub fn get_default(&self, mut store: impl AsContextMut<Data = T>, module: &str) -> Result<Func> {
        match ["", "_start"].into_iter().find_map(|name| self.get(&mut store, module, name).ok()) {
            Some(Extern::Func(function)) => Ok(function),
            Some(_) => bail!("the default export of `{}` is not a function", Printable(module)),
            None => Ok(Func::wrap(store, || {})),
        }
    }
}
