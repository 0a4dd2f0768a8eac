//! What it takes to instantiate a component, with all its nesting and aliases worked out: a list of core instances to make.

use hashbrown::HashMap;

use super::ResourceType;
use super::concurrent::Builtin;
use super::names::ByName;
use super::strings::Encoding;
use super::types::{self, ComponentFunc, ComponentItem};
use crate::FuncType;

#[derive(Default)]
pub struct Plan {
    /// Tells it from every other plan.
    pub id: u64,
    pub ty: types::Component,
    /// The functions, resources and modules that the host must supply, each after those that its type names.
    pub imports: Vec<Import>,
    /// For each component instance, the one that made it. The first is the outermost.
    pub parents: Vec<Option<Nested>>,
    pub resources: Vec<ResourceOrigin>,
    pub core_items: Vec<CoreItem>,
    pub steps: Vec<Step>,
    pub lifted: Vec<Lifted>,
    /// The last is the component itself, as an instance.
    pub exports: Vec<Export>,
}

/// Positions in the lists of a [`Plan`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Nested(pub usize);
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ResourceIndex(pub u32);
#[derive(Clone, Copy)]
pub struct CoreIndex(pub usize);
#[derive(Clone, Copy)]
pub struct ImportIndex(pub usize);

pub struct Import {
    /// The names of the instances that it is in, and then its own.
    pub path: Vec<Box<str>>,
    pub kind: ImportKind,
}

pub enum ImportKind {
    Function(ComponentFunc),
    Resource(ResourceIndex),
    /// What the module may import, each with its position in a [`Step`]'s list, and what it must export.
    Module {
        imports: HashMap<(String, String), usize>,
        exports: Vec<String>,
    },
}

#[derive(Clone, Copy)]
pub enum ResourceOrigin {
    Imported(ImportIndex),
    Defined { owner: Nested, destructor: Option<CoreIndex> },
}

/// A function, a memory, a table, a global or a tag. An instance makes or finds each when it is first needed.
pub enum CoreItem {
    /// Of the core instance that this step made.
    Export(usize, Box<str>),
    /// A function that the canonical ABI defines, for one component instance.
    Canonical(Canonical, FuncType),
}

#[derive(Clone)]
pub enum Canonical {
    Lower(Function, Options),
    NewResource(Nested, ResourceIndex),
    DropResource(Nested, ResourceIndex),
    Representation(Nested, ResourceIndex),
    Concurrent(Nested, Builtin),
}

/// Makes one core instance.
pub struct Step {
    pub module: ModuleOrigin,
    pub imports: Vec<CoreIndex>,
}

#[derive(Clone, Copy)]
pub enum ModuleOrigin {
    Own(usize),
    Imported(ImportIndex),
}

/// A function with a component's types.
#[derive(Clone, Copy, Debug)]
pub enum Function {
    Imported(usize),
    Lifted(usize),
}

pub struct Lifted {
    pub ty: ComponentFunc,
    pub callee: CoreIndex,
    pub options: Options,
}

/// How one side of a call keeps its values.
#[derive(Clone, Copy)]
pub struct Options {
    pub owner: Nested,
    pub encoding: Encoding,
    pub memory: Option<CoreIndex>,
    pub realloc: Option<CoreIndex>,
    pub post_return: Option<CoreIndex>,
    pub is_async: bool,
    pub callback: Option<CoreIndex>,
}

pub struct Export {
    pub ty: ComponentItem,
    pub item: Exported,
}

pub enum Exported {
    Function(Function),
    Module(ModuleOrigin),
    /// Positions in [`Plan::exports`].
    Instance(ByName<usize>),
    /// Its type says all.
    Other,
}

impl Plan {
    pub fn type_of(&self, function: Function) -> &ComponentFunc {
        match function {
            Function::Lifted(index) => &self.lifted[index].ty,
            Function::Imported(index) => match &self.imports[index].kind {
                ImportKind::Function(ty) => ty,
                _ => unreachable!("that import is a function"),
            },
        }
    }

    /// What an imported module may import.
    pub fn imports_of(&self, module: ImportIndex) -> &HashMap<(String, String), usize> {
        let ImportKind::Module { imports, .. } = &self.imports[module.0].kind else { unreachable!("it is a module") };
        imports
    }

    /// What stands for a resource in the plan's types.
    pub fn placeholder(&self, index: ResourceIndex) -> ResourceType {
        ResourceType::placeholder(self.id, index)
    }

    /// An instance, and those that it is in.
    pub fn ancestry(&self, instance: Option<Nested>) -> impl Iterator<Item = Nested> {
        std::iter::successors(instance, |instance| self.parents[instance.0])
    }
}
