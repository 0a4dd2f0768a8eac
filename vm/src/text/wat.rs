//! The text format.

use wast::lexer::{Lexer, TokenKind};
use wast::parser::{self, ParseBuffer};

use super::encoding;
use super::folded_try::Unfolded;
use super::labels;
use crate::error::Printable;
use crate::{Error, InvalidModule, Result, Unsupported};

/// The binary form of a module in the text format, not yet validated. The text is UTF-8, or UTF-16 with a byte order
/// mark, and may start with a `#!` line.
pub fn assemble(bytes: &[u8]) -> Result<Vec<u8>> {
    let (file, read_as, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    let start = encoding::shebang_length(&file);
    if is_damaged && let Some(offset) = damage_outside_comments(&file[start..]) {
        let message = format!("this is neither a binary module nor valid text in {}", read_as.name());
        return Err(invalid(&message, &file, start + offset));
    }
    let unfolded = Unfolded::new(&file[start..]);
    // Decimal floats are converted by arithmetic.
    let binary = crate::sys::in_standard_float_mode(|| {
        let buffer = ParseBuffer::new_with_lexer(lexer(&unfolded.text))?;
        let mut text = parser::parse::<wast::Wat>(&buffer)?;
        labels::resolve(&mut text)?;
        text.encode()
    });
    binary.map_err(|error| match !cfg!(feature = "component") && is_component(&unfolded.text) {
        true => Unsupported::component().into(),
        false => invalid(&error.message(), &file, start + unfolded.original_offset(error.span().offset())),
    })
}

fn is_component(text: &str) -> bool {
    let lexer = lexer(text);
    let tokens = lexer.iter(0).map_while(Result::ok);
    let code = tokens.filter(|token| {
        !matches!(token.kind, TokenKind::Whitespace | TokenKind::LineComment | TokenKind::BlockComment)
    });
    code.map(|token| token.src(text)).take(2).eq(["(", "component"])
}

fn lexer(text: &str) -> Lexer<'_> {
    let mut lexer = Lexer::new(text);
    lexer.allow_confusing_unicode(true);
    lexer
}

/// The first U+FFFD that is not in a comment. In a string it would put other bytes in the module than the file has.
fn damage_outside_comments(text: &str) -> Option<usize> {
    let (lexer, mut end, mut in_comment) = (lexer(text), 0, true);
    text.match_indices(char::REPLACEMENT_CHARACTER).map(|(offset, _)| offset).find(|&offset| {
        while end <= offset {
            match lexer.parse(&mut end) {
                Ok(Some(token)) => in_comment = matches!(token.kind, TokenKind::LineComment | TokenKind::BlockComment),
                // The parser will report a mistake that comes before the damage.
                Err(error) if error.span().offset() < offset => (end, in_comment) = (text.len(), true),
                _ => return true,
            }
        }
        !in_comment
    })
}

fn invalid(message: &str, text: &str, offset: usize) -> Error {
    let (before, rest) = text.split_at(text.floor_char_boundary(offset));
    let message = match rest.chars().next().and_then(|found| Some((found, encoding::lookalike(found)?))) {
        Some((found, (name, plain))) => format!("this is {name} (U+{:04X}): type `{plain}` instead", u32::from(found)),
        None => Printable(message).to_string(),
    };
    let before = before.replace("\r\n", "\n");
    let lines = before.split(['\n', '\r']);
    let (line, column) = lines.fold((0, 0), |(line, _), text| (line + 1, text.chars().count() + 1));
    InvalidModule(format!("{message} (at line {line}, column {column})")).into()
}
