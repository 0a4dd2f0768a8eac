//! Resumable calls, which stop where a host function fails or the fuel runs out, and leave the store to the host meanwhile.

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;

use super::store::runtime_mut;
use crate::error::bail;
use crate::runtime::{Runtime, Step, Suspension, Ticket, Words};
use crate::{AsContextMut, Error, Func, FuncType, Result, TypedFunc, Val, WasmParams, WasmResults};

/// How a [resumable call](TypedFunc::call_resumable) stopped. Dropping one that has not finished ends it, and the store frees its
/// stacks at its next resumable call or `gc`, or when it is dropped.
#[derive(Debug)]
pub enum TypedResumableCall<Results> {
    /// It returned.
    Finished(Results),
    /// A host function that it called failed.
    HostTrap(TypedResumableCallHostTrap<Results>),
    /// The fuel ran out.
    OutOfFuel(TypedResumableCallOutOfFuel<Results>),
}

/// A call that waits for the results of a host function which failed. The store can be used freely meanwhile.
pub struct TypedResumableCallHostTrap<Results> {
    ticket: Ticket,
    error: Error,
    ty: FuncType,
    /// Where the results go, on the call's stacks.
    words: Words,
    results: PhantomData<fn() -> Results>,
}

// SAFETY: the words are written only beside an exclusive borrow of the store that owns them.
unsafe impl<Results> Send for TypedResumableCallHostTrap<Results> {}
// SAFETY: as above.
unsafe impl<Results> Sync for TypedResumableCallHostTrap<Results> {}

/// A call that waits for fuel. The store is paused meanwhile, as in a [deadline callback](crate::Store::epoch_deadline_callback).
pub struct TypedResumableCallOutOfFuel<Results> {
    ticket: Ticket,
    required: u64,
    results: PhantomData<fn() -> Results>,
}

impl<Results: 'static> TypedResumableCall<Results> {
    fn start(runtime: &Runtime, work: impl FnOnce(&Runtime) -> Result<Results> + Send + 'static) -> Result<Self> {
        // SAFETY: each caller has the store exclusively, and a store ends its calls before it goes.
        Self::go_on(runtime, unsafe { runtime.add_resumable(|runtime| Box::new(work(runtime)) as Box<dyn Any>) }?)
    }

    fn go_on(runtime: &Runtime, ticket: Ticket) -> Result<Self> {
        let results = PhantomData;
        match runtime.resume(&ticket) {
            Step::Finished(outcome) => {
                outcome.downcast::<Result<Results>>().expect("`start` chose the type").map(Self::Finished)
            }
            Step::Suspended(Suspension::HostError(error, ty, words)) => {
                Ok(Self::HostTrap(TypedResumableCallHostTrap { ticket, error, ty, words, results }))
            }
            Step::Suspended(Suspension::OutOfFuel(required)) => {
                Ok(Self::OutOfFuel(TypedResumableCallOutOfFuel { ticket, required, results }))
            }
            Step::Suspended(Suspension::Pending) => unreachable!("only an async call waits for a future"),
        }
    }
}

impl<Results: 'static> TypedResumableCallHostTrap<Results> {
    /// What the host function returned.
    pub fn host_error(&self) -> &Error {
        &self.error
    }

    /// The same, and ends the call.
    pub fn into_host_error(self) -> Error {
        self.error
    }

    /// The host function's type.
    pub fn host_func_ty(&self) -> &FuncType {
        &self.ty
    }

    /// Goes on as if the host function had returned these values.
    pub fn resume(self, mut store: impl AsContextMut, inputs: &[Val]) -> Result<TypedResumableCall<Results>> {
        let runtime = runtime_mut(&mut store);
        self.ticket.check(runtime).and_then(|()| runtime.check_not_paused())?;
        if inputs.len() != self.ty.results().len() {
            bail!("{} was resumed with {} results", self.ty, inputs.len());
        }
        Val::write_all(runtime, self.ty.result_types(), inputs, self.words)?;
        TypedResumableCall::go_on(runtime, self.ticket)
    }
}

