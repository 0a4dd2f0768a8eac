//! Makes a [`Plan`], by instantiating a component symbolically.
//!
//! It goes through the definitions as an engine would, with positions in the plan for values. An inner component is gone through again
//! for each of its instances. So aliases, exports and the passing of arguments all happen here, once, and only core instances are left to
//! make. The validator has checked every index, name and type, so a lookup cannot fail.

mod canonical;

use hashbrown::HashMap;
use wasmparser::component_types::{ComponentAnyTypeId, ComponentEntityType};
use wasmparser::{
    ComponentAlias, ComponentExternalKind, ComponentInstance, ComponentOuterAliasKind, ExternalKind, Instance,
};

use super::ResourceType;
use super::definitions::{Definition, Definitions};
use super::names::ByName;
use super::plan::{
    CoreIndex, CoreItem, Export, Exported, Function, Import, ImportIndex, ImportKind, ModuleOrigin, Nested, Plan,
    ResourceIndex, ResourceOrigin, Step,
};
use super::resources::unique_number;
use super::translation::Translation;
use super::types::{self, ComponentItem};
use crate::error::Printable;
use crate::{Engine, InvalidModule, Result, Unsupported};

/// A small component could otherwise ask for exponentially many.
const MOST_INSTANCES: usize = 10_000;
const MOST_WORK: usize = 5_000_000;
const DEEPEST: usize = 100;

#[derive(Clone, Copy)]
enum Item {
    Module(ModuleOrigin),
    /// A body, and the instance in which it was defined, for its outer aliases.
    Component(usize, Option<Nested>),
    Function(Function),
    /// A position in [`Planner::instances`].
    Instance(usize),
    Type(Option<ResourceType>),
}

type Items<'d> = HashMap<&'d str, Item>;

enum CoreInstance<'d> {
    MadeBy(usize),
    Bundle(HashMap<&'d str, CoreIndex>),
}

/// The index spaces of a component instance. Those of its types are the validator's.
#[derive(Default)]
struct Spaces<'d> {
    /// The instance in which its component was defined.
    outer: Option<Nested>,
    /// Modules, components, functions and instances.
    items: [Vec<Item>; 4],
    /// Functions, tables, memories, globals and tags.
    core_items: [Vec<CoreIndex>; 5],
    core_instances: Vec<CoreInstance<'d>>,
}

struct Frame<'d> {
    own: Nested,
    types: Translation<'d>,
}

struct Planner<'d> {
    engine: &'d Engine,
    definitions: &'d Definitions<'d>,
    plan: Plan,
    spaces: Vec<Spaces<'d>>,
    instances: Vec<Items<'d>>,
    imports: Vec<(Box<str>, ComponentItem)>,
    exports: Vec<(&'d str, usize)>,
    work: usize,
}

pub fn plan(engine: &Engine, definitions: &Definitions) -> Result<Plan> {
    let (spaces, instances, imports, exports) = Default::default();
    let plan = Plan { id: unique_number(), ..Plan::default() };
    let mut planner = Planner { engine, definitions, plan, spaces, instances, imports, exports, work: 0 };
    planner.instantiate(Item::Component(definitions.bodies.len() - 1, None), None, &Items::new())?;
    let exports = std::mem::take(&mut planner.exports);
    let (whole, exports) = planner.bundle(exports);
    planner.plan.exports.push(whole);
    Ok(Plan {
        ty: types::Component { imports: types::ComponentInstance(planner.imports.into()), exports },
        ..planner.plan
    })
}

fn push<T>(list: &mut Vec<T>, item: T) -> usize {
    list.push(item);
    list.len() - 1
}

fn space(kind: ComponentExternalKind) -> Option<usize> {
    use ComponentExternalKind::{Component, Func, Instance, Module};
    [Module, Component, Func, Instance].into_iter().position(|own| own == kind)
}

fn core_space(kind: ExternalKind) -> usize {
    use ExternalKind::{Global, Memory, Table, Tag};
    [Table, Memory, Global, Tag].into_iter().position(|own| own == kind).map_or(0, |position| position + 1)
}

