//! The one way from a component into WASI 0.2 and 0.3, and the notation in which its functions are written.

use std::pin::Pin;

use super::context::{WasiCtx, WasiCtxView, WasiView};
use super::poll::Waiting;
use crate::component::{
    Accessor, ComponentNamedList, Lift, Linker, LinkerInstance, Lower, Resource, ResourceTable, ResourceTableError,
    ResourceType,
};
use crate::wasi::host::{self, Deadline, SystemError};
use crate::{AsContext, AsContextMut, Error, Result, StoreContextMut, Trap};

#[derive(Clone, Copy, PartialEq)]
pub enum Version {
    P2,
    P3,
}

impl Version {
    /// The full name of an interface such as `cli/run`. It stands for every compatible version.
    pub fn name(self, interface: &str) -> String {
        format!("wasi:{interface}@{}", if self == Self::P2 { "0.2.12" } else { "0.3.2" })
    }
}

/// What a function works with.
pub struct Host<'a> {
    pub ctx: &'a mut WasiCtx,
    pub table: &'a mut ResourceTable,
    pub waiting: Waiting,
}

impl<'a> Host<'a> {
    pub fn of<T: WasiView>(store: &'a mut StoreContextMut<'_, T>, is_async: bool) -> Self {
        let waiting = Waiting { deadline: Deadline::of(&store.as_context()), is_async };
        let WasiCtxView { ctx, table } = store.data_mut().ctx();
        Self { ctx, table, waiting }
    }
}

/// What can lend a [`Host`].
pub trait HasWasi {
    fn wasi<R>(&self, work: impl FnOnce(Host) -> R) -> R;
}

impl<T: WasiView> HasWasi for Accessor<T> {
    fn wasi<R>(&self, work: impl FnOnce(Host) -> R) -> R {
        self.with(|mut store| work(Host::of(&mut store.as_context_mut(), true)))
    }
}

pub struct Interfaces<'l, T> {
    pub linker: &'l mut Linker<T>,
    pub version: Version,
    pub is_async: bool,
}

impl<T: WasiView + 'static> Interfaces<'_, T> {
    /// For one such as `io/poll`.
    pub fn named(&mut self, name: &str) -> Result<Interface<'_, T>> {
        Ok(Interface {
            instance: self.linker.instance(&self.version.name(name))?,
            version: self.version,
            is_async: self.is_async,
        })
    }
}

pub struct Interface<'l, T> {
    instance: LinkerInstance<'l, T>,
    version: Version,
    is_async: bool,
}

pub type Pending<'a, R> = Pin<Box<dyn Future<Output = Result<R>> + Send + 'a>>;

