//! Programs that are text: reading them, telling their language, and assembling WebAssembly's text format.

mod encoding;
#[cfg(feature = "wat")]
mod folded_try;
#[cfg(feature = "wat")]
mod labels;
#[cfg(feature = "wat")]
mod wat;

use std::path::Path;

pub use encoding::{decode, lookalike, shebang_length};
#[cfg(feature = "wat")]
pub use wat::assemble;

pub use crate::error::Printable;

/// What a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Language {
    /// A module in the binary format.
    Wasm,
    /// A module in the text format.
    Wat,
    /// A BX script.
    Bx,
}

impl Language {
    /// Tells by a file's content. Its name counts only where the content starts as none of the three does.
    pub fn of(contents: &[u8], name: &Path) -> Self {
        if contents.first() == Some(&0) {
            return Self::Wasm;
        }
        let text = decode(contents);
        let code = text[shebang_length(&text)..].trim_start();
        let word = code.split(|letter: char| !letter.is_ascii_alphabetic()).next();
        let starts_as_script =
            code.starts_with("//") || matches!(word, Some("def" | "var" | "const" | "type" | "exception" | "import"));
        let is_named = |wanted: &str| name.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted));
        if code.starts_with(['(', ';']) {
            Self::Wat
        } else if starts_as_script || is_named("bx") || code.contains("def main") && !is_named("wat") {
            Self::Bx
        } else {
            Self::Wat
        }
    }
}
