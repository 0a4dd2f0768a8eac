//! A script's text, and places in it.

use std::borrow::Cow;
use std::ops::Range;

use super::InvalidScript;
use crate::text::{self, Printable};

const MOST_BYTES: usize = 256 << 20;

/// Some bytes of the text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// From the start of this one to the end of `last`.
    pub fn to(self, last: Self) -> Self {
        Self { start: self.start, end: last.end }
    }

    /// The empty span at its end.
    pub fn after(self) -> Self {
        Self { start: self.end, end: self.end }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

pub struct ScriptText<'s> {
    /// The file's name, as plain text that is not empty.
    pub name: String,
    /// Every line ends in `\n` alone.
    pub text: Cow<'s, str>,
    line_starts: Vec<u32>,
}

impl<'s> ScriptText<'s> {
    pub fn new(name: &str, contents: &'s [u8]) -> Result<Self, InvalidScript> {
        let name = if name.is_empty() { "<script>".into() } else { Printable(name).to_string() };
        if contents.len() > MOST_BYTES {
            return Err(InvalidScript(format!("error: {name} is larger than the limit of {} MiB", MOST_BYTES >> 20)));
        }
        let mut text = text::decode(contents);
        if text.contains('\r') {
            text = text.replace("\r\n", "\n").replace('\r', "\n").into();
        }
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(end, _)| end as u32 + 1)).collect();
        Ok(Self { name, text, line_starts })
    }

    /// The line that has an offset, counted from 1, and that line's span without its end.
    pub fn line(&self, offset: u32) -> (usize, Span) {
        let line = self.line_starts.partition_point(|&start| start <= offset);
        let end = self.line_starts.get(line).map_or(self.text.len() as u32, |next| next - 1);
        (line, Span { start: self.line_starts[line - 1], end })
    }

    /// The line and the column of an offset, counted from 1. Only a comment can hold a character of several bytes, so in
    /// a script without errors no code follows one on its line.
    pub fn position(&self, offset: u32) -> (u64, u64) {
        let (line, span) = self.line(offset);
        (line as u64, u64::from(offset - span.start) + 1)
    }
}
