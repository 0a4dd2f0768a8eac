//! Resources, as the host holds them.

use std::any::TypeId;
use std::cell::{Cell, OnceCell, RefCell};
use std::fmt;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hashbrown::HashMap;

use super::calls::Running;
use super::concurrent::Scheduler;
use super::guest::Guest;
use super::journal::Journal;
use super::layout::Slot;
use super::plan::ResourceIndex;
use super::typed::TypeCheck;
use super::{CanonicalTrap, ComponentType, Lift, Lower, Type};
use crate::api::{Call, Stored, runtime_mut};
use crate::error::{bail, format_err};
use crate::runtime::Runtime;
use crate::{AsContextMut, Result, Store};

/// A type of resource. Each instance of a component that defines one has a type of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ResourceType(Identity);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Identity {
    Host(TypeId),
    Numbered(u32),
    /// The number of an instance, and a position among its resources.
    Guest(u64, u32),
    /// The same for a plan.
    Placeholder(u64, u32),
}

impl ResourceType {
    /// The type that the host's [`Resource<T>`] has.
    pub fn host<T: 'static>() -> Self {
        Self(Identity::Host(TypeId::of::<T>()))
    }

    /// A type of the host's that a number tells from the others. Its values are [`ResourceAny`]s.
    pub fn host_dynamic(number: u32) -> Self {
        Self(Identity::Numbered(number))
    }

    pub(super) fn guest(instance: u64, index: ResourceIndex) -> Self {
        Self(Identity::Guest(instance, index.0))
    }

    pub(super) fn placeholder(plan: u64, index: ResourceIndex) -> Self {
        Self(Identity::Placeholder(plan, index.0))
    }

    /// For a type in a plan.
    pub(super) fn index(self) -> ResourceIndex {
        let Identity::Placeholder(_, index) = self.0 else { unreachable!("the type is a plan's") };
        ResourceIndex(index)
    }

    /// What a type in a plan is in an instance that has these resources.
    pub(super) fn among(self, resources: &[Self]) -> Self {
        resources[self.index().0 as usize]
    }
}

/// A number that the process has not had before.
pub(super) fn unique_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Relaxed)
}

/// A resource that the host defines. It is a number of the host's choice, such as a key of a [`ResourceTable`](super::ResourceTable).
pub struct Resource<T> {
    representation: u32,
    is_owned: bool,
    kind: PhantomData<fn() -> T>,
}

impl<T: 'static> Resource<T> {
    /// One that can be given to a component, which then runs its destructor in the end.
    pub fn new_own(representation: u32) -> Self {
        Self { representation, is_owned: true, kind: PhantomData }
    }

    /// One that can only be lent.
    pub fn new_borrow(representation: u32) -> Self {
        Self { is_owned: false, ..Self::new_own(representation) }
    }

    /// Its number.
    pub fn rep(&self) -> u32 {
        self.representation
    }

    /// Whether it is more than a borrow.
    pub fn owned(&self) -> bool {
        self.is_owned
    }

    /// The same resource, for a [`Val`](super::Val).
    pub fn try_into_resource_any(self, store: impl AsContextMut) -> Result<ResourceAny> {
        ResourceAny::try_from_resource(self, store)
    }

    /// The reverse.
    pub fn try_from_resource_any(resource: ResourceAny, store: impl AsContextMut) -> Result<Self> {
        resource.try_into_resource(store)
    }
}

impl<T> fmt::Debug for Resource<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Resource").field("rep", &self.representation).field("owned", &self.is_owned).finish()
    }
}

impl<T: 'static> ComponentType for Resource<T> {
    fn matches(check: TypeCheck) -> bool {
        check.resource() == Some(ResourceType::host::<T>())
    }
}

impl<T: 'static> Lift for Resource<T> {
    fn lift(guest: &mut Guest, slot: Slot) -> Result<Self> {
        Ok(Self { is_owned: matches!(slot.ty, Type::Own(_)), ..Self::new_own(guest.read_handle(slot)?) })
    }
}

// SAFETY: it calls nothing.
unsafe impl<T: 'static> Lower for Resource<T> {
    fn lower(&self, guest: &mut Guest, slot: Slot) -> Result<()> {
        if let (Type::Own(_), false) = (slot.ty, self.is_owned) {
            return Err(CanonicalTrap::NotOwned.into());
        }
        guest.write_handle(slot, self.representation)
    }
}

/// A handle of the host's for a resource of any type, such as one that a component defines.
///
/// Give an owned one back, or end it with [`ResourceAny::resource_drop`]. A borrow that a host function gets ends with that call. Using
/// either afterwards is an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ResourceAny {
    number: u64,
    ty: ResourceType,
    is_owned: bool,
}

struct Held {
    representation: u32,
    lends: u32,
    /// Whether it goes with the loan that it stands for.
    is_scoped: bool,
    /// The instance that it came from, which knows its destructor.
    origin: Option<(Stored<Running>, ResourceIndex)>,
}

impl ResourceAny {
    /// Its type.
    pub fn ty(&self) -> ResourceType {
        self.ty
    }

    /// Whether it is more than a borrow.
    pub fn owned(&self) -> bool {
        self.is_owned
    }

