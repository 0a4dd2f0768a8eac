//! The text format.

use wast::lexer::Lexer;
use wast::parser::{self, ParseBuffer};

use crate::error::Printable;
use crate::{Error, InvalidModule, Result};

/// The binary form of a module in the text format, which may start with a byte order mark or a `#!` line.
pub(super) fn to_binary(bytes: &[u8]) -> Result<Vec<u8>> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let text = str::from_utf8(bytes)
        .map_err(|error| invalid("this is neither a binary module nor text in UTF-8", &bytes[..error.valid_up_to()]))?;
    let start = if text.starts_with("#!") { text.find(['\n', '\r']).unwrap_or(text.len()) } else { 0 };
    let mut lexer = Lexer::new(&text[start..]);
    lexer.allow_confusing_unicode(true);
    let binary = ParseBuffer::new_with_lexer(lexer).and_then(|buffer| parser::parse::<wast::Wat>(&buffer)?.encode());
    binary.map_err(|error| invalid(&error.message(), &bytes[..(start + error.span().offset()).min(bytes.len())]))
}

/// An error at the end of `before`.
fn invalid(message: &str, before: &[u8]) -> Error {
    let before = String::from_utf8_lossy(before).replace("\r\n", "\n");
    let lines = before.split(['\n', '\r']);
    let (line, column) = lines.fold((0, 0), |(line, _), text| (line + 1, text.chars().count() + 1));
    InvalidModule(format!("{} (at line {line}, column {column})", Printable(message))).into()
}
