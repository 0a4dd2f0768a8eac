//! The algebraic rules as data: their form, and the reader of `algebra.rules`, whose head gives the syntax.
//!
//! An operation's rules are read when an instruction first needs them, so a short run pays for few.

use std::sync::{LazyLock, OnceLock};

use hashbrown::HashMap;

use crate::ir::Operation;
use crate::wasm::{BinaryOp, Type, UnaryOp};

/// The rules that the optimizer applies.
pub const SHIPPED: &str = include_str!("algebra.rules");

/// A pattern binds at most this many names.
pub const MOST_NAMES: usize = 4;

/// Says that one expression may be replaced by another, which has the same result and the same traps.
#[derive(Clone, Debug)]
pub struct Rule {
    /// The operation that it rewrites.
    pub operation: Operation,
    /// What that operation's operands must look like.
    pub operands: Vec<Term>,
    /// The type of each name that they bind.
    pub names: Vec<Type>,
    /// An `i32` made of constants, which must not be zero and must not trap.
    pub condition: Option<Term>,
    /// The replacement.
    pub result: Term,
    /// Whether it trades one instruction for several, which pays only in native code.
    pub is_for_native: bool,
}

/// A part of a rule.
#[derive(Clone, Debug)]
pub enum Term {
    /// The constant with these bits.
    Literal(Type, u64),
    /// Any value, the same wherever the name appears.
    Name {
        /// Its place in [`Rule::names`].
        index: usize,
        /// Whether it matches only constants.
        is_constant: bool,
    },
    /// The result of an operation.
    Apply(Operation, Vec<Term>),
}

/// The lines of a rule file that hold rules, each with its number.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty() && !line.starts_with(';'))
}

/// The rules that a line stands for: one for each width if it mentions `int`, and otherwise one.
pub fn parse(line: &str) -> Result<Vec<Rule>, String> {
    let widths = if line.contains("(int.") { &[Type::I32, Type::I64][..] } else { &[Type::I32] };
    widths.iter().map(|&int| Parser { rest: line, int, names: Vec::new(), binds: true }.rule()).collect()
}

/// What made an operand, as far as that is quick to compare.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Shape(u8);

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
            Term::Name { .. } => None,
            Term::Apply(operation, _) => Some(Self::of(*operation)),
        }
    }
}

/// The rules for one operation, and apart from them the shapes that each asks for.
struct Group {
    shapes: Vec<[Option<Shape>; 2]>,
    rules: Vec<Rule>,
}

/// The shipped rules that might apply to an operation whose operands have these shapes, in order.
#[inline]
pub(super) fn candidates(operation: Operation, shapes: [Shape; 2]) -> impl Iterator<Item = &'static Rule> {
    static GROUPS: [OnceLock<Group>; Operation::COUNT] = [const { OnceLock::new() }; Operation::COUNT];
    let group = GROUPS[operation.index()].get_or_init(|| read_group(operation));
    let fits = move |wanted: &[Option<Shape>; 2]| (0..2).all(|side| wanted[side].is_none_or(|it| it == shapes[side]));
    group.shapes.iter().zip(&group.rules).filter(move |(wanted, _)| fits(wanted)).map(|(_, rule)| rule)
}

fn read_group(operation: Operation) -> Group {
    static ROOTS: LazyLock<Vec<(Operation, Type, &str)>> = LazyLock::new(|| {
        let mut roots = Vec::new();
        for (_, line) in lines(SHIPPED) {
            let name = line.split(['(', ' ']).find(|word| word.contains('.')).unwrap_or("");
            let widths = if line.contains("(int.") { &[Type::I32, Type::I64][..] } else { &[Type::I32] };
            roots.extend(widths.iter().filter_map(|&int| Some((operation_named(name, int)?, int, line))));
        }
        roots
    });
    let read = |&(_, int, line): &(_, Type, &str)| Parser { rest: line, int, names: Vec::new(), binds: true }.rule();
    let rules = ROOTS.iter().filter(|(root, ..)| *root == operation).map(read);
    let rules: Vec<Rule> = rules.collect::<Result<_, _>>().expect("a test reads every shipped rule");
    let shapes = rules.iter().map(|rule| [0, 1].map(|side| rule.operands.get(side).and_then(Shape::wanted_by)));
    Group { shapes: shapes.collect(), rules }
}

