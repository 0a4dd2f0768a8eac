//! Rust's types as a component's.

use std::marker::PhantomData;
use std::sync::Arc;

use super::guest::Guest;
use super::layout::{Elements, Part, Slot};
use super::strings::Origin;
use super::{ResourceType, Type};
use crate::Result;

/// A Rust type that stands for one of a component's. Derive it, with `#[component(record)]`, `variant` or `enum`.
pub trait ComponentType: Send + Sync {
    #[doc(hidden)]
    fn matches(check: TypeCheck) -> bool;
}

/// One that can come from a component.
pub trait Lift: ComponentType + Sized {
    #[doc(hidden)]
    fn lift(guest: &mut Guest, slot: Slot) -> Result<Self>;

    #[doc(hidden)]
    fn lift_all(guest: &mut Guest, elements: Elements) -> Result<Vec<Self>> {
        let mut all = Vec::with_capacity(elements.count);
        elements.slots().try_for_each(|slot| Self::lift(guest, slot).map(|element| all.push(element)))?;
        Ok(all)
    }
}

/// One that can go to a component.
///
/// # Safety
/// Lowering calls the component's `realloc`, where an async call may be suspended and move to another thread. So it must hold nothing
/// meanwhile that is not `Send`.
pub unsafe trait Lower: ComponentType {
    #[doc(hidden)]
    fn lower(&self, guest: &mut Guest, slot: Slot) -> Result<()>;

    #[doc(hidden)]
    fn lower_all(all: &[Self], guest: &mut Guest, elements: Elements) -> Result<()>
    where
        Self: Sized,
    {
        all.iter().zip(elements.slots()).try_for_each(|(element, slot)| element.lower(guest, slot))
    }
}

/// A tuple, as the parameters or the results of a function.
pub trait ComponentNamedList: ComponentType {}

/// Says what the functions that [`bindgen!`](super::bindgen) links get of a store's data.
pub trait HasData: 'static {
    /// What implements the `Host` traits.
    type Data<'a>;
}

/// They get a `&mut T`.
pub struct HasSelf<T: ?Sized>(PhantomData<T>);

impl<T: ?Sized + 'static> HasData for HasSelf<T> {
    type Data<'a> = &'a mut T;
}

/// A type in a component, with the resources that it has been linked to.
#[derive(Clone, Copy)]
pub struct TypeCheck<'a> {
    pub(super) ty: &'a Type,
    pub(super) resources: &'a [ResourceType],
}

