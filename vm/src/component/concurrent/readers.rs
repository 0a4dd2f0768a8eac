//! The readable ends of streams and futures, as values that the host holds and passes.

use std::fmt;
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use super::host_ends::{Consuming, HostEnd, Producing, Single};
use super::jobs::Inbox;
use super::pipes::{Origin, Pipe};
use super::{AsAccessor, FutureConsumer, FutureProducer, Scheduler, StreamConsumer, StreamProducer};
use crate::api::runtime_mut;
use crate::component::guest::Guest;
use crate::component::layout::Slot;
use crate::component::typed::TypeCheck;
use crate::component::{ComponentType, Lift, Lower, Type};
use crate::error::bail;
use crate::runtime::Runtime;
use crate::sys::lock;
use crate::{AsContextMut, Result};

/// The host's hold on a readable end, by its key among the scheduler's, until that is passed on. Dropping it closes the end.
struct Claim {
    key: Mutex<Option<usize>>,
    inbox: Arc<Inbox>,
}

impl Claim {
    fn new(runtime: &Runtime, pipe: Rc<Pipe>) -> Self {
        let scheduler = Scheduler::of(runtime);
        pipe.leave_to_host();
        Self { key: Mutex::new(Some(scheduler.claimed.borrow_mut().insert(pipe))), inbox: scheduler.jobs.inbox.clone() }
    }

    fn lift(guest: &mut Guest, slot: Slot) -> Result<Self> {
        guest.charge(1, super::OBJECT_BYTES)?;
        Ok(Self::new(guest.runtime, guest.read_reader(slot)?))
    }

    /// Its key, if its pipe is one that `fits`.
    fn find(&self, scheduler: &Scheduler, fits: impl FnOnce(&Origin) -> bool) -> Result<usize> {
        match *lock(&self.key) {
            Some(key) if Arc::ptr_eq(&self.inbox, &scheduler.jobs.inbox) => {
                match fits(&scheduler.claimed.borrow()[key].origin) {
                    true => Ok(key),
                    false => bail!("type mismatch: the stream or the future carries another type"),
                }
            }
            _ => bail!("the stream or the future was passed on or closed, or is of another store"),
        }
    }

    fn take(&self, scheduler: &Scheduler, fits: impl FnOnce(&Origin) -> bool) -> Result<Rc<Pipe>> {
        let key = self.find(scheduler, fits)?;
        *lock(&self.key) = None;
        Ok(scheduler.claimed.borrow_mut().remove(key))
    }

    fn lower(&self, guest: &mut Guest, slot: Slot) -> Result<()> {
        let check = TypeCheck { ty: slot.ty, resources: &guest.instance.resources };
        guest.write_reader(slot, self.take(Scheduler::of(guest.runtime), |origin| origin.is(check))?)
    }

    /// `matches` checks the type that the consumer takes it for.
    fn pipe(self, runtime: &Runtime, matches: fn(TypeCheck) -> bool, consumer: Box<dyn HostEnd>) -> Result<()> {
        let scheduler = Scheduler::of(runtime);
        let pipe = self.take(scheduler, |origin| match origin {
            Origin::Guest(instance, ty) => matches(TypeCheck { ty, resources: &instance.resources }),
            Origin::Host(_) => true,
        })?;
        match pipe.host.take() {
            Some(producer) => return scheduler.connect(producer, consumer),
            None => pipe.attach(consumer),
        }
        Ok(())
    }

    fn close(&self) {
        lock(&self.key).take().into_iter().for_each(|key| self.inbox.close(key));
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.close();
    }
}

impl Origin {
    fn is(&self, check: TypeCheck) -> bool {
        match self {
            Self::Guest(instance, ty) => {
                ty.with_resources(&instance.resources) == check.ty.with_resources(check.resources)
            }
            Self::Host(matches) => matches(check),
        }
    }
}

impl Scheduler {
    pub(super) fn close_dropped_readers(&self) {
        for key in self.jobs.inbox.take_closed() {
            let pipe = self.claimed.borrow_mut().remove(key);
            pipe.close();
        }
    }
}

