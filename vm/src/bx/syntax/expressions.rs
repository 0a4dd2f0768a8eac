//! Parses expressions, by precedence climbing.

use super::lexer::Token;
use super::parser::{Parsed, Parser, Reported};
use super::tree::{BinaryOp, Expression, ExpressionKind, TypeKind, UnaryOp};
use crate::bx::source::Span;

impl<'s> Parser<'s, '_> {
    pub fn expression(&mut self) -> Parsed<Expression<'s>> {
        self.binary(0)
    }

    /// An expression whose operators have at least this precedence.
    fn binary(&mut self, lowest: u8) -> Parsed<Expression<'s>> {
        let outer = self.depth;
        self.descend()?;
        let first = self.prefixed()?;
        let mut rest: Vec<(BinaryOp, Span, Expression)> = Vec::new();
        while let Token::Operator(op) = self.peek()
            && op.precedence() >= lowest
        {
            self.check_operator(op, first.span, rest.last().map(|&(op, span, _)| (op, span)))?;
            self.depth = outer + 1;
            rest.push((op, self.advance(), self.binary(op.precedence() + 1)?));
        }
        self.depth = outer;
        let span = first.span.to(self.previous());
        Ok(if rest.is_empty() {
            first
        } else {
            Expression { kind: ExpressionKind::Binary(self.arena.alloc(first), self.keep(rest)), span }
        })
    }

    #[inline(never)]
    fn check_operator(&mut self, op: BinaryOp, left: Span, earlier: Option<(BinaryOp, Span)>) -> Parsed<()> {
        let (span, text) = (self.span(), self.spelling());
        let ends_at = |position| matches!(self.ahead(position), Token::Semicolon | Token::CloseParen);
        match (self.ahead(1), earlier) {
            (_, Some((earlier, first))) if op.compares() && earlier.precedence() == op.precedence() => {
                let error = self.errors.error(span, "comparisons cannot be chained");
                error.context(first, "the first is here").help("join two comparisons with `&&`")
            }
            (Token::Operator(next), _) if next == op && matches!(text, "+" | "-") && ends_at(2) => {
                let place = if earlier.is_none() { self.source.at(left) } else { "x" };
                self.errors.error(span, format!("BX has no `{text}{text}`")).help(format!("write `{place} {text}= 1`"))
            }
            (Token::Operator(next), _)
                if next == op && text == "*" && matches!(self.ahead(2), Token::Number | Token::Float) =>
            {
                self.errors.error(span, "BX has no `**`").help("write `pow(x, y)` for floats, or `x * x`")
            }
            _ => return Ok(()),
        };
        Err(Reported)
    }

    fn prefixed(&mut self) -> Parsed<Expression<'s>> {
        let wrap: fn(&'s Expression<'s>) -> ExpressionKind<'s> = match self.peek() {
            Token::Operator(BinaryOp::Subtract) if self.ahead(1) != Token::Number => {
                |operand| ExpressionKind::Unary(UnaryOp::Negate, operand)
            }
            Token::Bang => |operand| ExpressionKind::Unary(UnaryOp::Not, operand),
            Token::Tilde => |operand| ExpressionKind::Unary(UnaryOp::Complement, operand),
            Token::Operator(BinaryOp::Multiply) => ExpressionKind::Dereference,
            Token::Operator(BinaryOp::BitAnd) => ExpressionKind::Address,
            _ => return self.primary().and_then(|base| self.suffixes(base)),
        };
        let start = self.advance();
        self.descend()?;
        Ok(Expression { kind: wrap(self.arena.alloc(self.prefixed()?)), span: start.to(self.previous()) })
    }

    #[inline(never)]
    fn suffixes(&mut self, mut base: Expression<'s>) -> Parsed<Expression<'s>> {
        loop {
            let start = base.span;
            let kind = if self.eat(Token::OpenBracket) {
                let index = self.expression()?;
                self.expect(Token::CloseBracket)?;
                ExpressionKind::Index(self.arena.alloc([base, index]))
            } else if self.eat(Token::Dot) {
                ExpressionKind::Field(self.arena.alloc(base), self.name()?)
            } else if self.eat(Token::Arrow) {
                ExpressionKind::Arrow(self.arena.alloc(base), self.name()?)
            } else {
                return Ok(base);
            };
            self.descend()?;
            base = Expression { kind, span: start.to(self.previous()) };
        }
    }

    fn primary(&mut self) -> Parsed<Expression<'s>> {
        let start = self.span();
        let kind = match self.peek() {
            Token::OpenParen => {
                self.advance();
                let inner = self.expression()?;
                self.expect(Token::CloseParen)?;
                inner.kind
            }
            Token::Name if self.ahead(1) == Token::OpenParen => self.call()?,
            Token::OpenBracket => self.array()?,
            Token::Alloc => self.alloc()?,
            _ => self.atom()?,
        };
        Ok(Expression { kind, span: start.to(self.previous()) })
    }

    #[inline(never)]
    fn call(&mut self) -> Parsed<ExpressionKind<'s>> {
        let name = self.name()?;
        self.advance();
        let arguments = if self.peek() == Token::CloseParen { &[] } else { self.list(Self::expression)? };
        if !self.eat(Token::CloseParen) {
            return Err(self.expected("`,` or `)`"));
        }
        Ok(ExpressionKind::Call(name, arguments))
    }

    #[inline(never)]
    fn array(&mut self) -> Parsed<ExpressionKind<'s>> {
        self.advance();
        if self.peek() == Token::CloseBracket {
            return Err(
                self.expected_with("an element", |error| error.help("an array of zeros is declared with `= 0`"))
            );
        }
        let mut elements = Vec::new();
        while !self.eat(Token::CloseBracket) {
            elements.push(self.expression()?);
            if !self.eat(Token::Comma) && self.peek() != Token::CloseBracket {
                return Err(self.expected("`,` or `]`"));
            }
        }
        Ok(ExpressionKind::Array(self.keep(elements)))
    }

    #[inline(never)]
    fn alloc(&mut self) -> Parsed<ExpressionKind<'s>> {
        self.advance();
        let ty = self.type_with_suffixes(true)?;
        if !matches!(ty.kind, TypeKind::Array(..)) {
            return Err(self.expected_with("`[`", |error| error.help("`alloc` takes a count, as in `alloc int[1]`")));
        }
        Ok(ExpressionKind::Alloc(self.arena.alloc(ty)))
    }

    #[inline(never)]
    fn atom(&mut self) -> Parsed<ExpressionKind<'s>> {
        let is_negative = self.eat(Token::Operator(BinaryOp::Subtract));
        let kind = match self.peek() {
            Token::Number => return Ok(ExpressionKind::Number(self.number(is_negative))),
            Token::Character => return Ok(ExpressionKind::Number(self.character())),
            Token::Float => return Ok(ExpressionKind::Float(self.float())),
            Token::Text => return Ok(ExpressionKind::Text(self.text())),
            Token::True => ExpressionKind::Bool(true),
            Token::False => ExpressionKind::Bool(false),
            Token::Null => ExpressionKind::Null,
            Token::Name => ExpressionKind::Name(self.spelling()),
            found => {
                let help = match (found, self.ahead(1)) {
                    (Token::Int, Token::OpenParen | Token::CloseParen) => Some("convert with `toint(x)`"),
                    (Token::OpenBrace, _) => Some("an array's elements stand in brackets, as in `[1, 2, 3]`"),
                    (Token::Operator(BinaryOp::Add), Token::Operator(BinaryOp::Add)) => Some("write `x += 1`"),
                    _ => None,
                };
                return Err(self.expected_with("an expression", |error| error.help_if(help)));
            }
        };
        self.advance();
        Ok(kind)
    }
}
