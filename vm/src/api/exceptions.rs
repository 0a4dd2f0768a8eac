//! Exceptions, which the host can make, read, throw and catch.

use patchpoint_optimizer::wasm::Field;

use super::externals::Tag;
use super::objects::{allocate, object_of};
use super::store::runtime_mut;
use super::stored::{Root, Stored};
use crate::error::bail;
use crate::runtime::{Runtime, TagData};
use crate::{AsContext, AsContextMut, ExnType, Result, Store, StoreContextMut, ThrownException, Val, ValType};

/// An exception. It is [`Rooted`](crate::Rooted).
#[derive(Clone, Copy, Debug)]
pub struct ExnRef(pub(super) Root);

/// Readies a store to make exceptions of one type.
pub struct ExnRefPre(ExnType);

impl ExnRefPre {
    /// For this type.
    pub fn new(_store: impl AsContextMut, ty: ExnType) -> Self {
        Self(ty)
    }
}

/// Each of a tag's values, with the field of each of its words.
fn payload(tag: &TagData) -> impl Iterator<Item = (&ValType, Vec<Field>)> {
    let mut positions = 0..;
    tag.ty.ty().param_types().iter().map(move |ty| {
        (
            ty,
            ty.held_as()
                .words()
                .iter()
                .zip(&mut positions)
                .map(|(&word, position)| Field::payload(position, word))
                .collect(),
        )
    })
}

impl ExnRef {
    /// An exception of a tag, with these values.
    pub fn new(mut store: impl AsContextMut, pre: &ExnRefPre, tag: &Tag, fields: &[Val]) -> Result<Self> {
        let runtime = runtime_mut(&mut store);
        let tag = tag.0.get(runtime)?;
        if tag.ty != pre.0.tag_type() || fields.len() != pre.0.fields().len() {
            bail!(
                "type mismatch: the tag is {}, for {} values of {}",
                tag.ty.ty(),
                fields.len(),
                pre.0.tag_type().ty()
            );
        }
        let exception = allocate(runtime, &tag.descriptor, 0)?;
        for (value, (ty, words)) in fields.iter().zip(payload(tag)) {
            let bits = value.to_bits(runtime, ty)?;
            // SAFETY: the exception is new and has these fields, and the value has their type.
            words.into_iter().zip([bits, bits >> 64]).for_each(|(field, word)| unsafe { exception.set(field, word) });
        }
        Ok(Self(Root::hold(runtime, exception.bits())))
    }

    fn tag_data<'r>(&self, runtime: &'r Runtime) -> Result<&'r TagData> {
        // SAFETY: it is an exception of this store.
        Ok(unsafe { TagData::of(object_of(runtime, self.0)?.descriptor()) })
    }

    /// Its tag.
    pub fn tag(&self, store: impl AsContext) -> Result<Tag> {
        let runtime = store.as_context().runtime();
        // SAFETY: a store keeps the tags of its exceptions.
        Ok(Tag(unsafe { Stored::new(runtime, self.tag_data(runtime)?) }))
    }

    /// Its type.
    pub fn ty(&self, store: impl AsContext) -> Result<ExnType> {
        ExnType::from_tag_type(&self.tag_data(store.as_context().runtime())?.ty)
    }

    /// Its values.
    pub fn fields(&self, store: impl AsContext) -> Result<std::vec::IntoIter<Val>> {
        let runtime = store.as_context().runtime();
        let exception = object_of(runtime, self.0)?;
        // SAFETY: the exception has its tag's fields, which hold values of their types.
        let read = |(ty, words): (&ValType, Vec<Field>)| unsafe {
            Val::from_bits(
                runtime,
                ty,
                words.into_iter().rev().fold(0, |bits, field| bits << 64 | exception.get(field)),
            )
        };
        Ok(payload(self.tag_data(runtime)?).map(read).collect::<Vec<_>>().into_iter())
    }

    /// The value at this position.
    pub fn field(&self, store: impl AsContext, index: usize) -> Result<Val> {
        match self.fields(store)?.nth(index) {
            Some(value) => Ok(value),
            None => bail!("the exception has no value {index}"),
        }
    }
}

impl<T> StoreContextMut<'_, T> {
    /// Gives the error that a host function returns to throw an exception.
    ///
    /// # Panics
    /// If the exception is of another store, or no longer rooted.
    pub fn throw<R>(&mut self, exception: ExnRef) -> Result<R, ThrownException> {
        let runtime = runtime_mut(self);
        runtime.pending_exception().set(exception.0.bits(runtime).unwrap_or_else(|error| panic!("{error}")));
        Err(ThrownException)
    }

    /// The exception of the last call, if that failed with [`ThrownException`].
    pub fn take_pending_exception(&mut self) -> Option<ExnRef> {
        let runtime = runtime_mut(self);
        Some(runtime.pending_exception().take()).filter(|&bits| bits != 0).map(|bits| ExnRef(Root::hold(runtime, bits)))
    }

    /// Whether there is one to take.
    pub fn has_pending_exception(&self) -> bool {
        self.as_context().runtime().pending_exception().get() != 0
    }
}

impl<T> Store<T> {
    /// As [`StoreContextMut::throw`].
    pub fn throw<R>(&mut self, exception: ExnRef) -> Result<R, ThrownException> {
        self.as_context_mut().throw(exception)
    }

    /// As [`StoreContextMut::take_pending_exception`].
    pub fn take_pending_exception(&mut self) -> Option<ExnRef> {
        self.as_context_mut().take_pending_exception()
    }

    /// Whether there is one to take.
    pub fn has_pending_exception(&self) -> bool {
        self.as_context().runtime().pending_exception().get() != 0
    }
}
