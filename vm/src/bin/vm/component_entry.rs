//! Which function of a component a run calls, and with what.

use patchpoint::component::types::{ComponentFunc, ComponentItem};
use patchpoint::component::{Component, ComponentExportIndex, Instance, Val};
use patchpoint::wasi::I32Exit;
use patchpoint::wasi::p2::Command;
use patchpoint::{AsContextMut, Error, Result};

use crate::entry_point::listed;
use crate::failure::Failure;
use crate::input_file::InputFile;

pub enum ComponentEntry {
    Command,
    Invoked(ComponentExportIndex, Vec<Val>),
    /// It is only instantiated.
    Nothing,
}

struct Exported {
    interface: Option<String>,
    name: String,
    index: ComponentExportIndex,
    ty: ComponentFunc,
}

impl Exported {
    /// `function`, `interface.function`, `a:b/interface.function`, and that with `@version`.
    fn spellings(&self) -> Vec<String> {
        let Some(interface) = &self.interface else { return vec![self.name.clone()] };
        let (path, version) = interface.split_at(interface.find('@').unwrap_or(interface.len()));
        let (short, name) = (path.rsplit('/').next().unwrap_or(path), &self.name);
        vec![name.clone(), format!("{short}.{name}"), format!("{path}.{name}"), format!("{path}.{name}{version}")]
    }

    fn full_name(&self) -> String {
        self.spellings().pop().unwrap_or_default()
    }
}

fn functions(component: &Component) -> Vec<Exported> {
    let (engine, ty, mut found) = (component.engine(), component.component_type(), Vec::new());
    let mut add = |interface: Option<&str>, name: &str| {
        let outer = interface.and_then(|interface| component.get_export_index(None, interface));
        if let Some((ComponentItem::ComponentFunc(ty), index)) = component.get_export(outer.as_ref(), name) {
            found.push(Exported { interface: interface.map(String::from), name: name.into(), index, ty });
        }
    };
    for (name, item) in ty.exports(engine) {
        match item {
            ComponentItem::ComponentInstance(instance) => {
                instance.exports(engine).for_each(|(inner, _)| add(Some(name), inner))
            }
            _ => add(None, name),
        }
    }
    found
}

impl ComponentEntry {
    /// `invoked` is the text of `--invoke`, such as `greet("you", [1, 2])`.
    pub fn of(file: &InputFile, component: &Component, invoked: Option<&str>, must_run: bool) -> Result<Self, Failure> {
        let exported = || listed(functions(component).iter().map(Exported::full_name).collect());
        let Some(call) = invoked.map(str::trim) else {
            let handlers = ["wasi:http/incoming-handler@0.2.0", "wasi:http/handler@0.3.0"];
            let is_server = handlers.iter().any(|name| component.get_export_index(None, name).is_some());
            return match Command::entry_of(component) {
                Some(_) => Ok(Self::Command),
                None if !must_run => Ok(Self::Nothing),
                None if is_server => Err(file.failure("this component answers HTTP requests: start it with `vm serve`")),
                None => Err(file.failure(format!(
                    "there is nothing to run: it does not export wasi:cli/run. Of functions, it exports {}; call one with --invoke 'name(…)'",
                    exported()
                ))),
            };
        };
        let (name, arguments) = call.find('(').map_or((call, "()"), |start| (call[..start].trim_end(), &call[start..]));
        let mut meant = functions(component);
        meant.retain(|function| function.spellings().iter().any(|own| own == name));
        if let Some(exact) = meant.iter().position(|function| function.full_name() == name) {
            meant = vec![meant.swap_remove(exact)];
        }
        match &meant[..] {
            [] => Err(file.failure(format!("no function is exported as `{name}`; it exports {}", exported()))),
            [Exported { index, ty, .. }] => (ty
                .arguments_from_wave(arguments)
                .map(|arguments| Self::Invoked(*index, arguments)))
            .map_err(|error| Failure::usage(format!("`{name}` is {ty}, called as in --invoke '{name}(…)': {error}"))),
            several => Err(Failure::usage(format!(
                "`{name}` may mean {}",
                listed(several.iter().map(Exported::full_name).collect())
            ))),
        }
    }

    /// Gives the results as text.
    pub fn call(&self, mut store: impl AsContextMut, instance: Instance) -> Result<Vec<String>> {
        match self {
            Self::Nothing => Ok(Vec::new()),
            Self::Command => {
                let outcome = Command::new(&store, &instance)?.wasi_cli_run().call_run(store)?;
                outcome.map(|()| Vec::new()).map_err(|()| Error::new(I32Exit(1)))
            }
            Self::Invoked(index, arguments) => {
                let function = instance.get_func(&store, index).expect("the component exports it");
                let mut results = vec![Val::Bool(false); function.ty(&store).results().len()];
                function.call(&mut store, arguments, &mut results)?;
                results.iter().map(Val::to_wave).collect()
            }
        }
    }
}
