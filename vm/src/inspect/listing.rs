//! Code of any tier or stage as lines, each of which knows where it came from.

use std::fmt;
use std::sync::Arc;

/// The column at which comments start.
const COMMENT_COLUMN: usize = 44;

/// Some code. As text it has its names and its lines in the source as comments.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Listing {
    /// In order.
    pub lines: Vec<Line>,
}

/// A line of a [`Listing`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Line {
    /// What it is.
    pub kind: LineKind,
    /// Its text, with no comment.
    pub text: String,
    /// The variable that it sets, and whatever else it names by a number.
    pub names: String,
    /// What it was made from.
    pub origin: Option<Origin>,
    /// How often it runs.
    pub heat: Option<Heat>,
}

/// What a [`Line`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LineKind {
    /// It starts a block.
    Label,
    /// An instruction.
    Instruction,
    /// A heading, a declaration, padding or data.
    Other,
}

/// A part of the source.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Origin {
    /// A line of a file, by the module's DWARF.
    Line(Arc<str>, u32),
    /// Without that, the straight run of the function's Wasm instructions that starts at this offset.
    Wasm(u32),
    /// Or the function that was inlined.
    Inlined(Arc<str>),
}

/// How often a [`Line`] runs.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Heat {
    /// As counted in a run.
    Count(u64),
    /// For each entry into its function, as the optimizer expects by the profile.
    PerCall(f32),
}

impl Listing {
    /// Its instructions.
    pub fn instructions(&self) -> impl Iterator<Item = &Line> + Clone {
        self.lines.iter().filter(|line| line.kind == LineKind::Instruction)
    }

    /// Gives each instruction its count, if there is just one for each.
    pub fn set_counts(&mut self, counts: &[u64]) {
        if self.instructions().count() == counts.len() {
            let instructions = self.lines.iter_mut().filter(|line| line.kind == LineKind::Instruction);
            instructions.zip(counts).for_each(|(line, &count)| line.heat = Some(Heat::Count(count)));
        }
    }

    /// The comment of each line: its names, and its origin if that is not the one before in its block.
    pub fn comments(&self) -> impl Iterator<Item = String> {
        let (mut last, mut file) = (None, None);
        self.lines.iter().map(move |line| {
            last = last.filter(|_| line.kind != LineKind::Label);
            let origin = line.origin.as_ref().filter(|&origin| last.replace(origin) != Some(origin));
            let origin = origin.map(|origin| match origin {
                Origin::Line(own, number) if *file.get_or_insert(own) == own => format!("line {number}"),
                origin => origin.to_string(),
            });
            let parts: Vec<String> =
                (!line.names.is_empty()).then(|| line.names.clone()).into_iter().chain(origin).collect();
            parts.join(", ")
        })
    }
}

impl Line {
    pub(super) fn new(kind: LineKind, text: impl Into<String>) -> Self {
        Self { kind, text: text.into(), names: String::new(), origin: None, heat: None }
    }

    /// Its text, and a comment after a `mark` if there is one.
    pub fn with_comment(&self, mark: impl fmt::Display, comment: &str) -> String {
        if comment.is_empty() { self.text.clone() } else { format!("{:COMMENT_COLUMN$} {mark} {comment}", self.text) }
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines
            .iter()
            .zip(self.comments())
            .try_for_each(|(line, comment)| writeln!(f, "{}", line.with_comment(';', &comment)))
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(file, number) => write!(f, "{}:{number}", file.rsplit(['/', '\\']).next().unwrap_or(file)),
            Self::Wasm(offset) => write!(f, "{offset:#x}"),
            Self::Inlined(name) => write!(f, "from {name}"),
        }
    }
}
