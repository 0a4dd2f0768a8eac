//! From a file as people save it to text.

use std::borrow::Cow;

/// A file's text, without its byte order mark: UTF-8, or UTF-16 if that mark says so. Bytes that are not valid in the
/// encoding become U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// The length of a `#!` line at the start of `text`, without its end.
pub fn shebang_length(text: &str) -> usize {
    if text.starts_with("#!") { text.find(['\n', '\r']).unwrap_or(text.len()) } else { 0 }
}

/// For a character that word processors and web pages put in place of a plain one: what it is, and that plain one.
pub fn lookalike(character: char) -> Option<(&'static str, char)> {
    Some(match character {
        '\u{2010}'..='\u{2015}' | '\u{2212}' | '\u{fe58}' | '\u{fe63}' | '\u{ff0d}' => ("a typographic dash", '-'),
        '\u{a0}' | '\u{2007}' | '\u{202f}' => ("a non-breaking space", ' '),
        '\u{2000}'..='\u{200a}' | '\u{205f}' | '\u{3000}' => ("a typographic space", ' '),
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => ("an invisible character", ' '),
        '\u{2018}'..='\u{201f}' => ("a typographic quotation mark", '"'),
        '\u{d7}' | '\u{2217}' => ("a typographic multiplication sign", '*'),
        _ => return None,
    })
}
