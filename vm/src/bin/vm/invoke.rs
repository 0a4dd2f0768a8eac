//! `--invoke`: arguments from the command line, and results for the terminal.

use std::ffi::OsString;

use patchpoint::{FuncType, Val, ValType};

use crate::failure::Failure;

/// Reads `words` as the arguments of the function `name`.
pub fn parse_arguments(name: &str, signature: &FuncType, words: &[OsString]) -> Result<Vec<Val>, Failure> {
    let types: Vec<_> = signature.params().collect();
    if types.len() != words.len() {
        let types = types.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
        return Err(Failure::usage(format!("`{name}` takes the arguments ({types}), but was given {}", words.len())));
    }
    let parse = |(ty, word): (&ValType, &OsString)| {
        let word = word.to_string_lossy();
        parse_value(ty, &word)
            .ok_or_else(|| Failure::usage(format!("`{name}` takes an {ty} where it was given `{word}`")))
    };
    types.iter().zip(words).map(parse).collect()
}

fn parse_value(ty: &ValType, word: &str) -> Option<Val> {
    match ty {
        ValType::I32 => parse_integer(word, 32).map(|value| Val::I32(value as i32)),
        ValType::I64 => parse_integer(word, 64).map(|value| Val::I64(value as i64)),
        ValType::F32 => word.parse().ok().map(|value: f32| Val::F32(value.to_bits())),
        ValType::F64 => word.parse().ok().map(|value: f64| Val::F64(value.to_bits())),
        ValType::V128 => {
            let (radix, digits) = word.strip_prefix("0x").map_or((10, word), |digits| (16, digits));
            u128::from_str_radix(digits, radix).ok().map(|bits| Val::V128(bits.into()))
        }
        _ => None,
    }
}

/// As in the text format, an integer is decimal or hexadecimal, and fits if it does either signed or unsigned.
fn parse_integer(word: &str, bits: u32) -> Option<i128> {
    let (sign, magnitude) = word.strip_prefix('-').map_or((1, word), |magnitude| (-1, magnitude));
    let (radix, digits) = magnitude.strip_prefix("0x").map_or((10, magnitude), |digits| (16, digits));
    let value = sign * i128::from(u64::from_str_radix(digits, radix).ok()?);
    (-(1 << (bits - 1))..1 << bits).contains(&value).then_some(value)
}

pub fn format_result(value: &Val) -> String {
    match value {
        Val::I32(value) => value.to_string(),
        Val::V128(vector) => vector.as_u128().to_string(),
        Val::I64(value) => value.to_string(),
        Val::F32(bits) => f32::from_bits(*bits).to_string(),
        Val::F64(bits) => f64::from_bits(*bits).to_string(),
        Val::FuncRef(None) => "<null funcref>".into(),
        Val::FuncRef(Some(_)) => "<funcref>".into(),
        Val::ExternRef(None) => "<null externref>".into(),
        Val::ExternRef(Some(_)) => "<externref>".into(),
        Val::ExnRef(None) => "<null exnref>".into(),
        Val::ExnRef(Some(_)) => "<exnref>".into(),
        Val::AnyRef(None) => "<null anyref>".into(),
        Val::AnyRef(Some(_)) => "<anyref>".into(),
        other => format!("{other:?}"),
    }
}
