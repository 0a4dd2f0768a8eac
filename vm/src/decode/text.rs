//! The text format.

use std::borrow::Cow;

use wast::lexer::Lexer;
use wast::parser::{self, ParseBuffer};

use crate::error::Printable;
use crate::{Error, InvalidModule, Result};

/// The binary form of a module in the text format, which may start with a `#!` line.
pub(super) fn to_binary(bytes: &[u8]) -> Result<Vec<u8>> {
    let text = decode(bytes)?;
    let bytes = text.as_bytes();
    let start = if text.starts_with("#!") { text.find(['\n', '\r']).unwrap_or(text.len()) } else { 0 };
    let mut lexer = Lexer::new(&text[start..]);
    lexer.allow_confusing_unicode(true);
    let binary = ParseBuffer::new_with_lexer(lexer).and_then(|buffer| parser::parse::<wast::Wat>(&buffer)?.encode());
    binary.map_err(|error| invalid(&error.message(), &bytes[..(start + error.span().offset()).min(bytes.len())]))
}

/// Text in UTF-8, or in UTF-16 if a byte order mark says so.
fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let (rest, unit): (_, fn([u8; 2]) -> u16) = match bytes {
        [0xff, 0xfe, rest @ ..] => (rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => (rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => {
            let not_text = |valid| invalid("this is neither a binary module nor text in UTF-8", &rest[..valid]);
            return str::from_utf8(rest).map(Cow::from).map_err(|error| not_text(error.valid_up_to()));
        }
    };
    let (units, odd) = rest.as_chunks();
    let mut text = String::new();
    for character in
        char::decode_utf16(units.iter().map(|&pair| unit(pair))).map(Result::ok).chain(odd.iter().map(|_| None))
    {
        text.push(character.ok_or_else(|| invalid("this text is not valid UTF-16", text.as_bytes()))?);
    }
    Ok(text.into())
}

/// An error at the end of `before`.
fn invalid(message: &str, before: &[u8]) -> Error {
    let before = String::from_utf8_lossy(before).replace("\r\n", "\n");
    let lines = before.split(['\n', '\r']);
    let (line, column) = lines.fold((0, 0), |(line, _), text| (line + 1, text.chars().count() + 1));
    InvalidModule(format!("{} (at line {line}, column {column})", Printable(message))).into()
}
