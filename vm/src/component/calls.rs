//! A component's instance as it runs: the calls into it, out of it, and between the instances inside it.
//!
//! A lowered function is a host function of the core instance that imports it. All the core calls that one call from the host leads to,
//! `realloc` and destructors too, are [parts of one call](Runtime::as_one_call), so an async one can be suspended in any of them.

use std::cell::{Cell, OnceCell, RefCell};
use std::sync::Arc;

use super::concurrent::{RETURNED, Scheduler, Turns};
use super::copying::copy;
use super::guest::Guest;
use super::handles::{Entry, Handle, Handles};
use super::layout::{MOST_FLAT_RESULTS, Slot};
use super::linker::{Body, Supplied};
use super::plan::{
    Canonical, CoreIndex, CoreItem, Function, Lifted, ModuleOrigin, Nested, Options, Plan, ResourceIndex,
    ResourceOrigin, Step,
};
use super::resources::{HostState, unique_number};
use super::types::ComponentFunc;
use super::{CanonicalTrap, Component, ResourceType, journal};
use crate::api::Stored;
use crate::error::{Printable, format_err};
use crate::runtime::{Context, LinearMemory, Runtime, Words};
use crate::{Error, Extern, Func, Module, Result, ThrownException, Val, execute};

/// An instance of an outermost component. Its store keeps it.
pub struct Running {
    pub component: Component,
    pub imports: Arc<[Supplied]>,
    /// What the plan's resources are here.
    pub resources: Vec<ResourceType>,
    pub nested: Vec<NestedState>,
    core_instances: RefCell<Vec<crate::Instance>>,
    core_items: Vec<OnceCell<Extern>>,
}

#[derive(Default)]
pub struct NestedState {
    pub handles: RefCell<Handles>,
    /// Numbers its calls.
    pub calls: Cell<u32>,
    /// It stays set after a trap.
    is_entered: Cell<bool>,
    /// It may not call out.
    is_confined: Cell<bool>,
    pub turns: Turns,
}