    /// One for a resource of the host's.
    pub fn try_from_resource<T: 'static>(resource: Resource<T>, mut store: impl AsContextMut) -> Result<Self> {
        let held = Held { representation: resource.rep(), lends: 0, is_scoped: false, origin: None };
        Ok(Self::hold(runtime_mut(&mut store), ResourceType::host::<T>(), resource.is_owned, held))
    }

    /// The resource of the host's that it is, in place of this handle.
    pub fn try_into_resource<T: 'static>(self, mut store: impl AsContextMut) -> Result<Resource<T>> {
        if self.ty != ResourceType::host::<T>() {
            bail!("the resource is not a {}", std::any::type_name::<T>());
        }
        Ok(Resource {
            is_owned: self.is_owned,
            ..Resource::new_own(self.release(runtime_mut(&mut store))?.representation)
        })
    }

    /// Ends the handle, and runs the resource's destructor if it was owned.
    pub fn resource_drop(self, mut store: impl AsContextMut) -> Result<()> {
        self.drop_in(runtime_mut(&mut store))
    }

    /// The same, where the destructor may wait.
    pub async fn resource_drop_async(self, mut store: impl AsContextMut) -> Result<()> {
        Call::new(&mut store, move |runtime| self.drop_in(runtime))?.await
    }

    fn drop_in(self, runtime: &Runtime) -> Result<()> {
        let held = self.release(runtime)?;
        let Some((instance, resource)) = held.origin.filter(|_| self.is_owned) else { return Ok(()) };
        runtime.as_one_call(|| instance.get(runtime)?.destroy(runtime, resource, held.representation, None))
    }

    fn hold(runtime: &Runtime, ty: ResourceType, is_owned: bool, held: Held) -> Self {
        let number = unique_number();
        HostState::of(runtime).held.borrow_mut().insert(number, held);
        Self { number, ty, is_owned }
    }

    fn with_held<R>(self, runtime: &Runtime, work: impl FnOnce(&mut Held) -> R) -> Result<R> {
        let found = HostState::of(runtime).held.borrow_mut().get_mut(&self.number).map(work);
        found.ok_or_else(|| format_err!("the resource was given away or dropped, or is of another store"))
    }

    fn release(self, runtime: &Runtime) -> Result<Held> {
        if self.with_held(runtime, |held| held.lends)? > 0 {
            return Err(CanonicalTrap::StillLent.into());
        }
        Ok(HostState::of(runtime).held.borrow_mut().remove(&self.number).expect("it was just found"))
    }

    /// Whether it can be passed as this type.
    pub(super) fn check(self, runtime: &Runtime, check: TypeCheck) -> Result<()> {
        match check.ty {
            _ if check.resource() != Some(self.ty) => {
                bail!("type mismatch: the resource is not of the type that is expected")
            }
            Type::Own(_) if !self.is_owned => Err(CanonicalTrap::NotOwned.into()),
            _ => self.with_held(runtime, |_| ()),
        }
    }
}

impl ComponentType for ResourceAny {
    fn matches(check: TypeCheck) -> bool {
        check.resource().is_some()
    }
}

impl Lift for ResourceAny {
    fn lift(guest: &mut Guest, slot: Slot) -> Result<Self> {
        guest.charge(1, size_of::<(u64, Held)>())?;
        let (resource, is_owned) = (slot.resource(), matches!(slot.ty, Type::Own(_)));
        let origin = Some((guest.instance.stored(guest.runtime), resource.index()));
        let held = Held { representation: guest.read_handle(slot)?, lends: 0, is_scoped: !is_owned, origin };
        let own = Self::hold(guest.runtime, resource.among(&guest.instance.resources), is_owned, held);
        guest.ledger.host_loans.extend((!is_owned).then_some(own.number));
        Ok(own)
    }
}

// SAFETY: it calls nothing.
unsafe impl Lower for ResourceAny {
    fn lower(&self, guest: &mut Guest, slot: Slot) -> Result<()> {
        self.check(guest.runtime, TypeCheck { ty: slot.ty, resources: &guest.instance.resources })?;
        if let Type::Own(_) = slot.ty {
            return guest.write_handle(slot, self.release(guest.runtime)?.representation);
        }
        let lend = |held: &mut Held| {
            held.lends += 1;
            held.representation
        };
        let representation = self.with_held(guest.runtime, lend)?;
        guest.ledger.host_loans.push(self.number);
        guest.write_handle(slot, representation)
    }
}

/// What a store keeps for all its components.
pub(super) struct HostState {
    held: RefCell<HashMap<u64, Held>>,
    pub fuel: Cell<usize>,
    pub journal: RefCell<Journal>,
    pub scheduler: OnceCell<Scheduler>,
}

impl HostState {
    pub fn of(runtime: &Runtime) -> &Self {
        let new = || {
            Box::new(Self {
                held: RefCell::default(),
                fuel: Cell::new(128 << 20),
                journal: RefCell::default(),
                scheduler: OnceCell::new(),
            }) as _
        };
        runtime.for_components.get_or_init(new).downcast_ref().expect("nothing else is put there")
    }

    /// Ends a loan of a handle, or else the loan that it stands for. Calls nest, so its own loans end first.
    pub fn end_loan(&self, number: u64) {
        let mut all = self.held.borrow_mut();
        match all.get_mut(&number) {
            Some(held) if held.lends > 0 => held.lends -= 1,
            Some(held) if held.is_scoped => _ = all.remove(&number),
            _ => {}
        }
    }
}

impl<T> Store<T> {
    /// The most bytes that the host allocates for the values that a component passes in one call; 128 MiB by default.
    pub fn set_hostcall_fuel(&mut self, bytes: usize) {
        HostState::of(runtime_mut(self)).fuel.set(bytes);
    }
}
