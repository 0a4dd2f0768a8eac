//! A script's calls of components.

use patchpoint::component::{CanonicalTrap, Instance, Val};
use patchpoint::{Error, Store};
use wast::component::WastVal;
use wast::core::{NanPattern, WastArgCore, WastRetCore};
use wast::{WastArg, WastInvoke, WastRet};

use super::Miss;

pub fn invoke(store: &mut Store<()>, instance: Instance, call: &WastInvoke) -> Result<Result<Vec<Val>, Error>, Miss> {
    let function = instance.get_func(&*store, call.name);
    let function = function.ok_or_else(|| Miss::Failed(format!("no function is exported as `{}`", call.name)))?;
    let argument = |argument: &WastArg| match argument {
        WastArg::Component(constant) => value(constant),
        WastArg::Core(WastArgCore::F32(number)) => value(&WastVal::F32(*number)),
        WastArg::Core(WastArgCore::F64(number)) => value(&WastVal::F64(*number)),
        _ => Err(core_value()),
    };
    let arguments = call.args.iter().map(argument).collect::<Result<Vec<_>, _>>()?;
    let mut results = vec![Val::Bool(false); function.ty(&*store).results().len()];
    Ok(function.call(store, &arguments, &mut results).map(|()| results))
}

/// Values are the same if their text is: then all NaNs are, and the two zeros are not.
pub fn compare(actual: Vec<Val>, expected: &[WastRet]) -> Result<(), Miss> {
    let pattern = |pattern: &WastRet| match pattern {
        WastRet::Component(constant) => value(constant),
        WastRet::Core(WastRetCore::F32(NanPattern::Value(number))) => value(&WastVal::F32(*number)),
        WastRet::Core(WastRetCore::F64(NanPattern::Value(number))) => value(&WastVal::F64(*number)),
        WastRet::Core(WastRetCore::F32(_)) => Ok(Val::Float32(f32::NAN)),
        WastRet::Core(WastRetCore::F64(_)) => Ok(Val::Float64(f64::NAN)),
        _ => Err(core_value()),
    };
    let [expected, actual] =
        [expected.iter().map(pattern).collect::<Result<_, _>>()?, actual].map(|all| format!("{all:?}"));
    if expected == actual { Ok(()) } else { Err(Miss::Failed(format!("expected {expected}, got {actual}"))) }
}

fn core_value() -> Miss {
    Miss::Failed("a component's function has no core values".into())
}

fn value(constant: &WastVal) -> Result<Val, Miss> {
    let payload =
        |payload: &Option<Box<WastVal>>| payload.as_deref().map(|inner| value(inner).map(Box::new)).transpose();
    let each = |all: &[WastVal]| all.iter().map(value).collect::<Result<_, _>>();
    Ok(match constant {
        &WastVal::Bool(it) => Val::Bool(it),
        &WastVal::U8(it) => Val::U8(it),
        &WastVal::S8(it) => Val::S8(it),
        &WastVal::U16(it) => Val::U16(it),
        &WastVal::S16(it) => Val::S16(it),
        &WastVal::U32(it) => Val::U32(it),
        &WastVal::S32(it) => Val::S32(it),
        &WastVal::U64(it) => Val::U64(it),
        &WastVal::S64(it) => Val::S64(it),
        &WastVal::Char(it) => Val::Char(it),
        &WastVal::String(it) => Val::String(it.into()),
        &WastVal::Enum(it) => Val::Enum(it.into()),
        WastVal::F32(number) => Val::Float32(f32::from_bits(number.bits)),
        WastVal::F64(number) => Val::Float64(f64::from_bits(number.bits)),
        WastVal::List(all) => Val::List(each(all)?),
        WastVal::Tuple(all) => Val::Tuple(each(all)?),
        WastVal::Record(fields) => Val::Record(
            fields.iter().map(|(name, field)| Ok((name.to_string(), value(field)?))).collect::<Result<_, _>>()?,
        ),
        WastVal::Variant(case, inner) => Val::Variant(case.to_string(), payload(inner)?),
        WastVal::Option(inner) => Val::Option(payload(inner)?),
        WastVal::Result(Ok(inner)) => Val::Result(Ok(payload(inner)?)),
        WastVal::Result(Err(inner)) => Val::Result(Err(payload(inner)?)),
        WastVal::Flags(names) => Val::Flags(names.iter().map(ToString::to_string).collect()),
        WastVal::Map(_) => return Err(Miss::Skipped("maps are not supported".into())),
    })
}

/// The specification gives these traps no words. Its scripts have those of one engine, which has several for some.
pub fn is_worded(trap: CanonicalTrap, wording: &str) -> bool {
    let synonyms: &[&str] = match trap {
        CanonicalTrap::OutOfBounds | CanonicalTrap::TooLong => {
            &["out-of-bounds", "out of bounds", "beyond end of memory"]
        }
        CanonicalTrap::Unaligned => &["not aligned"],
        CanonicalTrap::InvalidString => &["utf-8", "utf-16"],
        CanonicalTrap::InWaitableSet => &["a waitable set"],
        CanonicalTrap::BorrowsRemain => &["still remain"],
        CanonicalTrap::Busy => &["busy"],
        CanonicalTrap::Finished => &["after previous", "after being notified"],
        CanonicalTrap::SameInstance => &["intra-component"],
        _ => &[],
    };
    let own = trap.to_string();
    let own = own.split(':').next().unwrap_or_default();
    wording.contains(own) || own.contains(wording) || synonyms.iter().any(|synonym| wording.contains(synonym))
}