impl Running {
    /// The imports must have been checked against the component, and be for this store's type of data.
    pub fn start<'s>(runtime: &'s Runtime, component: &Component, imports: &Arc<[Supplied]>) -> Result<&'s Self> {
        let (plan, id) = (&*component.plan, unique_number());
        let resource = |(index, origin): (u32, &ResourceOrigin)| match *origin {
            ResourceOrigin::Imported(import) => imports[import.0].resource().0,
            ResourceOrigin::Defined { .. } => ResourceType::guest(id, ResourceIndex(index)),
        };
        let instance = runtime.objects.keep(Self {
            component: component.clone(),
            imports: imports.clone(),
            resources: (0..).zip(&plan.resources).map(resource).collect(),
            nested: plan.parents.iter().map(|_| NestedState::default()).collect(),
            core_instances: RefCell::default(),
            core_items: vec![OnceCell::new(); plan.core_items.len()],
        });
        runtime.as_one_call(|| plan.steps.iter().try_for_each(|step| instance.take(runtime, step)))?;
        Ok(instance)
    }

    pub fn plan(&self) -> &Plan {
        &self.component.plan
    }

    pub fn stored(&self, runtime: &Runtime) -> Stored<Self> {
        // SAFETY: one is only ever made in its store's keeping, and used with that store.
        unsafe { Stored::new(runtime, self) }
    }

    pub fn module(&self, origin: ModuleOrigin) -> &Module {
        match origin {
            ModuleOrigin::Own(index) => &self.component.modules()[index],
            ModuleOrigin::Imported(index) => self.imports[index.0].module(),
        }
    }

    fn take(&self, runtime: &Runtime, step: &Step) -> Result<()> {
        let (module, item) = (self.module(step.module), |&index: &CoreIndex| self.core_item(runtime, index).cloned());
        let imports: Result<Vec<_>> = match step.module {
            ModuleOrigin::Imported(index) => {
                let imports = self.plan().imports_of(index);
                module
                    .imports()
                    .map(|it| item(&step.imports[imports[&(it.module().into(), it.name().into())]]))
                    .collect()
            }
            ModuleOrigin::Own(_) => step.imports.iter().map(item).collect(),
        };
        let imports = imports?;
        let instance = runtime.within_call(|| crate::Instance::new_in(runtime, module, &imports));
        self.core_instances.borrow_mut().push(instance.map_err(|error| stop_exception(runtime, error))?);
        Ok(())
    }

    fn core_item(&self, runtime: &Runtime, index: CoreIndex) -> Result<&Extern> {
        if let Some(item) = self.core_items[index.0].get() {
            return Ok(item);
        }
        let item = match &self.plan().core_items[index.0] {
            CoreItem::Export(step, name) => {
                let item = self.core_instances.borrow()[*step].export_in(runtime, name);
                item.ok_or_else(|| format_err!("a core module does not export `{}`", Printable(name)))?
            }
            CoreItem::Canonical(canonical, ty) => {
                let (own, canonical) = (self.stored(runtime), canonical.clone());
                let body = move |runtime: &Runtime, _: Option<&Context>, words| {
                    own.get(runtime)?.serve(runtime, &canonical, words)
                };
                Func::of_host(runtime, Arc::new(execute::host_function(ty.clone(), body))).into()
            }
        };
        Ok(self.core_items[index.0].get_or_init(|| item))
    }

    pub(super) fn memory<'s>(&self, runtime: &'s Runtime, index: CoreIndex) -> Result<&'s LinearMemory> {
        let Extern::Memory(memory) = self.core_item(runtime, index)? else { return Err(wrong_module()) };
        memory.0.get(runtime)
    }

    pub(super) fn call_core(
        &self,
        runtime: &Runtime,
        index: CoreIndex,
        arguments: &[Val],
        results: &mut [Val],
    ) -> Result<()> {
        let Extern::Func(function) = self.core_item(runtime, index)? else { return Err(wrong_module()) };
        runtime
            .within_call(|| function.call_in(runtime, arguments, results))
            .map_err(|error| stop_exception(runtime, error))
    }

    /// Calls a `realloc` or a `post-return` function.
    pub(super) fn call_confined(
        &self,
        runtime: &Runtime,
        owner: Nested,
        index: CoreIndex,
        arguments: &[Val],
        results: &mut [Val],
    ) -> Result<()> {
        self.nested[owner.0].is_confined.set(true);
        self.call_core(runtime, index, arguments, results).map(|()| self.nested[owner.0].is_confined.set(false))
    }

    /// The marks of what a call from `caller`, or from the host, enters: the callee and the instances around it, but for those that the
    /// caller is in too.
    fn entered(&self, callee: Nested, caller: Option<Nested>) -> impl Iterator<Item = &Cell<bool>> {
        let is_new = move |instance: &Nested| !self.plan().ancestry(caller).any(|own| own == *instance);
        self.plan().ancestry(Some(callee)).take_while(is_new).map(|instance| &self.nested[instance.0].is_entered)
    }

    /// None of those may be running already.
    pub(super) fn may_enter(&self, callee: Nested, caller: Option<Nested>) -> bool {
        !self.entered(callee, caller).any(Cell::get)
    }

    /// Leaves an instance as a trap does.
    pub(super) fn poison(&self, instance: Nested) {
        self.entered(instance, None).for_each(|is_entered| is_entered.set(true));
    }

    /// Runs `work` as such a call.
    pub(super) fn entering<R>(
        &self,
        callee: Nested,
        caller: Option<Nested>,
        work: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        if !self.may_enter(callee, caller) {
            return Err(CanonicalTrap::CannotEnter.into());
        }
        self.entered(callee, caller).for_each(|is_entered| is_entered.set(true));
        work().inspect(|_| self.entered(callee, caller).for_each(|is_entered| is_entered.set(false)))
    }

    /// Calls a function that is not `async`. `exchange` is called twice: to write the arguments, and then to read the results.
    pub(super) fn call(
        &self,
        runtime: &Runtime,
        function: &Lifted,
        caller: Option<Nested>,
        exchange: &mut Exchange,
    ) -> Result<()> {
        let owner = function.options.owner;
        self.entering(owner, caller, || {
            self.nested[owner.0].turns.apart(|| self.call_entered(runtime, function, exchange))
        })
    }

    /// The same for any function that has no callback, once its instance has been entered.
    pub(super) fn call_entered(&self, runtime: &Runtime, function: &Lifted, exchange: &mut Exchange) -> Result<()> {
        let (Lifted { ty, callee, options }, mut returned) = (function, [Val::I32(0); MOST_FLAT_RESULTS]);
        let mut guest = Guest::new(runtime, self, *options)?;
        let arguments = guest.receive_arguments(ty, exchange)?;
        let returned = &mut returned[..ty.results.flat().len().min(MOST_FLAT_RESULTS)];
        self.call_core(runtime, *callee, &arguments, returned)?;

        guest.flat[0] = returned.first().map_or(Ok(0), bits_of)?;
        let slot = guest.flat_or_at(&ty.results, MOST_FLAT_RESULTS, 0)?;
        guest.check_borrows_dropped()?;
        exchange(Stage::Results, &mut guest, slot)?;
        options.post_return.map_or(Ok(()), |after| self.call_confined(runtime, options.owner, after, returned, &mut []))
    }

    /// The body of each core function that the ABI defines.
    fn serve(&self, runtime: &Runtime, canonical: &Canonical, words: Words) -> Result<()> {
        let (number, leaving) = (words.get(0) as u32, |owner: Nested| match &self.nested[owner.0] {
            state if state.is_confined.get() => Err(CanonicalTrap::CannotLeave),
            state => Ok(&state.handles),
        });
        match *canonical {
            Canonical::Concurrent(owner, ref builtin) => {
                if !builtin.stays_inside() {
                    leaving(owner)?;
                }
                builtin.run(runtime, self, owner, words)?;
            }
            Canonical::Lower(function, options) => {
                leaving(options.owner)?;
                self.call_out(runtime, function, options, words)?;
            }
            Canonical::NewResource(owner, resource) => {
                let handle = Handle { resource, representation: number, scope: None, lends: 0 };
                words.set(0, leaving(owner)?.borrow_mut().add(runtime, Entry::Resource(handle))?.into());
            }
            Canonical::Representation(owner, resource) => {
                words.set(
                    0,
                    self.nested[owner.0]
                        .handles
                        .borrow_mut()
                        .get(number, resource, &self.resources)?
                        .representation
                        .into(),
                );
            }
            Canonical::DropResource(owner, resource) => {
                let handle = leaving(owner)?.borrow_mut().remove(number, resource, &self.resources)?;
                if handle.scope.is_none() {
                    self.destroy(runtime, resource, handle.representation, Some(owner))?;
                }
            }
        }
        Ok(())
    }

    fn call_out(&self, runtime: &Runtime, function: Function, options: Options, words: Words) -> Result<()> {
        let (ty, mut guest) = (self.plan().type_of(function), Guest::new(runtime, self, options)?);
        guest.begin_call(ty, words);
        let ended = |guest: Guest| if options.is_async { RETURNED } else { guest.flat[0] };
        let result = match function {
            Function::Lifted(index) if ty.is_async => {
                Scheduler::of(runtime).call_component(&guest, &self.plan().lifted[index])?
            }
            Function::Lifted(index) => {
                let (arguments, results) = (guest.arguments(ty)?, guest.results(ty)?);
                self.call(runtime, &self.plan().lifted[index], Some(options.owner), &mut |stage, callee, slot| {
                    match stage {
                        Stage::Arguments => copy(&mut guest, arguments, callee, slot),
                        Stage::Results => copy(callee, slot, &mut guest, results),
                    }
                })?;
                ended(guest)
            }
            Function::Imported(index) => match &self.imports[index].function().body {
                Body::Concurrent(start) => Scheduler::of(runtime).call_host(&guest, ty, start)?,
                Body::Plain(body) => {
                    let (arguments, results) = (guest.arguments(ty)?, guest.results(ty)?);
                    journal::around(index, HostCall { guest: &mut guest, ty, arguments, results }, body)?;
                    ended(guest)
                }
            },
        };
        if options.is_async || ty.results.flat().len() == MOST_FLAT_RESULTS {
            words.set(0, result);
        }
        Ok(())
    }

    /// Runs a resource's destructor, for `caller` or for the host.
    pub(super) fn destroy(
        &self,
        runtime: &Runtime,
        resource: ResourceIndex,
        representation: u32,
        caller: Option<Nested>,
    ) -> Result<()> {
        match self.plan().resources[resource.0 as usize] {
            ResourceOrigin::Defined { owner, destructor } => self.entering(owner, caller, || {
                destructor.map_or(Ok(()), |index| {
                    let arguments = [Val::I32(representation.cast_signed())];
                    self.nested[owner.0].turns.apart(|| self.call_core(runtime, index, &arguments, &mut []))
                })
            }),
            ResourceOrigin::Imported(_) if HostState::of(runtime).journal.borrow().is_replaying() => Ok(()),
            ResourceOrigin::Imported(index) => self.imports[index.0].resource().1(runtime, representation),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Stage {
    Arguments,
    Results,
}

pub type Exchange<'a> = dyn FnMut(Stage, &mut Guest, Slot) -> Result<()> + 'a;

/// A component's call of one of the host's functions.
pub struct HostCall<'a, 's> {
    pub guest: &'a mut Guest<'s>,
    pub ty: &'s ComponentFunc,
    pub arguments: Slot<'s>,
    pub results: Slot<'s>,
}

fn bits_of(value: &Val) -> Result<u64> {
    match *value {
        Val::I32(number) => Ok(number.cast_unsigned().into()),
        Val::I64(number) => Ok(number.cast_unsigned()),
        Val::F32(bits) => Ok(bits.into()),
        Val::F64(bits) => Ok(bits),
        _ => Err(wrong_module()),
    }
}

fn wrong_module() -> Error {
    format_err!("an export of a core module that the host supplied does not have the type that the component declares")
}

/// No exception passes from one component to another, or to the host.
fn stop_exception(runtime: &Runtime, error: Error) -> Error {
    if !error.is::<ThrownException>() {
        return error;
    }
    runtime.pending_exception().set(0);
    error.with_cause(CanonicalTrap::Exception)
}
