//! Rewrite rules as data: their form, their files, and their reader. The head of `algebra.rules` gives the syntax.

use std::sync::LazyLock;

use hashbrown::HashMap;

use crate::ir::Operation;
use crate::wasm::{BinaryOp, Type, UnaryOp};

/// A file of rules that the optimizer applies.
pub struct File {
    /// Where it is, from the crate's `src`.
    pub path: &'static str,
    /// What it holds.
    pub text: &'static str,
    /// Whether the superoptimizer writes it.
    pub is_found: bool,
    /// The instructions that its results may hold.
    pub machine_ops: &'static [MachineOp],
}

/// The rules of simplification that we wrote.
pub const WRITTEN: File = File {
    path: "passes/algebra/algebra.rules",
    text: include_str!("algebra.rules"),
    is_found: false,
    machine_ops: &[],
};

/// Those that were found.
pub const FOUND: File =
    File { path: "passes/algebra/found.rules", text: include_str!("found.rules"), is_found: true, machine_ops: &[] };

/// A pattern binds at most this many names.
pub const MOST_NAMES: usize = 5;

const DEEPEST: u32 = 32;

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
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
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
    /// The result of a machine instruction, whose operands all have this type too. Only selection's results have it.
    Machine(MachineOp, Type, Vec<Term>),
}

/// An instruction of some processor that is no operation of Wasm's. A back end lists those that its rules may name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MachineOp {
    /// How a rule writes it.
    pub name: &'static str,
    /// How many operands it has.
    pub arity: u8,
    /// What tells it from the others of its back end.
    pub number: u8,
}

impl Term {
    /// Its bits, if all in it is constant and nothing traps. `name` gives the bits of what a name stands for.
    pub fn evaluate(&self, name: &impl Fn(usize) -> Option<u64>) -> Option<u64> {
        match self {
            Self::Literal(_, bits) => Some(*bits),
            Self::Name { index, .. } => name(*index),
            Self::Apply(operation, operands) => {
                let first = operands[0].evaluate(name)?;
                let second = operands.get(1).map_or(Some(0), |operand| operand.evaluate(name))?;
                operation.evaluate(first, second).ok()
            }
            Self::Machine(..) => None,
        }
    }
}

/// The lines of a rule file that hold rules, each with its number.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty() && !line.starts_with(';'))
}

/// The rules that a line stands for: one for each width if it mentions `int`, and otherwise one. Its result may hold
/// these `machine_ops`.
pub fn parse(line: &str, machine_ops: &[MachineOp]) -> Result<Vec<Rule>, String> {
    let rules: Result<_, _> = widths(line).iter().map(|&int| parse_with(line, int, machine_ops)).collect();
    // A message quotes the line, which may hold anything.
    rules.map_err(|message| message.escape_debug().to_string())
}

/// The types that `int` stands for in a line.
pub(super) fn widths(line: &str) -> &'static [Type] {
    if line.contains("(int.") { &[Type::I32, Type::I64] } else { &[Type::I32] }
}

pub(super) fn parse_with(line: &str, int: Type, machine_ops: &[MachineOp]) -> Result<Rule, String> {
    Parser { rest: line, int, machine_ops, names: Vec::new(), binds: true, depth: 0 }.rule()
}

pub(super) fn operation_named(name: &str, int: Type) -> Option<Operation> {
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
    machine_ops: &'t [MachineOp],
    names: Vec<(&'t str, Type)>,
    /// Whether this is still the pattern, where a name may be new.
    binds: bool,
    /// How many parentheses are open.
    depth: u32,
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
            self.depth += 1;
            let inner = self.parenthesized(ty)?;
            self.depth -= 1;
            inner
        } else if let Some(bits) = self.literal(word) {
            (Term::Literal(ty, if ty.is_wide() { bits } else { bits as u32 as u64 }), ty)
        } else {
            let index = self.name(word, ty)?;
            (Term::Name { index, is_constant: word.starts_with(char::is_uppercase) }, self.names[index].1)
        };
        if found == ty { Ok(term) } else { Err(format!("expected an {ty}, found an {found} before `{}`", self.rest)) }
    }

    fn parenthesized(&mut self, ty: Type) -> Result<(Term, Type), String> {
        if self.depth > DEEPEST {
            return Err(format!("a rule is at most {DEEPEST} terms deep"));
        }
        let machine_ops = if self.binds { &[] } else { self.machine_ops };
        let Some(&op) = machine_ops.iter().find(|op| self.accept(op.name)) else {
            let (operation, operands) = self.application()?;
            return Ok((Term::Apply(operation, operands), operation.result()));
        };
        let operands = (0..op.arity).map(|_| self.term(ty)).collect::<Result<_, _>>()?;
        self.expect(")").map(|()| (Term::Machine(op, ty, operands), ty))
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