impl<Results: 'static> TypedResumableCallOutOfFuel<Results> {
    /// The least fuel with which it gets any further.
    pub fn required_fuel(&self) -> u64 {
        self.required
    }

    /// Goes on with the fuel that the store has now.
    pub fn resume(self, mut store: impl AsContextMut) -> Result<TypedResumableCall<Results>> {
        let runtime = runtime_mut(&mut store);
        self.ticket.check(runtime)?;
        TypedResumableCall::go_on(runtime, self.ticket)
    }
}

impl<Results> fmt::Debug for TypedResumableCallHostTrap<Results> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl<Results> fmt::Debug for TypedResumableCallOutOfFuel<Results> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} more units are needed", self.required)
    }
}

impl<Params: WasmParams, Results: WasmResults> TypedFunc<Params, Results> {
    /// Calls it so that it can go on after a host function has failed or the fuel has run out. Within a host function, running
    /// out of fuel is a trap.
    pub fn call_resumable(&self, mut store: impl AsContextMut, params: Params) -> Result<TypedResumableCall<Results>> {
        let function = *self;
        TypedResumableCall::start(runtime_mut(&mut store), move |runtime| function.call_in(runtime, params))
    }
}

/// As [`TypedResumableCall`], where the results go in a slice.
#[derive(Debug)]
pub enum ResumableCall {
    /// It returned.
    Finished,
    /// A host function that it called failed.
    HostTrap(ResumableCallHostTrap),
    /// The fuel ran out.
    OutOfFuel(ResumableCallOutOfFuel),
}

/// As [`TypedResumableCallHostTrap`].
#[derive(Debug)]
pub struct ResumableCallHostTrap(TypedResumableCallHostTrap<Vec<Val>>);

/// As [`TypedResumableCallOutOfFuel`].
#[derive(Debug)]
pub struct ResumableCallOutOfFuel(TypedResumableCallOutOfFuel<Vec<Val>>);

impl ResumableCall {
    fn of(call: TypedResumableCall<Vec<Val>>, results: &mut [Val]) -> Result<Self> {
        Ok(match call {
            TypedResumableCall::Finished(values) if values.len() != results.len() => {
                bail!("the call gave {} results, and has room for {}", values.len(), results.len())
            }
            TypedResumableCall::Finished(values) => {
                results.copy_from_slice(&values);
                Self::Finished
            }
            TypedResumableCall::HostTrap(call) => Self::HostTrap(ResumableCallHostTrap(call)),
            TypedResumableCall::OutOfFuel(call) => Self::OutOfFuel(ResumableCallOutOfFuel(call)),
        })
    }
}

impl ResumableCallHostTrap {
    /// What the host function returned.
    pub fn host_error(&self) -> &Error {
        self.0.host_error()
    }

    /// The same, and ends the call.
    pub fn into_host_error(self) -> Error {
        self.0.into_host_error()
    }

    /// The host function's type.
    pub fn host_func_ty(&self) -> &FuncType {
        self.0.host_func_ty()
    }

    /// Goes on as if the host function had returned `inputs`.
    pub fn resume(self, store: impl AsContextMut, inputs: &[Val], results: &mut [Val]) -> Result<ResumableCall> {
        ResumableCall::of(self.0.resume(store, inputs)?, results)
    }
}

impl ResumableCallOutOfFuel {
    /// The least fuel with which it gets any further.
    pub fn required_fuel(&self) -> u64 {
        self.0.required_fuel()
    }

    /// Goes on with the fuel that the store has now.
    pub fn resume(self, store: impl AsContextMut, results: &mut [Val]) -> Result<ResumableCall> {
        ResumableCall::of(self.0.resume(store)?, results)
    }
}

impl Func {
    /// As [`TypedFunc::call_resumable`].
    pub fn call_resumable(
        &self,
        mut store: impl AsContextMut,
        params: &[Val],
        results: &mut [Val],
    ) -> Result<ResumableCall> {
        let (function, params, mut values) = (*self, params.to_vec(), results.to_vec());
        let work = move |runtime: &Runtime| function.call_in(runtime, &params, &mut values).map(|()| values);
        ResumableCall::of(TypedResumableCall::start(runtime_mut(&mut store), work)?, results)
    }
}
