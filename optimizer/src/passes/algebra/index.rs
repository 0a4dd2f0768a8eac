//! Finds the rules that might apply to an instruction.
//!
//! An operation's rules are read when an instruction first needs them, so a short run pays for few.

use std::sync::OnceLock;

use super::rules::{self, File, Rule, Term};
use crate::ir::Operation;
use crate::wasm::Type;

/// The rules of some files, by the operation that they rewrite.
pub struct Index {
    files: &'static [&'static File],
    lines: OnceLock<Vec<Line>>,
    groups: [OnceLock<Group>; Operation::COUNT],
}

/// A rule that is not yet read.
struct Line {
    root: Operation,
    int: Type,
    file: &'static File,
    number: usize,
    text: &'static str,
}

/// The rules for one operation, and apart from them the shapes that each asks for.
struct Group {
    filters: Vec<Filter>,
    entries: Vec<IndexedRule>,
}

/// A rule, and where it is from.
pub struct IndexedRule {
    pub rule: Rule,
    pub file: &'static File,
    line: usize,
}

impl IndexedRule {
    /// Gives the rule, and logs that it is applied. `superopt harvest` counts these events.
    pub fn applied(&self) -> &Rule {
        tracing::trace!(target: "patchpoint_optimizer::rules", file = self.file.path, line = self.line, "applied");
        &self.rule
    }
}

/// What made an operand, as far as that is quick to compare.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Shape(u16);

impl Shape {
    pub const OTHER: Self = Self(Self::CONSTANT - 1);

    /// The lower byte tells what made it. The upper one has the lowest bits of a constant.
    const KIND: u16 = 0xff;
    const CONSTANT: u16 = 0xff;

    pub fn of(operation: Operation) -> Self {
        const { assert!(Operation::COUNT < Self::OTHER.0 as usize) };
        Self(operation.index() as u16)
    }

    pub fn constant(bits: u64) -> Self {
        Self(Self::CONSTANT | (bits as u16) << 8)
    }
}

/// The bits that a rule wants in the shapes of its two operands, side by side.
#[derive(Clone, Copy)]
struct Filter {
    mask: u32,
    bits: u32,
}

impl Filter {
    fn new(rule: &Rule) -> Self {
        let [first, second] = [0, 1].map(|side| match rule.operands.get(side) {
            Some(&Term::Literal(_, bits)) => (u16::MAX, Shape::constant(bits).0),
            Some(Term::Name { is_constant: true, .. }) => (Shape::KIND, Shape::CONSTANT),
            Some(&Term::Apply(operation, _)) => (Shape::KIND, Shape::of(operation).0),
            Some(Term::Name { .. } | Term::Machine(..)) | None => (0, 0),
        });
        Self { mask: side_by_side(first.0, second.0), bits: side_by_side(first.1, second.1) }
    }
}

fn side_by_side(first: u16, second: u16) -> u32 {
    u32::from(first) << 16 | u32::from(second)
}

impl Index {
    pub const fn new(files: &'static [&'static File]) -> Self {
        Self { files, lines: OnceLock::new(), groups: [const { OnceLock::new() }; Operation::COUNT] }
    }

    /// The rules that might apply to an operation whose operands have these shapes, in order.
    #[inline]
    pub fn candidates(&self, operation: Operation, shapes: [Shape; 2]) -> impl Iterator<Item = &IndexedRule> {
        let group = self.groups[operation.index()].get_or_init(|| self.read_group(operation));
        let shapes = side_by_side(shapes[0].0, shapes[1].0);
        let filtered = group.filters.iter().zip(&group.entries);
        filtered.filter(move |(filter, _)| shapes & filter.mask == filter.bits).map(|(_, entry)| entry)
    }

    fn read_group(&self, operation: Operation) -> Group {
        let lines = self.lines.get_or_init(|| self.find_lines()).iter().filter(|line| line.root == operation);
        let read = |line: &Line| {
            let rule =
                rules::parse_with(line.text, line.int, line.file.machine_ops).expect("a test reads every shipped rule");
            IndexedRule { rule, file: line.file, line: line.number }
        };
        let entries: Vec<IndexedRule> = lines.map(read).collect();
        Group { filters: entries.iter().map(|entry| Filter::new(&entry.rule)).collect(), entries }
    }

    fn find_lines(&self) -> Vec<Line> {
        let mut lines = Vec::new();
        for &file in self.files {
            for (number, text) in rules::lines(file.text) {
                let name = text.split(['(', ' ']).find(|word| word.contains('.')).unwrap_or("");
                let line = |&int| Some(Line { root: rules::operation_named(name, int)?, int, file, number, text });
                lines.extend(rules::widths(text).iter().filter_map(line));
            }
        }
        lines
    }
}