/// The name of a field or a case, and the check of its type.
pub type Matcher = (&'static str, fn(TypeCheck) -> bool);

impl<'a> TypeCheck<'a> {
    pub(super) fn part(self, part: &'a Part) -> Self {
        Self { ty: &part.ty, ..self }
    }

    pub(super) fn resource(self) -> Option<ResourceType> {
        if let Type::Own(ty) | Type::Borrow(ty) = self.ty { Some(ty.among(self.resources)) } else { None }
    }

    fn has_types(self, checks: &[fn(TypeCheck) -> bool]) -> bool {
        let parts = self.ty.parts();
        parts.len() == checks.len() && parts.iter().zip(checks).all(|(part, matches)| matches(self.part(part)))
    }

    /// Whether it is a `record`, a `variant`, an `enum` or `flags`, with just these parts.
    pub fn is(self, kind: &str, wanted: &[Matcher]) -> bool {
        let is_kind = matches!(
            (self.ty, kind),
            (Type::Record(_), "record")
                | (Type::Variant(_), "variant")
                | (Type::Enum(_), "enum")
                | (Type::Flags(_), "flags")
        );
        let (parts, fits) = (self.ty.parts(), |(part, (name, matches)): (&'a Part, &Matcher)| {
            *part.name == **name && matches(self.part(part))
        });
        is_kind && parts.len() == wanted.len() && parts.iter().zip(wanted).all(fits)
    }
}

macro_rules! scalars {
    ($($rust:ty: $ty:ident, |$bits:ident| $lift:expr, |$value:ident| $lower:expr $(, $plain:ident)?;)*) => {$(
        impl ComponentType for $rust {
            fn matches(check: TypeCheck) -> bool {
                matches!(check.ty, Type::$ty)
            }
        }

        impl Lift for $rust {
            #[inline]
            fn lift(guest: &mut Guest, slot: Slot) -> Result<Self> {
                guest.read_bits(slot).map(|$bits| $lift)
            }

            $(scalars!(@lift $plain);)?
        }

        // SAFETY: it calls nothing.
        unsafe impl Lower for $rust {
            #[inline]
            fn lower(&self, guest: &mut Guest, slot: Slot) -> Result<()> {
                let $value = *self;
                guest.write_bits(slot, $lower)
            }

            $(scalars!(@lower $plain);)?
        }
    )*};
    (@lift plain) => {
        fn lift_all(guest: &mut Guest, elements: Elements) -> Result<Vec<Self>> {
            Ok(guest.bytes(elements.start, elements.size())?.as_chunks().0.iter().map(|&bytes| Self::from_le_bytes(bytes)).collect())
        }
    };
    (@lower plain) => {
        fn lower_all(all: &[Self], guest: &mut Guest, elements: Elements) -> Result<()> {
            let places = guest.bytes_mut(elements.start, elements.size())?.as_chunks_mut().0;
            places.iter_mut().zip(all).for_each(|(place, number)| *place = number.to_le_bytes());
            Ok(())
        }
    };
}

scalars! {
    bool: Bool, |bits| bits != 0, |value| value.into();
    char: Char, |bits| char::from_u32(bits as u32).unwrap_or_default(), |value| value.into();
    u8: U8, |bits| bits as u8, |value| value.into(), plain;
    i8: S8, |bits| bits as i8, |value| value as u64, plain;
    u16: U16, |bits| bits as u16, |value| value.into(), plain;
    i16: S16, |bits| bits as i16, |value| value as u64, plain;
    u32: U32, |bits| bits as u32, |value| value.into(), plain;
    i32: S32, |bits| bits as i32, |value| value as u64, plain;
    u64: U64, |bits| bits, |value| value, plain;
    i64: S64, |bits| bits as i64, |value| value as u64, plain;
    f32: Float32, |bits| f32::from_bits(bits as u32), |value| value.to_bits().into(), plain;
    f64: Float64, |bits| f64::from_bits(bits), |value| value.to_bits(), plain;
}

impl ComponentType for str {
    fn matches(check: TypeCheck) -> bool {
        matches!(check.ty, Type::String)
    }
}

// SAFETY: it holds only bytes.
unsafe impl Lower for str {
    fn lower(&self, guest: &mut Guest, slot: Slot) -> Result<()> {
        guest.write_string(slot, self, Origin::Utf8(self.len()))
    }
}

impl Lift for String {
    fn lift(guest: &mut Guest, slot: Slot) -> Result<Self> {
        let text = guest.read_string(slot)?.0.into_owned();
        guest.charge(text.len(), 1).map(|()| text)
    }
}

impl<T: ComponentType> ComponentType for [T] {
    fn matches(check: TypeCheck) -> bool {
        matches!(check.ty, Type::List(_)) && check.has_types(&[T::matches])
    }
}

// SAFETY: it holds only the elements, which are `Sync`.
unsafe impl<T: Lower> Lower for [T] {
    fn lower(&self, guest: &mut Guest, slot: Slot) -> Result<()> {
        let elements = guest.write_list(slot, self.len())?;
        T::lower_all(self, guest, elements)
    }
}

impl<T: Lift> Lift for Vec<T> {
    fn lift(guest: &mut Guest, slot: Slot) -> Result<Self> {
        let elements = guest.read_list(slot)?;
        guest.charge(elements.count, size_of::<T>().max(1))?;
        T::lift_all(guest, elements)
    }
}

macro_rules! pointers {
    ($([$($generic:tt)*] $pointer:ty => $target:ty;)*) => {$(
        impl<$($generic)*> ComponentType for $pointer where $target: ComponentType, Self: Send + Sync {
            fn matches(check: TypeCheck) -> bool {
                <$target as ComponentType>::matches(check)
            }
        }

        // SAFETY: as for its target.
        unsafe impl<$($generic)*> Lower for $pointer where $target: Lower, Self: Send + Sync {
            fn lower(&self, guest: &mut Guest, slot: Slot) -> Result<()> {
                <$target>::lower(self, guest, slot)
            }
        }
    )*};
}

pointers! {
    [] String => str;
    [T] Vec<T> => [T];
    [T: ?Sized] &T => T;
    [T: ?Sized] Box<T> => T;
    [T: ?Sized] Arc<T> => T;
}

impl<T: ComponentType> ComponentType for Option<T> {
    fn matches(check: TypeCheck) -> bool {
        matches!(check.ty, Type::Option(_)) && check.has_types(&[<()>::matches, T::matches])
    }
}

impl<T: Lift> Lift for Option<T> {
    fn lift(guest: &mut Guest, slot: Slot) -> Result<Self> {
        (guest.read_case(slot)? == 1).then(|| T::lift(guest, slot.part(1))).transpose()
    }
}

// SAFETY: as for its payload.
unsafe impl<T: Lower> Lower for Option<T> {
    fn lower(&self, guest: &mut Guest, slot: Slot) -> Result<()> {
        let payload = guest.write_case(slot, self.is_some().into())?;
        self.as_ref().map_or(Ok(()), |value| value.lower(guest, payload))
    }
}

impl<T: ComponentType, E: ComponentType> ComponentType for Result<T, E> {
    fn matches(check: TypeCheck) -> bool {
        matches!(check.ty, Type::Result(_)) && check.has_types(&[T::matches, E::matches])
    }
}

impl<T: Lift, E: Lift> Lift for Result<T, E> {
    fn lift(guest: &mut Guest, slot: Slot) -> Result<Self> {
        if guest.read_case(slot)? == 0 {
            T::lift(guest, slot.part(0)).map(Ok)
        } else {
            E::lift(guest, slot.part(1)).map(Err)
        }
    }
}

// SAFETY: as for its payloads.
unsafe impl<T: Lower, E: Lower> Lower for Result<T, E> {
    fn lower(&self, guest: &mut Guest, slot: Slot) -> Result<()> {
        let payload = guest.write_case(slot, self.is_err().into())?;
        match self {
            Ok(value) => value.lower(guest, payload),
            Err(error) => error.lower(guest, payload),
        }
    }
}

macro_rules! tuples {
    ([$($ty:ident $index:tt)*] $($next:ident $next_index:tt $($rest:tt)*)?) => {
        impl<$($ty: ComponentType),*> ComponentType for ($($ty,)*) {
            fn matches(check: TypeCheck) -> bool {
                matches!(check.ty, Type::Tuple(_)) && check.has_types(&[$($ty::matches),*])
            }
        }

        impl<$($ty: ComponentType),*> ComponentNamedList for ($($ty,)*) {}

        #[allow(unused_variables)]
        impl<$($ty: Lift),*> Lift for ($($ty,)*) {
            fn lift(guest: &mut Guest, slot: Slot) -> Result<Self> {
                Ok(($($ty::lift(guest, slot.part($index))?,)*))
            }
        }

        #[allow(unused_variables)]
        // SAFETY: as for its fields.
        unsafe impl<$($ty: Lower),*> Lower for ($($ty,)*) {
            fn lower(&self, guest: &mut Guest, slot: Slot) -> Result<()> {
                $(self.$index.lower(guest, slot.part($index))?;)*
                Ok(())
            }
        }

        tuples!(@after [$($ty $index)*] $($next $next_index $($rest)*)?);
    };
    (@after [$($done:tt)*]) => {};
    (@after [$($done:tt)*] $next:ident $index:tt $($rest:tt)*) => {
        tuples!([$($done)* $next $index] $($rest)*);
    };
}

tuples!([] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11 M 12 N 13 O 14 P 15 Q 16);
