//! References: all that C holds by a pointer which it can copy, compare and attach data to.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, PoisonError};

use patchpoint::{Error, Extern, Instance, Module, OwnedRooted};

use crate::declare::{Borrowed, Finalizer, HostData, Items, Out};
use crate::store::{Store, StorePointer};
use crate::vectors::{Vector, owned, vector};

/// What a reference or a type is known to be.
pub mod kinds {
    macro_rules! kinds {
        ($($kind:ident)*) => { $(pub enum $kind {})* };
    }
    kinds!(Any Extern Func Global Table Memory Tag Instance Module Trap Foreign);
}

/// Two references are the same if they share this. It holds what the host has attached.
pub type Identity = Arc<Mutex<Option<HostData>>>;

/// What a store owns for as long as it lives.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Part {
    Extern(Extern),
    Instance(Instance),
}

#[derive(Clone)]
pub enum Item {
    Part(Part),
    Module(Module),
    Trap(Arc<Error>),
    Foreign,
    /// An object of the program's, which C can only pass back.
    Object(Arc<Object>),
}

pub enum Object {
    Extern(OwnedRooted<patchpoint::ExternRef>),
    Any(OwnedRooted<patchpoint::AnyRef>),
    Exn(OwnedRooted<patchpoint::ExnRef>),
}

/// One of the kind `K`. All kinds are laid out alike, so that C can cast between them.
#[repr(C)]
pub struct Reference<K> {
    pub store: StorePointer,
    pub item: Item,
    identity: Identity,
    kind: PhantomData<fn() -> K>,
}

impl<K> Clone for Reference<K> {
    fn clone(&self) -> Self {
        Self { store: self.store, item: self.item.clone(), identity: self.identity.clone(), kind: PhantomData }
    }
}

impl<K> Reference<K> {
    /// `item` must be of the kind.
    pub fn new(store: &Store, item: Item) -> Box<Self> {
        let identity = match &item {
            Item::Part(part) => store.identities.borrow_mut().entry(part.clone()).or_default().clone(),
            _ => Identity::default(),
        };
        Box::new(Self { store: store.pointer(), item, identity, kind: PhantomData })
    }

    pub fn of_extern(store: &Store, item: impl Into<Extern>) -> Box<Self> {
        Self::new(store, Item::Part(Part::Extern(item.into())))
    }

    pub fn as_extern(&self) -> Option<Extern> {
        if let Item::Part(Part::Extern(item)) = &self.item { Some(item.clone()) } else { None }
    }

    pub fn cast<L>(&self) -> &Reference<L> {
        // SAFETY: the kind takes no room.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }

    fn attach(&self, data: HostData) {
        // The earlier data's finalizer may use the reference.
        let earlier = self.identity.lock().unwrap_or_else(PoisonError::into_inner).replace(data);
        drop(earlier);
    }
}

macro_rules! common {
    ($name:literal, $kind:ident) => {
        owned!($name, Reference<kinds::$kind>);
        functions! {
            fn ["wasm_" $name "_copy"](original: Option<&Reference<kinds::$kind>>) -> Option<Box<Reference<kinds::$kind>>> {
                original.cloned().map(Box::new)
            }
            fn ["wasm_" $name "_same"](a: Option<&Reference<kinds::$kind>>, b: Option<&Reference<kinds::$kind>>) -> bool {
                a.map(|a| Arc::as_ptr(&a.identity)) == b.map(|b| Arc::as_ptr(&b.identity))
            }
            fn ["wasm_" $name "_get_host_info"](reference: Option<&Reference<kinds::$kind>>) -> *mut c_void {
                let data = reference.and_then(|reference| Some(reference.identity.lock().ok()?.as_ref()?.0));
                data.unwrap_or(std::ptr::null_mut())
            }
            fn ["wasm_" $name "_set_host_info"](reference: Borrowed<Reference<kinds::$kind>>, info: *mut c_void) {
                reference.attach(HostData(info, None));
            }
            fn ["wasm_" $name "_set_host_info_with_finalizer"](
                reference: Borrowed<Reference<kinds::$kind>>, info: *mut c_void, finalizer: Finalizer,
            ) {
                reference.attach(HostData(info, finalizer));
            }
        }
    };
}

macro_rules! casts {
    ($name:literal, $kind:ident, $pattern:pat, $wider_name:literal, $wider:ident) => {
        functions! {
            fn ["wasm_" $name "_as_" $wider_name](
                own: Option<Borrowed<Reference<kinds::$kind>>>,
            ) -> Option<Borrowed<Reference<kinds::$wider>>> {
                own.map(|own| Borrowed(own.0.cast()))
            }
            fn ["wasm_" $name "_as_" $wider_name "_const"](own: Option<&Reference<kinds::$kind>>) -> Option<&Reference<kinds::$wider>> {
                own.map(Reference::cast)
            }
            fn ["wasm_" $wider_name "_as_" $name](
                any: Option<Borrowed<Reference<kinds::$wider>>>,
            ) -> Option<Borrowed<Reference<kinds::$kind>>> {
                any.filter(|any| matches!(any.item, $pattern)).map(|any| Borrowed(any.0.cast()))
            }
            fn ["wasm_" $wider_name "_as_" $name "_const"](any: Option<&Reference<kinds::$wider>>) -> Option<&Reference<kinds::$kind>> {
                any.filter(|any| matches!(any.item, $pattern)).map(Reference::cast)
            }
        }
    };
}

macro_rules! references {
    ($($name:literal: $kind:ident $(also $wider_name:literal $wider:ident)? = $pattern:pat,)*) => {$(
        common!($name, $kind);
        casts!($name, $kind, $pattern, "ref", Any);
        $(casts!($name, $kind, $pattern, $wider_name, $wider);)?
    )*};
}

common!("ref", Any);
references! {
    "trap": Trap = Item::Trap(_),
    "foreign": Foreign = Item::Foreign,
    "module": Module = Item::Module(_),
    "instance": Instance = Item::Part(Part::Instance(_)),
    "extern": Extern = Item::Part(Part::Extern(_)),
    "func": Func also "extern" Extern = Item::Part(Part::Extern(Extern::Func(_))),
    "global": Global also "extern" Extern = Item::Part(Part::Extern(Extern::Global(_))),
    "table": Table also "extern" Extern = Item::Part(Part::Extern(Extern::Table(_))),
    "memory": Memory also "extern" Extern = Item::Part(Part::Extern(Extern::Memory(_))),
}

pub type Externs = Vector<Option<Box<Reference<kinds::Extern>>>>;
vector!("extern", Option<Box<Reference<kinds::Extern>>>);

functions! {
    fn ["wasm_foreign_new"](store: Borrowed<Store>) -> Box<Reference<kinds::Foreign>> {
        Reference::new(&store, Item::Foreign)
    }
}