impl<'d> Planner<'d> {
    /// Gives the exports. The outermost instance has no parent, and gets its imports from the host.
    fn instantiate(&mut self, component: Item, parent: Option<Nested>, arguments: &Items) -> Result<Items<'d>> {
        let Item::Component(body, outer) = component else { unreachable!("it is a component") };
        if self.spaces.len() >= MOST_INSTANCES || self.plan.ancestry(parent).count() >= DEEPEST {
            let limit = format!("the component exceeds the limit of {MOST_INSTANCES} instances, nested {DEEPEST} deep");
            return Err(InvalidModule(limit).into());
        }
        let (body, mut exports) = (&self.definitions.bodies[body], Items::new());
        self.spaces.push(Spaces { outer, ..Spaces::default() });
        let frame =
            &mut Frame { own: Nested(push(&mut self.plan.parents, parent)), types: Translation::new(&body.types) };
        for definition in &body.definitions {
            self.work += 1;
            if self.work + frame.types.known.len() > MOST_WORK {
                return Err(InvalidModule(format!(
                    "the component's instances exceed the limit of {MOST_WORK} definitions"
                ))
                .into());
            }
            match definition {
                Definition::Import(name) => {
                    let ty = body.types.component_item_for_import(name).expect("it is imported").ty;
                    let item = if parent.is_some() { arguments[name] } else { self.import_from_host(frame, name, ty)? };
                    self.bind_resources(frame, ty, item);
                    self.add(frame, item);
                }
                Definition::Module(index) => self.add(frame, Item::Module(ModuleOrigin::Own(*index))),
                Definition::Component(body) => self.add(frame, Item::Component(*body, Some(frame.own))),
                Definition::Resource(id, destructor) => {
                    let destructor = destructor.map(|index| self.core(frame, ExternalKind::Func, index));
                    let index = self.add_resource(ResourceOrigin::Defined { owner: frame.own, destructor });
                    frame.types.resources.insert(*id, self.plan.placeholder(index));
                }
                Definition::CoreInstance(instance) => self.core_instance(frame, instance),
                Definition::Instance(instance) => self.instance(frame, instance)?,
                Definition::Alias(alias) => self.alias(frame, alias),
                Definition::Canonical(function) => self.canonical(frame, function)?,
                Definition::Export(export) => {
                    let (name, item) = (export.name.name, self.item(frame, export.kind, export.index));
                    let ty = body.types.component_item_for_export(name).expect("it is exported").ty;
                    self.bind_resources(frame, ty, item);
                    self.add(frame, item);
                    exports.insert(name, item);
                    if parent.is_none() {
                        let index = self.export_to_host(frame, ty, item);
                        self.exports.push((name, index));
                    }
                }
            }
        }
        self.work += frame.types.known.len();
        Ok(exports)
    }

    fn item(&mut self, frame: &Frame, kind: ComponentExternalKind, index: u32) -> Item {
        self.work += 1;
        match space(kind) {
            Some(space) => self.spaces[frame.own.0].items[space][index as usize],
            None => Item::Type(frame.types.resource_at(index)),
        }
    }

    fn add(&mut self, frame: &Frame, item: Item) {
        let [modules, components, functions, instances] = &mut self.spaces[frame.own.0].items;
        match item {
            Item::Module(_) => modules.push(item),
            Item::Component(..) => components.push(item),
            Item::Function(_) => functions.push(item),
            Item::Instance(_) => instances.push(item),
            Item::Type(_) => {}
        }
    }

    fn core(&self, frame: &Frame, kind: ExternalKind, index: u32) -> CoreIndex {
        self.spaces[frame.own.0].core_items[core_space(kind)][index as usize]
    }

    fn add_resource(&mut self, origin: ResourceOrigin) -> ResourceIndex {
        ResourceIndex(push(&mut self.plan.resources, origin) as u32)
    }

    /// Learns which resources the names in a type stand for, from an item that has the type.
    fn bind_resources(&mut self, frame: &mut Frame, ty: ComponentEntityType, item: Item) {
        self.work += 1;
        match (ty, item) {
            (
                ComponentEntityType::Type { created: ComponentAnyTypeId::Resource(id), .. },
                Item::Type(Some(resource)),
            ) => {
                frame.types.resources.insert(id.resource(), resource);
            }
            (ComponentEntityType::Instance(id), Item::Instance(instance)) => {
                for (name, export) in &frame.types.types[id].exports {
                    self.bind_resources(frame, export.ty, self.instances[instance][name.as_str()]);
                }
            }
            _ => {}
        }
    }

    fn instance(&mut self, frame: &mut Frame, instance: &ComponentInstance<'d>) -> Result<()> {
        let exports = match instance {
            ComponentInstance::Instantiate { component_index, args } => {
                let arguments = args.iter().map(|it| (it.name, self.item(frame, it.kind, it.index))).collect();
                let component = self.item(frame, ComponentExternalKind::Component, *component_index);
                self.instantiate(component, Some(frame.own), &arguments)?
            }
            ComponentInstance::FromExports(all) => {
                all.iter().map(|it| (it.name.name, self.item(frame, it.kind, it.index))).collect()
            }
        };
        let [.., instances] = &self.spaces[frame.own.0].items;
        let ty = ComponentEntityType::Instance(frame.types.types.component_instance_at(instances.len() as u32));
        let item = Item::Instance(push(&mut self.instances, exports));
        self.bind_resources(frame, ty, item);
        self.add(frame, item);
        Ok(())
    }

    fn alias(&mut self, frame: &Frame, alias: &ComponentAlias<'d>) {
        match *alias {
            ComponentAlias::InstanceExport { instance_index, name, .. } => {
                if let Item::Instance(instance) = self.item(frame, ComponentExternalKind::Instance, instance_index) {
                    self.add(frame, self.instances[instance][name]);
                }
            }
            ComponentAlias::CoreInstanceExport { kind, instance_index, name } => {
                let item = self.core_export(frame, instance_index, name);
                self.spaces[frame.own.0].core_items[core_space(kind)].push(item);
            }
            ComponentAlias::Outer { kind, count, index } => {
                let outer =
                    std::iter::successors(Some(frame.own), |inner| self.spaces[inner.0].outer).nth(count as usize);
                let [modules, components, ..] = &self.spaces[outer.expect("it is nested that deep").0].items;
                match kind {
                    ComponentOuterAliasKind::CoreModule => self.add(frame, modules[index as usize]),
                    ComponentOuterAliasKind::Component => self.add(frame, components[index as usize]),
                    ComponentOuterAliasKind::CoreType | ComponentOuterAliasKind::Type => {}
                }
            }
        }
    }

    fn core_export(&mut self, frame: &Frame, instance: u32, name: &str) -> CoreIndex {
        match &self.spaces[frame.own.0].core_instances[instance as usize] {
            CoreInstance::Bundle(items) => items[name],
            &CoreInstance::MadeBy(step) => {
                CoreIndex(push(&mut self.plan.core_items, CoreItem::Export(step, name.into())))
            }
        }
    }

    fn core_instance(&mut self, frame: &Frame, instance: &Instance<'d>) {
        let instance = match instance {
            Instance::FromExports(all) => {
                self.work += all.len();
                CoreInstance::Bundle(all.iter().map(|it| (it.name, self.core(frame, it.kind, it.index))).collect())
            }
            Instance::Instantiate { module_index, args } => {
                let Item::Module(module) = self.item(frame, ComponentExternalKind::Module, *module_index) else {
                    unreachable!("it is a module")
                };
                let arguments: HashMap<_, _> = args.iter().map(|it| (it.name, it.index)).collect();
                let names = self.imports_of(module);
                self.work += names.len() + args.len();
                let imports =
                    names.iter().map(|(from, name)| self.core_export(frame, arguments[&**from], name)).collect();
                CoreInstance::MadeBy(push(&mut self.plan.steps, Step { module, imports }))
            }
        };
        self.spaces[frame.own.0].core_instances.push(instance);
    }

    fn imports_of(&self, module: ModuleOrigin) -> Vec<(std::borrow::Cow<'d, str>, std::borrow::Cow<'d, str>)> {
        match module {
            ModuleOrigin::Own(index) => {
                self.definitions.modules[index].imports().map(|it| (it.module().into(), it.name().into())).collect()
            }
            ModuleOrigin::Imported(index) => {
                let mut names: Vec<_> = self.plan.imports_of(index).iter().collect();
                names.sort_by_key(|&(_, position)| position);
                names.into_iter().map(|((from, name), _)| (from.clone().into(), name.clone().into())).collect()
            }
        }
    }
}