fn operation_named(name: &str, int: Type) -> Option<Operation> {
    /// The letters and digits of a name, in lower case.
    fn key(letters: impl Iterator<Item = u8>) -> [u8; 24] {
        let mut key = [0; 24];
        for (place, letter) in key.iter_mut().zip(letters.filter(|&letter| letter != b'.' && letter != b'_')) {
            *place = letter.to_ascii_lowercase();
        }
        key
    }
    static NAMES: LazyLock<HashMap<[u8; 24], Operation>> = LazyLock::new(|| {
        let unary = UnaryOp::ALL.iter().map(|&op| (key(op.name().bytes()), Operation::Unary(op)));
        unary.chain(BinaryOp::ALL.iter().map(|&op| (key(op.name().bytes()), Operation::Binary(op)))).collect()
    });
    let (head, tail) =
        name.strip_prefix("int.").map_or(("", name), |tail| (if int.is_wide() { "i64" } else { "i32" }, tail));
    NAMES.get(&key(head.bytes().chain(tail.bytes()))).copied()
}

struct Parser<'t> {
    rest: &'t str,
    /// The type that `int` stands for.
    int: Type,
    names: Vec<(&'t str, Type)>,
    /// Whether this is still the pattern, where a name may be new.
    binds: bool,
}

impl<'t> Parser<'t> {
    fn rule(mut self) -> Result<Rule, String> {
        let is_for_native = self.accept("native");
        self.expect("(")?;
        let (operation, operands) = self.application()?;
        self.binds = false;
        let condition = self.accept("if").then(|| self.term(Type::I32)).transpose()?;
        self.expect("=>")?;
        let result = self.term(operation.result())?;
        self.expect("")?;
        let names = self.names.iter().map(|&(_, ty)| ty).collect();
        Ok(Rule { operation, operands, names, condition, result, is_for_native })
    }

    fn application(&mut self) -> Result<(Operation, Vec<Term>), String> {
        let name = self.word();
        let operation = operation_named(name, self.int).ok_or_else(|| format!("there is no operation `{name}`"))?;
        let operands = (0..operation.arity()).map(|_| self.term(operation.operand())).collect::<Result<_, _>>()?;
        self.expect(")").map(|()| (operation, operands))
    }

    fn term(&mut self, ty: Type) -> Result<Term, String> {
        let word = self.word();
        let (term, found) = if word == "(" {
            let (operation, operands) = self.application()?;
            (Term::Apply(operation, operands), operation.result())
        } else if let Some(bits) = self.literal(word) {
            (Term::Literal(ty, if ty.is_wide() { bits } else { bits as u32 as u64 }), ty)
        } else {
            let index = self.name(word, ty)?;
            (Term::Name { index, is_constant: word.starts_with(char::is_uppercase) }, self.names[index].1)
        };
        if found == ty { Ok(term) } else { Err(format!("expected an {ty}, found an {found} before `{}`", self.rest)) }
    }

    fn literal(&self, word: &str) -> Option<u64> {
        match word.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            None if word == "BITS" => Some(if self.int.is_wide() { 64 } else { 32 }),
            None => word.parse().ok().map(i64::cast_unsigned),
        }
    }

    fn name(&mut self, word: &'t str, ty: Type) -> Result<usize, String> {
        match self.names.iter().position(|&(name, _)| name == word) {
            Some(index) => Ok(index),
            None if !word.starts_with(char::is_alphabetic) => Err(format!("expected a term, found `{word}`")),
            None if !self.binds => Err(format!("`{word}` is not in the pattern")),
            None if self.names.len() == MOST_NAMES => Err(format!("a pattern has at most {MOST_NAMES} names")),
            None => {
                self.names.push((word, ty));
                Ok(self.names.len() - 1)
            }
        }
    }

    /// The next word or parenthesis; empty at the end.
    fn word(&mut self) -> &'t str {
        let rest = self.rest.trim_start();
        let length =
            rest.bytes().position(|byte| matches!(byte, b'(' | b')' | b' ')).map_or(rest.len(), |end| end.max(1));
        self.rest = &rest[length..];
        &rest[..length]
    }

    fn accept(&mut self, wanted: &str) -> bool {
        let before = self.rest;
        let is_there = self.word() == wanted;
        self.rest = if is_there { self.rest } else { before };
        is_there
    }

    fn expect(&mut self, wanted: &str) -> Result<(), String> {
        match self.word() {
            word if word == wanted => Ok(()),
            word if wanted.is_empty() => Err(format!("expected the end of the rule, found `{word}`")),
            word => Err(format!("expected `{wanted}`, found `{word}`")),
        }
    }
}
