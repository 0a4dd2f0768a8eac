//! A script's files, and places in them.

use std::ops::Range;

use bumpalo::Bump;

use crate::text::{self, Printable};

/// Of all of a script's files together.
pub const MOST_BYTES: usize = 256 << 20;

/// Some bytes of a file. Offsets run on from each file to the next, so they also tell the file.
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
}

/// A file's text, or a part of it, with the offset at which that starts.
#[derive(Clone, Copy)]
pub struct Text<'s> {
    pub text: &'s str,
    pub start: u32,
}

impl<'s> Text<'s> {
    pub fn span(self, range: Range<usize>) -> Span {
        Span { start: self.start + range.start as u32, end: self.start + range.end as u32 }
    }

    pub fn at(self, span: Span) -> &'s str {
        &self.text[(span.start - self.start) as usize..(span.end - self.start) as usize]
    }

    pub fn before(self, offset: u32) -> &'s str {
        &self.text[..(offset - self.start) as usize]
    }

    pub fn after(self, offset: u32) -> &'s str {
        &self.text[(offset - self.start) as usize..]
    }

    fn end(self) -> u32 {
        self.start + self.text.len() as u32
    }
}

/// The script's own file is the first.
#[derive(Default)]
pub struct Sources<'s> {
    pub files: Vec<File<'s>>,
    /// The size of the files as they were saved.
    bytes: usize,
}

pub struct File<'s> {
    /// Plain text that is not empty.
    pub name: String,
    /// Every line ends in `\n` alone.
    pub text: Text<'s>,
    line_starts: Vec<u32>,
    /// The offset of each byte that is not the first of its character.
    continuations: Vec<u32>,
}

impl<'s> Sources<'s> {
    /// Adds a file as people save it, or says which limit that would pass.
    pub fn read(&mut self, name: &str, contents: &[u8], arena: &'s Bump) -> Result<Text<'s>, String> {
        let name = if name.is_empty() { "<script>".into() } else { Printable(name).to_string() };
        if self.bytes + contents.len() > MOST_BYTES {
            let script = self.files.first().map_or(name, |first| format!("{}, with its imports,", first.name));
            return Err(format!("{script} is larger than the limit of {} MiB", MOST_BYTES >> 20));
        }
        self.bytes += contents.len();
        let mut text = text::decode(contents);
        if text.contains('\r') {
            text = text.replace("\r\n", "\n").replace('\r', "\n").into();
        }
        Ok(self.add(name, arena.alloc_str(&text)))
    }

    pub fn add(&mut self, name: String, text: &'s str) -> Text<'s> {
        let start = self.files.last().map_or(0, |last| last.text.end() + 1);
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(end, _)| end + 1));
        let checked = if text.is_ascii() { 0..0 } else { 0..text.len() };
        let continuations = checked.filter(|&at| !text.is_char_boundary(at));
        let file = File {
            name,
            text: Text { text, start },
            line_starts: line_starts.map(|at| start + at as u32).collect(),
            continuations: continuations.map(|at| start + at as u32).collect(),
        };
        let text = file.text;
        self.files.push(file);
        text
    }

    /// The position in `files` of the one that has an offset.
    pub fn file_of(&self, offset: u32) -> usize {
        self.files.partition_point(|file| file.text.start <= offset) - 1
    }
}

impl File<'_> {
    /// The line that has an offset, counted from 1, and that line's span without its end.
    pub fn line(&self, offset: u32) -> (usize, Span) {
        let line = self.line_starts.partition_point(|&start| start <= offset);
        let end = self.line_starts.get(line).map_or(self.text.end(), |next| next - 1);
        (line, Span { start: self.line_starts[line - 1], end })
    }

    /// The line and the column of an offset, counted from 1. A column is a character.
    pub fn position(&self, offset: u32) -> (u64, u64) {
        let (line, span) = self.line(offset);
        let characters_before =
            |offset| u64::from(offset) - self.continuations.partition_point(|&at| at < offset) as u64;
        (line as u64, characters_before(offset) - characters_before(span.start) + 1)
    }
}
