//! Values whose types the host learns only as it runs.

use super::guest::Guest;
use super::layout::{Part, Slot};
use super::typed::TypeCheck;
use super::{ComponentType, FutureAny, Lift, Lower, ResourceAny, StreamAny, Type};
use crate::error::{Printable, bail, format_err};
use crate::runtime::Runtime;
use crate::{Error, Result};

/// A value of any [`Type`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Val {
    Bool(bool),
    S8(i8),
    U8(u8),
    S16(i16),
    U16(u16),
    S32(i32),
    U32(u32),
    S64(i64),
    U64(u64),
    Float32(f32),
    Float64(f64),
    Char(char),
    String(String),
    List(Vec<Val>),
    /// Its fields, in the order of its type.
    Record(Vec<(String, Val)>),
    Tuple(Vec<Val>),
    Variant(String, Option<Box<Val>>),
    Enum(String),
    Option(Option<Box<Val>>),
    Result(Result<Option<Box<Val>>, Option<Box<Val>>>),
    /// Those that are set.
    Flags(Vec<String>),
    Resource(ResourceAny),
    Future(FutureAny),
    Stream(StreamAny),
}

/// Gives a macro the cases that hold one of Rust's simple types, which have the same names in [`Val`] and in [`Type`].
macro_rules! with_simple_cases {
    ($use:ident) => {
        $use!(Bool S8 U8 S16 U16 S32 U32 S64 U64 Float32 Float64 Char String)
    };
}

impl Val {
    /// The case of a variant, an enum, an option or a result, and its payload.
    fn case(&self, ty: &Type) -> Result<(usize, Option<&Self>)> {
        Ok(match (self, ty) {
            (Self::Variant(name, payload), Type::Variant(_)) => (position(ty, name)?, payload.as_deref()),
            (Self::Enum(name), Type::Enum(_)) => (position(ty, name)?, None),
            (Self::Option(payload), Type::Option(_)) => (payload.is_some().into(), payload.as_deref()),
            (Self::Result(Ok(payload)), Type::Result(_)) => (0, payload.as_deref()),
            (Self::Result(Err(payload)), Type::Result(_)) => (1, payload.as_deref()),
            _ => return Err(mismatch(ty)),
        })
    }

    /// A value is checked whole before any of it is lowered, so that a wrong one leaves the instance as it was.
    pub(super) fn check(&self, runtime: &Runtime, check: TypeCheck) -> Result<()> {
        let parts = check.ty.parts();
        let check_part = |value: &Self, part: &Part| value.check(runtime, TypeCheck { ty: &part.ty, ..check });
        macro_rules! check {
            ($($case:ident)*) => {
                match (self, check.ty) {
                    $((Self::$case(_), Type::$case) => Ok(()),)*
                    (Self::List(all), Type::List(_)) => all.iter().try_for_each(|element| check_part(element, &parts[0])),
                    (Self::Tuple(all), Type::Tuple(_)) => Self::check_all(all, runtime, check),
                    (Self::Record(all), Type::Record(_)) if all.iter().map(|(name, _)| &**name).eq(parts.iter().map(|part| &*part.name)) => {
                        all.iter().zip(parts).try_for_each(|((_, field), part)| check_part(field, part))
                    }
                    (Self::Flags(names), Type::Flags(_)) => names.iter().try_for_each(|name| position(check.ty, name).map(drop)),
                    (Self::Resource(resource), _) => resource.check(runtime, check),
                    (Self::Future(future), Type::Future(_)) => future.check(runtime, check),
                    (Self::Stream(stream), Type::Stream(_)) => stream.check(runtime, check),
                    _ => match self.case(check.ty).map(|(case, payload)| (&parts[case], payload))? {
                        (part, payload) if part.payload().is_some() != payload.is_some() => Err(mismatch(check.ty)),
                        (part, payload) => payload.map_or(Ok(()), |payload| check_part(payload, part)),
                    },
                }
            };
        }
        with_simple_cases!(check)
    }

    /// The same for the fields of a tuple.
    pub(super) fn check_all(all: &[Self], runtime: &Runtime, check: TypeCheck) -> Result<()> {
        if all.len() != check.ty.parts().len() {
            bail!("type mismatch: expected {} values, found {}", check.ty.parts().len(), all.len());
        }
        all.iter().zip(check.ty.parts()).try_for_each(|(value, part)| value.check(runtime, check.part(part)))
    }

    pub(super) fn lift_fields(guest: &mut Guest, slot: Slot) -> Result<Vec<Self>> {
        guest.charge(slot.ty.parts().len(), size_of::<(String, Self)>())?;
        slot.fields().map(|field| Self::lift(guest, field)).collect()
    }

