//! A script that has been checked: names are indices, and every expression has its type.

use hashbrown::{HashMap, HashSet};

use super::source::Span;
use super::syntax::tree::{BinaryOp, Name, UnaryOp};
use super::types::{Type, Types};

pub struct Program<'s> {
    pub types: Types<'s>,
    /// Each with its first value, which is a `Constant`.
    pub globals: Vec<(Variable<'s>, i64)>,
    pub procedures: Vec<Procedure<'s>>,
    pub exceptions: Vec<&'s str>,
    pub main: u32,
    /// What the script does with each pointer type.
    pub pointers: HashMap<Type, PointerUses>,
    /// The fields whose address is taken, by their struct and their position.
    pub addressed_fields: HashSet<(Type, u32)>,
}

#[derive(Clone, Copy, Default)]
pub struct PointerUses {
    /// Some point into an array, or an allocation that may have more than one value.
    pub into_many: bool,
    /// Some come from `&e[i]`, with an index that may not be 0.
    pub offset: bool,
    /// Some are indexed, with an index that may not be 0.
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
    Evaluate(Expression<'s>),
    If(&'s [(Expression<'s>, Block<'s>)], Block<'s>),
    While(Expression<'s>, Block<'s>),
    Break,
    Continue,
    Return(Option<Expression<'s>>),
    Raise(u32),
    Try(Block<'s>, &'s [(u32, Block<'s>)]),
}

pub struct Expression<'s> {
    pub kind: ExpressionKind<'s>,
    pub ty: Type,
    /// Where a fault in it is said to be.
    pub span: Span,
}

pub enum ExpressionKind<'s> {
    /// An integer or a boolean. A null pointer, and an array or a struct of zeros, are 0.
    Constant(i64),
    Local(u32),
    Global(u32),
    Dereference(&'s Expression<'s>),
    /// Of an array or a pointer.
    Index(&'s [Expression<'s>; 2]),
    Field(&'s Expression<'s>, u32),
    Address(&'s Expression<'s>),
    Unary(UnaryOp, &'s Expression<'s>),
    /// Each operator takes the result so far as its left operand. Only the first can compare pointers.
    Binary(&'s Expression<'s>, &'s [(BinaryOp, Span, Expression<'s>)]),
    Call(Callee, &'s [Expression<'s>]),
    /// Its operand is the count.
    Alloc(&'s Expression<'s>),
}

#[derive(Clone, Copy)]
pub enum Callee {
    Procedure(u32),
    Print,
    ReadInt,
    GetTime,
}

impl Expression<'_> {
    pub fn is_constant(&self, wanted: i64) -> bool {
        matches!(self.kind, ExpressionKind::Constant(value) if value == wanted)
    }

    /// Whether it plainly has no effect and cannot fault.
    pub fn is_trivial(&self) -> bool {
        matches!(self.kind, ExpressionKind::Constant(_) | ExpressionKind::Local(_) | ExpressionKind::Global(_))
    }

    pub fn is_place(&self) -> bool {
        use ExpressionKind::*;
        matches!(self.kind, Local(_) | Global(_) | Dereference(_) | Index(_) | Field(..))
    }
}
