//! References to functions, and the host's functions.

use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::sync::Arc;

use patchpoint_optimizer::wasm::Signature;

use super::{Context, Handle, Runtime, Unwind, Words};
use crate::code::Function;
use crate::types::{Descriptor, Header, MOST_VALUES};
use crate::{FuncType, Result};

/// What a `funcref` points to. Native code reads it.
#[repr(C)]
pub(crate) struct FunctionReference {
    /// Its type.
    pub header: Header,
    /// The function's instance; `None` for the host's.
    pub context: Option<Handle<Context>>,
    /// A [`Function`] if there is an instance, else a [`HostFunction`].
    pub function: *const (),
    /// The function's canonical type and its index, in its own module.
    pub ty: u32,
    pub index: u32,
}

pub(crate) enum Target<'a> {
    Wasm(&'a Context, &'a Function),
    Host(&'a HostFunction),
}

impl FunctionReference {
    /// A reference to a function of the host, which `runtime` keeps from now on.
    pub fn to_host(runtime: &Runtime, function: Arc<HostFunction>) -> &Self {
        let (pointer, header) = (Arc::as_ptr(&function).cast(), function.ty.descriptor().header());
        let reference = Self { header, context: None, function: pointer, ty: u32::MAX, index: u32::MAX };
        &runtime.objects.keep((reference, function)).0
    }

    #[inline(always)]
    pub fn target(&self) -> Target<'_> {
        // SAFETY: `context` says which type it is, and the store keeps the instance or the host function alive.
        unsafe {
            match &self.context {
                Some(context) => Target::Wasm(context, &*self.function.cast()),
                None => Target::Host(&*self.function.cast()),
            }
        }
    }

    /// The function, if it is one of this instance's own.
    #[inline(always)]
    pub fn function_in(&self, context: &Context) -> Option<&Function> {
        let is_own = self.context.as_deref().is_some_and(|own| ptr::eq(own, context));
        // SAFETY: a reference with an instance points to a function of that instance's module.
        is_own.then(|| unsafe { &*self.function.cast() })
    }

    /// What stands for it in its instance's [flat table](super::flat_table).
    pub fn key(&self) -> u64 {
        !(u64::from(self.index) << u32::BITS | u64::from(self.ty))
    }

    /// Whether it has this type or a subtype.
    #[inline(always)]
    pub fn matches(&self, ty: &Descriptor) -> bool {
        // SAFETY: its function keeps its type alive.
        self.header == ty.header() || unsafe { self.header.descriptor() }.is_subtype_of(ty)
    }

    pub fn func_type(&self) -> &FuncType {
        match self.target() {
            Target::Host(host) => &host.ty,
            Target::Wasm(context, _) => context.code.module.function_type(self.index),
        }
    }
}

/// The body of a host function. It gets the store and the calling instance, if there is one. It reads all its arguments
/// before it runs the host's code, and writes its results after.
pub(crate) trait Body: Fn(&Runtime, Option<&Context>, Words) -> Result<()> + Send + Sync + 'static {}

impl<B: Fn(&Runtime, Option<&Context>, Words) -> Result<()> + Send + Sync + 'static> Body for B {}

#[repr(C)]
pub struct HostFunction {
    /// The address at which native code calls it.
    entry: usize,
    pub(crate) ty: FuncType,
    pub(crate) signature: Signature,
    body: Box<dyn Body>,
}

impl HostFunction {
    /// # Panics
    /// If the type has more parameters or results than any module could ask for.
    ///
    /// # Safety
    /// `entry` must be the way from native code to a function of this type and body.
    pub(crate) unsafe fn new(ty: FuncType, body: impl Body, entry: usize) -> Self {
        let most = ty.params().len().max(ty.results().len());
        assert!(most <= MOST_VALUES, "a function has at most {MOST_VALUES} parameters and as many results");
        Self { entry, signature: ty.signature(), ty, body: Box::new(body) }
    }

    pub(crate) fn body(&self) -> &dyn Body {
        &*self.body
    }

    /// Calls it with the arguments in `words`, where it leaves its results. Those words are free meanwhile.
    #[inline]
    pub(crate) fn call(&self, runtime: &Runtime, caller: Option<&Context>, words: Words) -> Result<(), Unwind> {
        runtime.task.with_top(words, || runtime.run_host(self, words, || (self.body)(runtime, caller, words)))
    }
}

impl Runtime {
    /// Runs a host function's body, in a scope of its own for references. Its results go in `words`.
    #[inline(always)]
    pub fn run_host(&self, host: &HostFunction, words: Words, body: impl FnOnce() -> Result<()>) -> Result<(), Unwind> {
        let scope = self.roots.open_scope();
        let outcome = self.task.in_host_mode(|| panic::catch_unwind(AssertUnwindSafe(body)));
        self.roots.close_scope(scope);
        match outcome {
            Ok(Ok(())) => {
                // An exception that reached the function ends there.
                self.task.thrown.set(0);
                Ok(())
            }
            Ok(Err(error)) => self.recover(error, &host.ty, words),
            Err(payload) => Err(self.panic(payload)),
        }
    }
}
