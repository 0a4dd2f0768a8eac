//! A script that has been checked: names are indices, and every expression has its type.

use hashbrown::{HashMap, HashSet};

use super::intrinsics::{Intrinsic, SystemCall};
use super::source::Span;
use super::syntax::tree::{BinaryOp, Name, UnaryOp};
use super::types::{Type, Types};

pub struct Program<'s> {
    pub types: Types<'s>,
    /// Each with its first value: a `Constant`, a `Text`, or an `Array` of those.
    pub globals: Vec<(Variable<'s>, Expression<'s>)>,
    /// The script's own, and then those of the library that it needs.
    pub procedures: Vec<Procedure<'s>>,
    /// The index of each of the latter.
    pub library: HashMap<&'s str, u32>,
    /// The calls that the library makes.
    pub imports: Vec<&'static SystemCall>,
    pub exceptions: Vec<&'s str>,
    pub main: u32,
    /// Whether an expression or a variable is a string.
    pub has_strings: bool,
    /// Whether some `try` handles a built-in exception.
    pub handles_built_in: bool,
    /// What the script does with each pointer type.
    pub pointers: HashMap<Type, PointerUses>,
    /// The fields whose address is taken, by their struct and their position.
    pub addressed_fields: HashSet<(Type, u32)>,
    /// The array types `T` for which the script has `&a[i]`, where `a` is a `T` that may lie in another array.
    pub addressed_rows: HashSet<Type>,
}

impl Program<'_> {
    /// How many of the procedures are the script's.
    pub fn own_procedures(&self) -> usize {
        self.procedures.len() - self.library.len()
    }
}

#[derive(Clone, Copy, Default)]
pub struct PointerUses {
    /// Some point into an array, or an allocation that may have more than one value.
    pub into_many: bool,
    /// Some come from `&e[i]`, with an index that may not be 0.
    pub offset: bool,
    /// Some are indexed, with an index that may not be 0, or are given to `len`.
    pub indexed: bool,
}

#[derive(Clone, Copy)]
pub struct Variable<'s> {
    pub name: Name<'s>,
    pub ty: Type,
    pub is_addressed: bool,
}

pub struct Procedure<'s> {
    pub name: Name<'s>,
    /// The parameters, and then each variable that it declares.
    pub locals: Vec<Variable<'s>>,
    pub parameters: usize,
    pub result: Type,
    pub body: Block<'s>,
    pub has_try: bool,
    pub end: Span,
}

pub type Block<'s> = &'s [Statement<'s>];

pub struct Statement<'s> {
    pub kind: StatementKind<'s>,
    pub span: Span,
}

pub enum StatementKind<'s> {
    Declare(u32, Expression<'s>),
    Block(Block<'s>),
    Assign(Expression<'s>, Expression<'s>),
    /// `place += value`, and its kin.
    Update(Expression<'s>, &'s Operation<'s>),
    Evaluate(Expression<'s>),
    If(&'s [(Expression<'s>, Block<'s>)], Block<'s>),
    /// The condition, the body, and the step to which `continue` goes.
    Loop(Expression<'s>, Block<'s>, Block<'s>),
    Break,
    Continue,
    Return(Option<Expression<'s>>),
    Raise(u32),
    /// The last part has the bit of each built-in exception that it handles.
    Try(Block<'s>, &'s [(u32, Block<'s>)], u8),
}

#[derive(Clone, Copy)]
pub struct Expression<'s> {
    pub kind: ExpressionKind<'s>,
    pub ty: Type,
    /// Where a fault in it is said to be.
    pub span: Span,
}

/// An operator, where it stands, and its right operand.
pub type Operation<'s> = (BinaryOp, Span, Expression<'s>);

#[derive(Clone, Copy)]
pub enum ExpressionKind<'s> {
    /// An integer, a boolean, or a float's bits. A null pointer, and an array or a struct of zeros, are 0.
    Constant(i64),
    Text(&'s str),
    Array(&'s [Expression<'s>]),
    Local(u32),
    Global(u32),
    Dereference(&'s Expression<'s>),
    /// Of an array or a pointer.
    Index(&'s [Expression<'s>; 2]),
    /// `s[i]`, which is no place.
    Byte(&'s [Expression<'s>; 2]),
    /// Of a string, an array or a pointer.
    Length(&'s Expression<'s>),
    Field(&'s Expression<'s>, u32),
    Address(&'s Expression<'s>),
    Unary(UnaryOp, &'s Expression<'s>),
    /// Each operator takes the result so far as its left operand. Only the first can compare pointers.
    Binary(&'s Expression<'s>, &'s [Operation<'s>]),
    Call(Callee<'s>, &'s [Expression<'s>]),
    /// Its operand is the count.
    Alloc(&'s Expression<'s>),
}

#[derive(Clone, Copy)]
pub enum Callee<'s> {
    Procedure(u32),
    /// Procedures without results that are called in turn, each with as many of the arguments as it has parameters.
    Series(&'s [u32]),
    Intrinsic(Intrinsic),
    /// A position in [`Program::imports`].
    Import(u32),
}

/// The library's procedure that does the work of an operator on strings.
pub fn string_operator(op: BinaryOp) -> &'static str {
    match op {
        BinaryOp::Add => "concatenate",
        BinaryOp::Equal | BinaryOp::NotEqual => "equal",
        _ => "compare",
    }
}

impl Expression<'_> {
    pub fn is_constant(&self, wanted: i64) -> bool {
        matches!(self.kind, ExpressionKind::Constant(value) if value == wanted)
    }

    /// Whether it plainly has no effect and cannot fault.
    pub fn is_trivial(&self) -> bool {
        use ExpressionKind::*;
        matches!(self.kind, Constant(_) | Text(_) | Local(_) | Global(_))
    }

    pub fn is_place(&self) -> bool {
        use ExpressionKind::*;
        matches!(self.kind, Local(_) | Global(_) | Dereference(_) | Index(_) | Field(..))
    }
}
