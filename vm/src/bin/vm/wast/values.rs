//! A script's constants: as arguments, and as patterns that results must match.

use patchpoint::{AnyRef, Error, ExternRef, HeapType as Ty, Store, Val};
use wast::core::{AbstractHeapType, HeapType, NanPattern, V128Const, V128Pattern, WastArgCore, WastRetCore};
use wast::token::{F32, F64};
use wast::{WastArg, WastRet};

use super::Miss;

pub fn argument(store: &mut Store<()>, argument: &WastArg<'_>) -> Result<Val, Miss> {
    let unsupported = || Miss::Skipped("an argument's type is not supported".into());
    let failed = |error: Error| Miss::Failed(error.to_string());
    match argument {
        WastArg::Core(WastArgCore::I32(value)) => Ok(Val::I32(*value)),
        WastArg::Core(WastArgCore::I64(value)) => Ok(Val::I64(*value)),
        WastArg::Core(WastArgCore::F32(value)) => Ok(Val::F32(value.bits)),
        WastArg::Core(WastArgCore::F64(value)) => Ok(Val::F64(value.bits)),
        WastArg::Core(WastArgCore::V128(value)) => Ok(Val::V128(u128::from_le_bytes(value.to_le_bytes()).into())),
        WastArg::Core(WastArgCore::RefNull(heap_type)) => null(heap_type).ok_or_else(unsupported),
        WastArg::Core(WastArgCore::RefExtern(number)) => {
            Ok(Some(ExternRef::new(store, *number).map_err(failed)?).into())
        }
        WastArg::Core(WastArgCore::RefHost(number)) => {
            let external = ExternRef::new(&mut *store, *number).map_err(failed)?;
            Ok(Some(AnyRef::convert_extern(store, external).map_err(failed)?).into())
        }
        _ => Err(unsupported()),
    }
}

fn null(heap_type: &HeapType<'_>) -> Option<Val> {
    let HeapType::Abstract { ty, .. } = heap_type else { return None };
    match ty {
        AbstractHeapType::Func | AbstractHeapType::NoFunc => Some(Val::FuncRef(None)),
        AbstractHeapType::Extern | AbstractHeapType::NoExtern => Some(Val::ExternRef(None)),
        AbstractHeapType::Exn | AbstractHeapType::NoExn => Some(Val::ExnRef(None)),
        AbstractHeapType::Cont | AbstractHeapType::NoCont => None,
        _ => Some(Val::AnyRef(None)),
    }
}