    /// The values must have been checked.
    pub(super) fn lower_fields<'v>(
        all: impl IntoIterator<Item = &'v Self>,
        guest: &mut Guest,
        slot: Slot,
    ) -> Result<()> {
        all.into_iter().zip(slot.fields()).try_for_each(|(value, field)| Checked(value).lower(guest, field))
    }

    fn lift_case(guest: &mut Guest, slot: Slot) -> Result<Self> {
        let case = guest.read_case(slot)?;
        let part = &slot.ty.parts()[case];
        guest.charge(1, size_of::<Self>() + part.name.len())?;
        let payload = part.payload().map(|_| Self::lift(guest, slot.part(case)).map(Box::new)).transpose()?;
        Ok(match slot.ty {
            Type::Variant(_) => Self::Variant(part.name.to_string(), payload),
            Type::Enum(_) => Self::Enum(part.name.to_string()),
            Type::Option(_) => Self::Option(payload),
            _ => Self::Result(if case == 0 { Ok(payload) } else { Err(payload) }),
        })
    }

    fn lift(guest: &mut Guest, slot: Slot) -> Result<Self> {
        let names = || slot.ty.parts().iter().map(|part| part.name.to_string());
        if let Type::Record(_) | Type::Flags(_) = slot.ty {
            guest.charge(1, slot.ty.parts().iter().map(|part| size_of::<String>() + part.name.len()).sum())?;
        }
        macro_rules! lift {
            ($($case:ident)*) => {
                match slot.ty {
                    $(Type::$case => Self::$case(Lift::lift(guest, slot)?),)*
                    Type::List(_) => Self::List(Vec::<Lifted>::lift(guest, slot)?.into_iter().map(|element| element.0).collect()),
                    Type::Record(_) => Self::Record(names().zip(Self::lift_fields(guest, slot)?).collect()),
                    Type::Tuple(_) => Self::Tuple(Self::lift_fields(guest, slot)?),
                    Type::Flags(_) => {
                        let bits = guest.read_bits(slot)?;
                        Self::Flags(names().zip(0..).filter(|(_, bit)| bits >> bit & 1 == 1).map(|(name, _)| name).collect())
                    }
                    Type::Own(_) | Type::Borrow(_) => Self::Resource(Lift::lift(guest, slot)?),
                    Type::Future(_) => Self::Future(FutureAny::lift(guest, slot)?),
                    Type::Stream(_) => Self::Stream(StreamAny::lift(guest, slot)?),
                    _ => Self::lift_case(guest, slot)?,
                }
            };
        }
        Ok(with_simple_cases!(lift))
    }
}

/// Lets a list of values be lifted as any other.
struct Lifted(Val);

impl ComponentType for Lifted {
    fn matches(_: TypeCheck) -> bool {
        true
    }
}

impl Lift for Lifted {
    fn lift(guest: &mut Guest, slot: Slot) -> Result<Self> {
        Val::lift(guest, slot).map(Self)
    }
}

/// A value that is known to have its slot's type.
struct Checked<'v>(&'v Val);

impl Checked<'_> {
    fn lower(&self, guest: &mut Guest, slot: Slot) -> Result<()> {
        macro_rules! lower {
            ($($case:ident)*) => {
                match self.0 {
                    $(Val::$case(value) => value.lower(guest, slot),)*
                    Val::Resource(resource) => resource.lower(guest, slot),
                    Val::Future(future) => future.lower(guest, slot),
                    Val::Stream(stream) => stream.lower(guest, slot),
                    Val::List(all) => {
                        let elements = guest.write_list(slot, all.len())?;
                        all.iter().zip(elements.slots()).try_for_each(|(value, slot)| Checked(value).lower(guest, slot))
                    }
                    Val::Record(all) => Val::lower_fields(all.iter().map(|(_, field)| field), guest, slot),
                    Val::Tuple(all) => Val::lower_fields(all, guest, slot),
                    Val::Flags(names) => {
                        let bits = names.iter().try_fold(0, |bits, name| position(slot.ty, name).map(|bit| bits | 1 << bit))?;
                        guest.write_bits(slot, bits)
                    }
                    other => {
                        let (case, payload) = other.case(slot.ty)?;
                        let slot = guest.write_case(slot, case)?;
                        payload.map_or(Ok(()), |payload| Checked(payload).lower(guest, slot))
                    }
                }
            };
        }
        with_simple_cases!(lower)
    }
}

fn position(ty: &Type, name: &str) -> Result<usize> {
    let found = ty.parts().iter().position(|part| *part.name == *name);
    found.ok_or_else(|| format_err!("type mismatch: `{}` is not in {ty}", Printable(name)))
}

fn mismatch(ty: &Type) -> Error {
    format_err!("type mismatch: expected {ty}")
}