impl<T: WasiView + 'static> Interface<'_, T> {
    /// One whose objects are `R`s in the table.
    pub fn resource<R: 'static>(&mut self, name: &str) -> Result<()> {
        self.instance.resource(name, ResourceType::host::<R>(), |mut store, number| {
            Ok(store.data_mut().ctx().table.delete(Resource::<R>::new_own(number)).map(drop)?)
        })
    }

    pub fn function<P, R>(&mut self, name: &str, body: fn(Host, P) -> Result<R>) -> Result<()>
    where
        P: ComponentNamedList + Lift + 'static,
        R: ComponentNamedList + Lower + 'static,
    {
        let name = name.replace("(get-)", if self.version == Version::P2 { "" } else { "get-" });
        self.instance.func_wrap(&name, move |mut store, params| body(Host::of(&mut store, false), params))
    }

    pub fn function_with_store<P, R>(&mut self, name: &str, body: fn(StoreContextMut<T>, P) -> Result<R>) -> Result<()>
    where
        P: ComponentNamedList + Lift + 'static,
        R: ComponentNamedList + Lower + 'static,
    {
        self.instance.func_wrap(name, body)
    }

    pub fn concurrent_function<P, R>(&mut self, name: &str, body: fn(&Accessor<T>, P) -> Pending<'_, R>) -> Result<()>
    where
        P: ComponentNamedList + Lift + 'static,
        R: ComponentNamedList + Lower + 'static,
    {
        self.instance.func_wrap_concurrent(name, body)
    }

    pub fn waiting_function<P, R>(&mut self, name: &str, body: fn(Host<'_>, P) -> Pending<'_, R>) -> Result<()>
    where
        P: ComponentNamedList + Lift + 'static,
        R: ComponentNamedList + Lower + 'static,
    {
        if !self.is_async {
            return self.instance.func_wrap(name, move |mut store, params| {
                pollster::block_on(body(Host::of(&mut store, false), params))
            });
        }
        self.instance.func_wrap_async(name, move |mut store, params| {
            Box::new(async move { body(Host::of(&mut store, true), params).await })
        })
    }
}

/// Defines functions of an interface. In a body, `?` traps. A function that is declared `-> T, C` gives the component a
/// `result<T, C>`, and there `?` also passes on a `C` or an error of the system's. With `-> T, C => D`, that `C` becomes a `D`.
/// `(get-)` is a part of a name that only 0.3 has.
///
/// | before its name | the function |
/// | --- | --- |
/// | nothing | has a [`Host`] |
/// | `async` | has one, and may wait with it |
/// | `store` | has the store, for streams and futures |
/// | `concurrent` | has an accessor, and may wait while others run |
macro_rules! functions {
    ($interface:ident, $host:ident: $($($mode:ident)? $name:literal($($param:ident: $ty:ty),*) $(-> $result:ty $(, $code:ty $(=> $told:ty)?)?)? $body:block)*) => {$(
        functions!(@define $($mode)? $interface $name, $host, ($($param,)*): ($($ty,)*), functions!(@results [$($mode)?] $body $($result $(, $code $(=> $told)?)?)?));
    )*};
    (@define $interface:ident $name:literal, $host:ident, $params:tt: $types:ty, $results:expr) => {
        $interface.function($name, |#[allow(unused_mut, unused_variables)] mut $host, $params: $types| $results)?
    };
    (@define async $interface:ident $name:literal, $host:ident, $params:tt: $types:ty, $results:expr) => {
        $interface.waiting_function($name, |#[allow(unused_mut)] mut $host, $params: $types| Box::pin(async move { $results }))?
    };
    (@define store $interface:ident $name:literal, $host:ident, $params:tt: $types:ty, $results:expr) => {
        $interface.function_with_store($name, |mut $host, $params: $types| $results)?
    };
    (@define concurrent $interface:ident $name:literal, $host:ident, $params:tt: $types:ty, $results:expr) => {
        $interface.concurrent_function($name, |#[allow(unused_variables)] $host, $params: $types| Box::pin(async move { $results }))?
    };
    (@results $mode:tt $body:block) => {{
        let (): () = $body;
        Ok(())
    }};
    (@results $mode:tt $body:block $result:ty) => {{
        let result: $result = $body;
        Ok((result,))
    }};
    (@results $mode:tt $body:block $result:ty, $code:ty) => {
        functions!(@results $mode $body $result, $code => $code)
    };
    (@results [concurrent] $body:block $result:ty, $code:ty => $told:ty) => {{
        let work = async {
            let result: $result = $body;
            Ok::<_, $crate::wasi::common::interface::Failure<$code>>(result)
        };
        let outcome = work.await;
        $crate::wasi::common::interface::answer::<$result, $code, $told>(|| outcome)
    }};
    (@results $mode:tt $body:block $result:ty, $code:ty => $told:ty) => {
        $crate::wasi::common::interface::answer::<$result, $code, $told>(|| {
            let result: $result = $body;
            Ok(result)
        })
    };
}

/// The codes by which an interface tells a component of a failure.
pub trait Code: Sized {
    fn of(error: host::Error) -> Self;
}

/// For a `result` that has none.
impl Code for () {
    fn of(_: host::Error) {}
}

pub enum Failure<C> {
    Code(C),
    Trap(Error),
}

/// One version's codes for those of a function that both have. Where it has none, that traps.
pub trait Recode<C>: TryFrom<C, Error: Into<Error>> + Lower + 'static {}

impl<C, D: TryFrom<C, Error: Into<Error>> + Lower + 'static> Recode<C> for D {}

pub fn answer<T, C, D: Recode<C>>(body: impl FnOnce() -> Result<T, Failure<C>>) -> Result<(Result<T, D>,)> {
    match body() {
        Ok(value) => Ok((Ok(value),)),
        Err(Failure::Code(code)) => Ok((Err(D::try_from(code).map_err(Into::into)?),)),
        Err(Failure::Trap(error)) => Err(error),
    }
}

impl<C: Code> From<C> for Failure<C> {
    fn from(code: C) -> Self {
        Self::Code(code)
    }
}

impl<C: Code> From<Error> for Failure<C> {
    fn from(error: Error) -> Self {
        Self::Trap(error)
    }
}

impl<C: Code> From<ResourceTableError> for Failure<C> {
    fn from(error: ResourceTableError) -> Self {
        Self::Trap(error.into())
    }
}

impl<C: Code> From<host::Error> for Failure<C> {
    fn from(error: host::Error) -> Self {
        if error == host::Error::DeadlinePassed { Self::Trap(Trap::Interrupt.into()) } else { Self::Code(C::of(error)) }
    }
}

impl<C: Code> From<SystemError> for Failure<C> {
    fn from(error: SystemError) -> Self {
        host::Error::from(error).into()
    }
}

impl<C: Code> From<std::io::Error> for Failure<C> {
    fn from(error: std::io::Error) -> Self {
        host::Error::from(error).into()
    }
}

/// For a function that has no way to tell of a failure.
pub fn trap(error: host::Error) -> Error {
    if error == host::Error::DeadlinePassed { Trap::Interrupt.into() } else { Error::msg(error.to_string()) }
}
