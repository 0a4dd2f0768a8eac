//! From a file as people save it to text.

use std::borrow::Cow;

/// A file's text, without its byte order mark.
#[cfg_attr(not(feature = "wat"), allow(dead_code))]
pub(crate) struct Decoded<'a> {
    pub text: Cow<'a, str>,
    /// The encoding that it was read in.
    pub encoding: &'static str,
    /// The offset in `text` of each character that stands for bytes which are not valid in that encoding. Such bytes
    /// are harmless in a comment, and an error anywhere else.
    pub damaged: Vec<usize>,
}

/// Reads UTF-8, or UTF-16 if a byte order mark says so.
pub(crate) fn decode(bytes: &[u8]) -> Decoded<'_> {
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => utf8(rest),
    }
}

fn utf8(bytes: &[u8]) -> Decoded<'_> {
    if let Ok(text) = str::from_utf8(bytes) {
        return Decoded { text: text.into(), encoding: "UTF-8", damaged: Vec::new() };
    }
    let (mut text, mut damaged) = (String::new(), Vec::new());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        if let Some(byte) = chunk.invalid().first() {
            damaged.push(text.len());
            // These are what Windows-1252 has there, so that an error can name them.
            text.push(match byte {
                0x96 => '\u{2013}',
                0x97 => '\u{2014}',
                0xa0 => '\u{a0}',
                _ => char::REPLACEMENT_CHARACTER,
            });
        }
    }
    Decoded { text: text.into(), encoding: "UTF-8", damaged }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Decoded<'_> {
    let (units, odd) = bytes.as_chunks();
    let (mut text, mut damaged) = (String::new(), Vec::new());
    let characters = char::decode_utf16(units.iter().map(|&pair| unit(pair))).map(Result::ok);
    for character in characters.chain(odd.iter().map(|_| None)) {
        damaged.extend(character.is_none().then_some(text.len()));
        text.push(character.unwrap_or(char::REPLACEMENT_CHARACTER));
    }
    Decoded { text: text.into(), encoding: "UTF-16", damaged }
}

/// The length of a `#!` line at the start of `text`, without its end.
pub(crate) fn shebang_length(text: &str) -> usize {
    if text.starts_with("#!") { text.find(['\n', '\r']).unwrap_or(text.len()) } else { 0 }
}

/// For a character that word processors and web pages put in place of a plain one: what it is, and that plain one.
pub(crate) fn lookalike(character: char) -> Option<(&'static str, char)> {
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
