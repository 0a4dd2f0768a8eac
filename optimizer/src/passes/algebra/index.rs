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
    shapes: Vec<[Option<Shape>; 2]>,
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
pub struct Shape(u8);

impl Shape {
    pub const CONSTANT: Self = Self(u8::MAX);
    pub const OTHER: Self = Self(u8::MAX - 1);

    pub fn of(operation: Operation) -> Self {
        const { assert!(Operation::COUNT < Self::OTHER.0 as usize) };
        Self(operation.index() as u8)
    }

    /// The shape that a term asks for, if any.
    fn wanted_by(term: &Term) -> Option<Self> {
        match term {
            Term::Literal(..) | Term::Name { is_constant: true, .. } => Some(Self::CONSTANT),
            Term::Name { .. } | Term::Machine(..) => None,
            Term::Apply(operation, _) => Some(Self::of(*operation)),
        }
    }
}

impl Index {
    pub const fn new(files: &'static [&'static File]) -> Self {
        Self { files, lines: OnceLock::new(), groups: [const { OnceLock::new() }; Operation::COUNT] }
    }

    /// The rules that might apply to an operation whose operands have these shapes, in order.
    #[inline]
    pub fn candidates(&self, operation: Operation, shapes: [Shape; 2]) -> impl Iterator<Item = &IndexedRule> {
        let group = self.groups[operation.index()].get_or_init(|| self.read_group(operation));
        let fits =
            move |wanted: &[Option<Shape>; 2]| (0..2).all(|side| wanted[side].is_none_or(|it| it == shapes[side]));
        group.shapes.iter().zip(&group.entries).filter(move |(wanted, _)| fits(wanted)).map(|(_, entry)| entry)
    }

    fn read_group(&self, operation: Operation) -> Group {
        let lines = self.lines.get_or_init(|| self.find_lines()).iter().filter(|line| line.root == operation);
        let read = |line: &Line| {
            let rule =
                rules::parse_with(line.text, line.int, line.file.machine_ops).expect("a test reads every shipped rule");
            IndexedRule { rule, file: line.file, line: line.number }
        };
        let entries: Vec<IndexedRule> = lines.map(read).collect();
        let shapes =
            entries.iter().map(|entry| [0, 1].map(|side| entry.rule.operands.get(side).and_then(Shape::wanted_by)));
        Group { shapes: shapes.collect(), entries }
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