/// The outermost component's imports and exports.
impl<'d> Planner<'d> {
    fn import_from_host(&mut self, frame: &mut Frame<'d>, name: &str, ty: ComponentEntityType) -> Result<Item> {
        let (item, ty) = self.import_at(frame, vec![name.into()], ty)?;
        self.imports.push((name.into(), ty));
        Ok(item)
    }

    fn import_at(
        &mut self,
        frame: &mut Frame<'d>,
        path: Vec<Box<str>>,
        ty: ComponentEntityType,
    ) -> Result<(Item, ComponentItem)> {
        let (next, types) = (ImportIndex(self.plan.imports.len()), frame.types.types);
        let (kind, item, shown) = match ty {
            ComponentEntityType::Func(id) => {
                let ty = frame.types.function(id);
                (
                    ImportKind::Function(ty.clone()),
                    Item::Function(Function::Imported(next.0)),
                    ComponentItem::ComponentFunc(ty),
                )
            }
            ComponentEntityType::Module(id) => {
                let imports = types[id].imports.keys().cloned().zip(0..).collect();
                let kind = ImportKind::Module { imports, exports: types[id].exports.keys().cloned().collect() };
                (kind, Item::Module(ModuleOrigin::Imported(next)), ComponentItem::Module)
            }
            ComponentEntityType::Type { created: ComponentAnyTypeId::Resource(id), .. }
                if !frame.types.resources.contains_key(&id.resource()) =>
            {
                let index = self.add_resource(ResourceOrigin::Imported(next));
                let resource = self.plan.placeholder(index);
                frame.types.resources.insert(id.resource(), resource);
                (ImportKind::Resource(index), Item::Type(Some(resource)), ComponentItem::Resource(resource))
            }
            ComponentEntityType::Type { created, .. } => {
                let shown = frame.types.item(created);
                return Ok((Item::Type(if let ComponentItem::Resource(ty) = shown { Some(ty) } else { None }), shown));
            }
            ComponentEntityType::Instance(id) => {
                let (mut items, mut shown) = (Items::new(), Vec::new());
                for (name, export) in &types[id].exports {
                    let (item, ty) = self.import_at(frame, [&path[..], &[name.as_str().into()]].concat(), export.ty)?;
                    items.insert(name, item);
                    shown.push((name.as_str().into(), ty));
                }
                let shown = ComponentItem::ComponentInstance(types::ComponentInstance(shown.into()));
                return Ok((Item::Instance(push(&mut self.instances, items)), shown));
            }
            ComponentEntityType::Component(_) | ComponentEntityType::Value(_) => {
                let name = Printable(&path[0]);
                return Err(Unsupported(format!(
                    "a host cannot supply a component, as `{name}` asks: compose the two first"
                ))
                .into());
            }
        };
        self.plan.imports.push(Import { path, kind });
        Ok((item, shown))
    }

