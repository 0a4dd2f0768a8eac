//! `--invoke`: arguments from the command line, and results for the terminal.

use std::ffi::OsString;

use patchpoint::{FuncType, Val, ValType};
use wast::core::V128Const;
use wast::parser::{self, Parse, ParseBuffer, Parser};
use wast::token::{F32, F64};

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

/// A number is written as in the text format. A float may also be written as we print it or as C reads it: `NaN`, `.5`.
fn parse_value(ty: &ValType, word: &str) -> Option<Val> {
    // Rust reads a number that is too large as infinity, where the text format refuses it.
    let overflows = |is_infinite: bool| is_infinite && word.contains(|letter: char| letter.is_ascii_digit());
    match ty {
        ValType::I32 => parse(word).map(Val::I32),
        ValType::I64 => parse(word).map(Val::I64),
        ValType::F32 => {
            let plain = || word.parse().ok().filter(|it: &f32| !overflows(it.is_infinite())).map(f32::to_bits);
            parse(word).map(|F32 { bits }| bits).or_else(plain).map(Val::F32)
        }
        ValType::F64 => {
            let plain = || word.parse().ok().filter(|it: &f64| !overflows(it.is_infinite())).map(f64::to_bits);
            parse(word).map(|F64 { bits }| bits).or_else(plain).map(Val::F64)
        }
        ValType::V128 => parse(word).map(|Vector(bits)| Val::V128(bits.into())),
        _ => None,
    }
}

fn parse<T: for<'a> Parse<'a>>(word: &str) -> Option<T> {
    // The lexer would pass over a comment or an annotation.
    let buffer = ParseBuffer::new(word).ok().filter(|_| !word.contains([';', '(']))?;
    parser::parse(&buffer).ok()
}

/// One unsigned number, as we print a vector, or a shape and its lanes: `i32x4 1 2 3 4`.
struct Vector(u128);

impl<'a> Parse<'a> for Vector {
    fn parse(parser: Parser<'a>) -> parser::Result<Self> {
        let number =
            parser.step(|cursor| Ok(cursor.integer()?.map_or((None, cursor), |(it, rest)| (Some(it), rest))))?;
        let Some(number) = number else {
            return Ok(Self(u128::from_le_bytes(parser.parse::<V128Const>()?.to_le_bytes())));
        };
        let (digits, radix) = number.val();
        u128::from_str_radix(digits, radix).map(Self).map_err(|error| parser.error(error))
    }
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