pub fn compare(store: &mut Store<()>, actual: &[Val], expected: &[WastRet<'_>]) -> Result<(), Miss> {
    if actual.len() != expected.len() {
        return Err(Miss::Failed(format!("expected {} results, got {}", expected.len(), actual.len())));
    }
    for (index, (value, pattern)) in actual.iter().zip(expected).enumerate() {
        let pattern = match pattern {
            WastRet::Core(pattern) => pattern,
            _ => return Err(Miss::Skipped("a result's type is not supported".into())),
        };
        if !matches(store, value, pattern) {
            let (expected, got) = (describe_pattern(pattern), describe_value(store, value));
            let which = if actual.len() == 1 { String::new() } else { format!(" as result {index}") };
            return Err(Miss::Failed(format!("expected {expected}{which}, got {got}")));
        }
    }
    Ok(())
}

fn matches(store: &mut Store<()>, value: &Val, pattern: &WastRetCore<'_>) -> bool {
    let is_null = matches!(value, Val::FuncRef(None) | Val::ExternRef(None) | Val::ExnRef(None) | Val::AnyRef(None));
    match (value, pattern) {
        (_, WastRetCore::Either(patterns)) => patterns.iter().any(|pattern| matches(store, value, pattern)),
        (Val::I32(value), WastRetCore::I32(expected)) => value == expected,
        (Val::I64(value), WastRetCore::I64(expected)) => value == expected,
        (Val::F32(bits), WastRetCore::F32(pattern)) => matches_single(*bits, pattern),
        (Val::F64(bits), WastRetCore::F64(pattern)) => matches_double(*bits, pattern),
        (Val::V128(vector), WastRetCore::V128(pattern)) => matches_vector(vector.as_u128(), pattern),
        (_, WastRetCore::RefNull(None)) => is_null,
        (_, WastRetCore::RefNull(Some(heap_type))) => {
            is_null
                && null(heap_type).is_some_and(|null| std::mem::discriminant(&null) == std::mem::discriminant(value))
        }
        (Val::FuncRef(Some(_)), WastRetCore::RefFunc(_)) => true,
        (Val::ExternRef(Some(_)), WastRetCore::RefExtern(None)) => true,
        (Val::ExternRef(Some(reference)), WastRetCore::RefExtern(expected)) => number(store, reference) == *expected,
        (Val::AnyRef(Some(reference)), WastRetCore::RefHost(expected)) => {
            ExternRef::convert_any(&mut *store, *reference).is_ok_and(|it| number(store, &it) == Some(*expected))
        }
        (Val::AnyRef(Some(reference)), _) => {
            let ty = match pattern {
                WastRetCore::RefAny => Ty::Any,
                WastRetCore::RefEq => Ty::Eq,
                WastRetCore::RefI31 => Ty::I31,
                WastRetCore::RefStruct => Ty::Struct,
                WastRetCore::RefArray => Ty::Array,
                _ => Ty::None,
            };
            reference.matches_ty(store, &ty).unwrap_or(false)
        }
        _ => false,
    }
}

fn matches_vector(bits: u128, pattern: &V128Pattern) -> bool {
    let is = |lanes: V128Const| lanes.to_le_bytes() == bits.to_le_bytes();
    match pattern {
        V128Pattern::I8x16(lanes) => is(V128Const::I8x16(*lanes)),
        V128Pattern::I16x8(lanes) => is(V128Const::I16x8(*lanes)),
        V128Pattern::I32x4(lanes) => is(V128Const::I32x4(*lanes)),
        V128Pattern::I64x2(lanes) => is(V128Const::I64x2(*lanes)),
        V128Pattern::F32x4(lanes) => {
            (0..).zip(lanes).all(|(at, lane)| matches_single((bits >> (32 * at)) as u32, lane))
        }
        V128Pattern::F64x2(lanes) => {
            (0..).zip(lanes).all(|(at, lane)| matches_double((bits >> (64 * at)) as u64, lane))
        }
    }
}

fn matches_single(bits: u32, pattern: &NanPattern<F32>) -> bool {
    matches_float(bits.into(), pattern, |expected| expected.bits.into(), 0x7fc0_0000)
}

fn matches_double(bits: u64, pattern: &NanPattern<F64>) -> bool {
    matches_float(bits, pattern, |expected| expected.bits, 0x7ff8_0000_0000_0000)
}

/// `canonical` is the positive canonical NaN: all of the exponent and the payload's top bit.
fn matches_float<T>(bits: u64, pattern: &NanPattern<T>, bits_of: fn(&T) -> u64, canonical: u64) -> bool {
    let sign = canonical.next_power_of_two();
    match pattern {
        NanPattern::Value(expected) => bits == bits_of(expected),
        NanPattern::CanonicalNan => bits & !sign == canonical,
        NanPattern::ArithmeticNan => bits & canonical == canonical,
    }
}

/// The N of the `ref.extern N` that made `reference`.
fn number(store: &Store<()>, reference: &ExternRef) -> Option<u32> {
    reference.data(store).ok()??.downcast_ref().copied()
}

fn describe_value(store: &Store<()>, value: &Val) -> String {
    match value {
        Val::I32(value) => format!("i32 {value}"),
        Val::I64(value) => format!("i64 {value}"),
        Val::F32(bits) => format!("f32 {:?} ({bits:#x})", f32::from_bits(*bits)),
        Val::F64(bits) => format!("f64 {:?} ({bits:#x})", f64::from_bits(*bits)),
        Val::V128(vector) => format!("v128 {:#034x}", vector.as_u128()),
        whole @ Val::ExternRef(Some(reference)) => match number(store, reference) {
            Some(number) => format!("ref.extern {number}"),
            None => crate::invoke::format_result(whole),
        },
        reference => crate::invoke::format_result(reference),
    }
}

fn describe_pattern(pattern: &WastRetCore<'_>) -> String {
    match pattern {
        WastRetCore::I32(value) => format!("i32 {value}"),
        WastRetCore::I64(value) => format!("i64 {value}"),
        WastRetCore::F32(NanPattern::Value(value)) => {
            format!("f32 {:?} ({:#x})", f32::from_bits(value.bits), value.bits)
        }
        WastRetCore::F64(NanPattern::Value(value)) => {
            format!("f64 {:?} ({:#x})", f64::from_bits(value.bits), value.bits)
        }
        WastRetCore::RefExtern(Some(number)) => format!("ref.extern {number}"),
        other => format!("{other:?}"),
    }
}