    /// The host sees only what the type shows.
    fn export_to_host(&mut self, frame: &mut Frame<'d>, ty: ComponentEntityType, item: Item) -> usize {
        let export = match (ty, item) {
            (ComponentEntityType::Instance(id), Item::Instance(instance)) => {
                let members = frame.types.types[id].exports.iter().map(|(name, export)| {
                    (name.as_str(), self.export_to_host(frame, export.ty, self.instances[instance][name.as_str()]))
                });
                let members = members.collect();
                self.bundle(members).0
            }
            (_, Item::Function(function)) => Export {
                ty: ComponentItem::ComponentFunc(self.plan.type_of(function).clone()),
                item: Exported::Function(function),
            },
            (_, Item::Module(module)) => Export { ty: ComponentItem::Module, item: Exported::Module(module) },
            (ComponentEntityType::Type { created, .. }, _) => {
                Export { ty: frame.types.item(created), item: Exported::Other }
            }
            _ => Export { ty: ComponentItem::Component, item: Exported::Other },
        };
        push(&mut self.plan.exports, export)
    }

    fn bundle(&self, members: Vec<(&str, usize)>) -> (Export, types::ComponentInstance) {
        let ty = members.iter().map(|&(name, index)| (name.into(), self.plan.exports[index].ty.clone()));
        let (ty, mut by_name) = (types::ComponentInstance(ty.collect()), ByName::default());
        members.into_iter().for_each(|(name, index)| by_name.insert(name, index));
        (Export { ty: ComponentItem::ComponentInstance(ty.clone()), item: Exported::Instance(by_name) }, ty)
    }
}
