//! A script as it is written.
//!
//! Runs of `else if` and of binary operators are lists, so the tree is only as deep as the script's nesting. It lives in an
//! arena, since freeing it piece by piece would take as long as parsing.

use std::cell::Cell;

use crate::bx::source::Span;

#[derive(Default)]
pub struct Script<'s> {
    /// The paths that have not been followed yet.
    pub imports: Vec<Name<'s>>,
    pub constants: Vec<Variables<'s>>,
    pub globals: Vec<Variables<'s>>,
    pub procedures: Vec<Procedure<'s>>,
    pub aliases: Vec<(Name<'s>, Type<'s>)>,
    pub exceptions: Vec<Name<'s>>,
}

#[derive(Clone, Copy)]
pub struct Name<'s> {
    pub text: &'s str,
    pub span: Span,
}

/// `var a = 1, b = 2 : int;`, or the same with `const`.
pub struct Variables<'s> {
    pub values: &'s [(Name<'s>, Expression<'s>)],
    pub ty: Type<'s>,
}

pub struct Procedure<'s> {
    pub name: Name<'s>,
    pub parameters: &'s [(&'s [Name<'s>], Type<'s>)],
    pub result: Option<Type<'s>>,
    pub raises: &'s [Name<'s>],
    /// `None` if a statement in it could not be read.
    pub body: Option<Block<'s>>,
    /// The brace that closes it.
    pub end: Span,
}

pub struct Type<'s> {
    pub kind: TypeKind<'s>,
    pub span: Span,
}

pub enum TypeKind<'s> {
    Int,
    Bool,
    Void,
    Named(&'s str),
    Pointer(&'s Type<'s>),
    Array(&'s Type<'s>, &'s Length<'s>),
    Struct(&'s [(Name<'s>, Type<'s>)]),
}

/// What stands in the brackets of a type.
pub struct Length<'s> {
    pub written: Expression<'s>,
    /// Whether that is a number and nothing else.
    pub is_number: bool,
    /// The checker works it out before it resolves the type.
    pub value: Cell<u32>,
}

pub type Block<'s> = &'s [Statement<'s>];

pub struct Statement<'s> {
    pub kind: StatementKind<'s>,
    /// Its first token.
    pub span: Span,
}

pub enum StatementKind<'s> {
    Variables(Variables<'s>),
    Constants(Variables<'s>),
    Block(Block<'s>),
    Assign(Expression<'s>, Expression<'s>),
    /// `place += value`, and its kin.
    Update(Expression<'s>, &'s Operation<'s>),
    Evaluate(Expression<'s>),
    If(&'s [(Expression<'s>, Block<'s>)], Option<Block<'s>>),
    /// A `while` is a `for` with only its condition.
    For(&'s For<'s>),
    Break,
    Continue,
    Return(Option<Expression<'s>>),
    Raise(Name<'s>),
    Try(Block<'s>, &'s [(Name<'s>, Block<'s>)]),
}

pub struct For<'s> {
    pub first: Option<Statement<'s>>,
    pub condition: Option<Expression<'s>>,
    pub step: Option<Statement<'s>>,
    pub body: Block<'s>,
}

pub struct Expression<'s> {
    pub kind: ExpressionKind<'s>,
    pub span: Span,
}

/// An operator, where it stands, and its right operand.
pub type Operation<'s> = (BinaryOp, Span, Expression<'s>);

pub enum ExpressionKind<'s> {
    /// A character is one too.
    Number(i64),
    Float(f64),
    Text(&'s str),
    Array(&'s [Expression<'s>]),
    Bool(bool),
    Null,
    Name(&'s str),
    Unary(UnaryOp, &'s Expression<'s>),
    Dereference(&'s Expression<'s>),
    Address(&'s Expression<'s>),
    /// Each operator takes the result so far as its left operand.
    Binary(&'s Expression<'s>, &'s [Operation<'s>]),
    Index(&'s [Expression<'s>; 2]),
    Field(&'s Expression<'s>, Name<'s>),
    Arrow(&'s Expression<'s>, Name<'s>),
    Call(Name<'s>, &'s [Expression<'s>]),
    /// With all the brackets that follow, as if they were a type's. Only names can tell which of them is the count.
    Alloc(&'s Type<'s>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UnaryOp {
    Negate,
    Not,
    Complement,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BinaryOp {
    Or,
    And,
    BitOr,
    BitXor,
    BitAnd,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    ShiftLeft,
    ShiftRight,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl BinaryOp {
    /// Higher binds tighter.
    pub fn precedence(self) -> u8 {
        use BinaryOp::*;
        match self {
            Or => 0,
            And => 1,
            BitOr => 2,
            BitXor => 3,
            BitAnd => 4,
            Equal | NotEqual => 5,
            Less | LessOrEqual | Greater | GreaterOrEqual => 6,
            ShiftLeft | ShiftRight => 7,
            Add | Subtract => 8,
            Multiply | Divide | Remainder => 9,
        }
    }

    pub fn compares(self) -> bool {
        matches!(self.precedence(), 5 | 6)
    }
}
