//! A script as it is written.
//!
//! Runs of `else if` and of binary operators are lists, so the tree is only as deep as the script's nesting.

use crate::bx::source::Span;

#[derive(Default)]
pub struct Script<'s> {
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

/// `var a = 1, b = 2 : int;`
pub struct Variables<'s> {
    pub values: Vec<(Name<'s>, Expression<'s>)>,
    pub ty: Type<'s>,
}

pub struct Procedure<'s> {
    pub name: Name<'s>,
    pub parameters: Vec<(Vec<Name<'s>>, Type<'s>)>,
    pub result: Option<Type<'s>>,
    pub raises: Vec<Name<'s>>,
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
    Pointer(Box<Type<'s>>),
    Array(Box<Type<'s>>, i64),
    Struct(Vec<(Name<'s>, Type<'s>)>),
}

pub type Block<'s> = Vec<Statement<'s>>;

pub struct Statement<'s> {
    pub kind: StatementKind<'s>,
    /// Its first token.
    pub span: Span,
}

pub enum StatementKind<'s> {
    Variables(Variables<'s>),
    Block(Block<'s>),
    Assign(Expression<'s>, Expression<'s>),
    Evaluate(Expression<'s>),
    If(Vec<(Expression<'s>, Block<'s>)>, Option<Block<'s>>),
    While(Expression<'s>, Block<'s>),
    Break,
    Continue,
    Return(Option<Expression<'s>>),
    Raise(Name<'s>),
    Try(Block<'s>, Vec<(Name<'s>, Block<'s>)>),
}

pub struct Expression<'s> {
    pub kind: ExpressionKind<'s>,
    pub span: Span,
}

pub enum ExpressionKind<'s> {
    Number(i64),
    Bool(bool),
    Null,
    Name(&'s str),
    Unary(UnaryOp, Box<Expression<'s>>),
    Dereference(Box<Expression<'s>>),
    Address(Box<Expression<'s>>),
    /// Each operator takes the result so far as its left operand.
    Binary(Box<Expression<'s>>, Vec<(BinaryOp, Span, Expression<'s>)>),
    Index(Box<[Expression<'s>; 2]>),
    Field(Box<Expression<'s>>, Name<'s>),
    Arrow(Box<Expression<'s>>, Name<'s>),
    Call(Name<'s>, Vec<Expression<'s>>),
    Alloc(Box<(Type<'s>, Expression<'s>)>),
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