macro_rules! readers {
    ($($case:ident $word:literal: $reader:ident, $any:ident, $producer:ident, $consumer:ident, $wrap:expr, [$into_any:ident $from_any:ident $into_reader:ident $from_reader:ident];)*) => {$(
        #[doc = concat!("The readable end of a `", $word, "<T>`, where `()` stands for no type. Pass it to a component or pipe it, once. Dropping it closes it.")]
        pub struct $reader<T>(Claim, PhantomData<fn() -> T>);

        impl<T: ComponentType + 'static> $reader<T> {
            /// A new one, whose other end is `producer`.
            pub fn new<S: AsContextMut<Data: 'static>>(mut store: S, producer: impl $producer<S::Data, Item = T>) -> Result<Self>
            where
                T: Lower,
            {
                let pipe = Pipe::new(Origin::Host(Self::matches), Some(Box::new(Producing::new($wrap(producer)))));
                Ok(Self(Claim::new(runtime_mut(&mut store), pipe), PhantomData))
            }

            /// Has `consumer` read it, whenever the store's event loop runs or the writer writes.
            pub fn pipe<S: AsContextMut<Data: 'static>>(self, mut store: S, consumer: impl $consumer<S::Data, Item = T>) -> Result<()> {
                let consumer = Consuming::<S::Data, _>(Box::pin($wrap(consumer)), PhantomData);
                self.0.pipe(runtime_mut(&mut store), Self::matches, Box::new(consumer))
            }

            /// As dropping it.
            pub fn close(&mut self, _store: impl AsContextMut) -> Result<()> {
                self.0.close();
                Ok(())
            }

            /// As dropping it.
            pub fn close_with(&mut self, accessor: impl AsAccessor) -> Result<()> {
                accessor.as_accessor().with(|store| self.close(store))
            }

            /// The same end, for a [`Val`](crate::component::Val).
            pub fn $into_any(self, _store: impl AsContextMut) -> Result<$any> {
                Ok($any(Arc::new(self.0)))
            }

            /// The reverse. Its type is checked when it is piped or passed.
            pub fn $from_any(any: $any) -> Result<Self> {
                Ok(Self(Claim { key: Mutex::new(lock(&any.0.key).take()), inbox: any.0.inbox.clone() }, PhantomData))
            }
        }

        impl<T: ComponentType> ComponentType for $reader<T> {
            fn matches(check: TypeCheck) -> bool {
                matches!(check.ty, Type::$case(_)) && T::matches(check.part(&check.ty.parts()[0]))
            }
        }

        impl<T: ComponentType> Lift for $reader<T> {
            fn lift(guest: &mut Guest, slot: Slot) -> Result<Self> {
                Ok(Self(Claim::lift(guest, slot)?, PhantomData))
            }
        }

        // SAFETY: it calls nothing.
        unsafe impl<T: ComponentType> Lower for $reader<T> {
            fn lower(&self, guest: &mut Guest, slot: Slot) -> Result<()> {
                self.0.lower(guest, slot)
            }
        }

        impl<T> fmt::Debug for $reader<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(stringify!($reader))
            }
        }

        #[doc = concat!("A [`", stringify!($reader), "`] of any type. Its clones are all one end.")]
        #[derive(Clone)]
        pub struct $any(Arc<Claim>);

        impl $any {
            #[doc = concat!("As [`", stringify!($reader), "::", stringify!($from_any), "`].")]
            pub fn $into_reader<T: ComponentType + 'static>(self) -> Result<$reader<T>> {
                $reader::$from_any(self)
            }

            #[doc = concat!("As [`", stringify!($reader), "::", stringify!($into_any), "`].")]
            pub fn $from_reader<T: ComponentType + 'static>(store: impl AsContextMut, reader: $reader<T>) -> Result<Self> {
                reader.$into_any(store)
            }

            /// As dropping all its clones.
            pub fn close(&mut self, _store: impl AsContextMut) -> Result<()> {
                self.0.close();
                Ok(())
            }

            pub(in crate::component) fn check(&self, runtime: &Runtime, check: TypeCheck) -> Result<()> {
                self.0.find(Scheduler::of(runtime), |origin| origin.is(check)).map(drop)
            }

            pub(in crate::component) fn lift(guest: &mut Guest, slot: Slot) -> Result<Self> {
                Ok(Self(Arc::new(Claim::lift(guest, slot)?)))
            }

            pub(in crate::component) fn lower(&self, guest: &mut Guest, slot: Slot) -> Result<()> {
                self.0.lower(guest, slot)
            }
        }

        impl PartialEq for $any {
            fn eq(&self, other: &Self) -> bool {
                Arc::ptr_eq(&self.0, &other.0)
            }
        }

        impl fmt::Debug for $any {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(stringify!($any))
            }
        }
    )*};
}

readers! {
    Stream "stream": StreamReader, StreamAny, StreamProducer, StreamConsumer, std::convert::identity,
        [try_into_stream_any try_from_stream_any try_into_stream_reader try_from_stream_reader];
    Future "future": FutureReader, FutureAny, FutureProducer, FutureConsumer, Single::new,
        [try_into_future_any try_from_future_any try_into_future_reader try_from_future_reader];
}
