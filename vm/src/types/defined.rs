//! The types that modules define, made canonical: all groups of recursive types that are written alike are one, in the
//! whole process, for as long as anything uses them. So a type is equal only to itself, and is known by an address.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, Weak};

use hashbrown::HashMap;
use patchpoint_optimizer::wasm::{Shape, Storage};

use super::{Descriptor, HeapType, Kind, RefType, ValType};
use crate::sys::{Guard, Once, fork, lock};

/// The type of a function, a struct or an array, as a module defines it. Clones are cheap.
#[derive(Clone)]
pub struct DefinedType {
    group: Arc<Group>,
    index: u32,
}

/// One type of a group.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Definition {
    pub kind: Kind,
    pub is_final: bool,
    pub supertype: Option<Link>,
    /// The fields or the element, each with whether it can be set; or the parameters, each with `true`, and the results.
    pub members: Box<[(Member, bool)]>,
}

/// A type that a definition names.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Link {
    /// The one at this position in its own group.
    Sibling(u32),
    Earlier(DefinedType),
}

#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Member {
    Packed(Storage),
    Value(ValType),
    /// A reference to the type at `index` in the same group.
    Sibling {
        is_nullable: bool,
        index: u32,
    },
}

pub(super) struct Group {
    /// `None` only as it is dropped.
    definitions: Option<Arc<[Definition]>>,
    descriptors: Vec<Descriptor>,
}

#[derive(Default)]
struct Registry {
    groups: HashMap<Arc<[Definition]>, Weak<Group>>,
    /// Definitions keep earlier groups alive, in chains as long as a module likes. So they are dropped by a loop.
    unused: Vec<Arc<[Definition]>>,
    is_dropping: bool,
}

fn lock_registry() -> Guard<'static, Registry> {
    static REGISTRY: Once<Mutex<Registry>> = Once::new();
    lock(REGISTRY.get_or_init(Mutex::default))
}

impl DefinedType {
    /// The types of a valid group.
    pub(crate) fn group(definitions: Arc<[Definition]>) -> impl Iterator<Item = Self> + use<> {
        let mut registry = lock_registry();
        let entry = registry.groups.entry(definitions.clone()).or_default();
        let group = entry.upgrade().unwrap_or_else(|| {
            let group = Arc::new_cyclic(|group| Group {
                descriptors: describe(&definitions, group),
                definitions: Some(definitions.clone()),
            });
            *entry = Arc::downgrade(&group);
            group
        });
        (0..definitions.len() as u32).map(move |index| Self { group: group.clone(), index })
    }

    /// The type that has this descriptor, if a module or the host defined it.
    pub(crate) fn of(descriptor: &Descriptor) -> Option<Self> {
        let (group, index) = descriptor.origin.as_ref()?;
        Some(Self { group: group.upgrade()?, index: *index })
    }

    /// The type of a value that a member of its definition holds, or an `i32` for a packed one.
    pub(crate) fn value_type(&self, member: &Member) -> ValType {
        match *member {
            Member::Value(ref ty) => ty.clone(),
            Member::Sibling { is_nullable, index } => {
                ValType::Ref(RefType::new(is_nullable, HeapType::Concrete(self.sibling(index))))
            }
            Member::Packed(_) => ValType::I32,
        }
    }

    pub(crate) fn descriptor(&self) -> &Descriptor {
        &self.group.descriptors[self.index as usize]
    }

    pub(crate) fn definition(&self) -> &Definition {
        &self.group.definitions.as_ref().expect("the group is in use")[self.index as usize]
    }

    /// The type at `index` in the same group.
    pub(crate) fn sibling(&self, index: u32) -> Self {
        Self { group: self.group.clone(), index }
    }

    pub(crate) fn shape(&self) -> Shape {
        Shape { depth: self.descriptor().depth(), ..self.definition().layout() }
    }
}

impl Definition {
    /// Its shape, but for its depth.
    fn layout(&self) -> Shape {
        let mut fields = self.members.iter().map(|(member, is_mutable)| (member.storage(), *is_mutable));
        let shape = match self.kind {
            Kind::Struct => Shape::of_struct(fields),
            Kind::Array => {
                fields.next().map(|(storage, is_mutable)| Shape::of_array(storage, is_mutable)).unwrap_or_default()
            }
            _ => Shape::default(),
        };
        Shape { is_final: self.is_final, ..shape }
    }
}

impl Member {
    fn storage(&self) -> Storage {
        match self {
            Self::Packed(storage) => *storage,
            Self::Value(ty) => Storage::of(ty.held_as()),
            Self::Sibling { .. } => Storage::Ref,
        }
    }
}

/// The descriptors hold each other's addresses, so the list never grows once it is made.
fn describe(definitions: &[Definition], group: &Weak<Group>) -> Vec<Descriptor> {
    let mut descriptors: Vec<_> = definitions.iter().map(|ty| Descriptor::new(ty.kind, &ty.layout())).collect();
    for (index, definition) in definitions.iter().enumerate() {
        let (earlier, rest) = descriptors.split_at_mut(index);
        rest[0].origin = Some((group.clone(), index as u32));
        rest[0].descend_from(definition.supertype.as_ref().map(|supertype| match supertype {
            Link::Sibling(index) => &earlier[*index as usize],
            Link::Earlier(ty) => ty.descriptor(),
        }));
    }
    descriptors
}

impl Drop for Group {
    fn drop(&mut self) {
        let Some(definitions) = self.definitions.take() else { return };
        let (_delay, mut registry) = (fork::delay(), lock_registry());
        // Another thread may have made the group anew.
        if registry.groups.get(&definitions).is_some_and(|group| group.strong_count() == 0) {
            let key = registry.groups.remove_entry(&definitions).map(|(key, _)| key);
            registry.unused.extend(key);
        }
        registry.unused.push(definitions);
        if std::mem::replace(&mut registry.is_dropping, true) {
            return;
        }
        while let Some(definitions) = registry.unused.pop() {
            drop((registry, definitions));
            registry = lock_registry();
        }
        registry.is_dropping = false;
    }
}

impl PartialEq for DefinedType {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.descriptor(), other.descriptor())
    }
}

impl Eq for DefinedType {}

impl Hash for DefinedType {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.descriptor(), state);
    }
}

/// The whole definition can be far longer than its module, so this says only what kind it is.
impl fmt::Debug for DefinedType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.descriptor().kind() {
            Kind::Struct => "(struct …)",
            Kind::Array => "(array …)",
            _ => "(func …)",
        })
    }
}
