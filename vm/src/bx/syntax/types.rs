//! Parses types.

use std::cell::Cell;

use super::lexer::Token;
use super::parser::{Parsed, Parser};
use super::tree::{BinaryOp, Length, Name, Type, TypeKind};

const STAR: Token = Token::Operator(BinaryOp::Multiply);

impl<'s> Parser<'s, '_> {
    pub fn ty(&mut self) -> Parsed<Type<'s>> {
        self.type_with_suffixes(false)
    }

    /// After `alloc`, a `*` that follows a bracket is a multiplication, unless it leads to another bracket.
    pub fn type_with_suffixes(&mut self, is_allocated: bool) -> Parsed<Type<'s>> {
        let (outer, start) = (self.depth, self.span());
        let mut ty = Type { kind: self.base_type()?, span: start.to(self.previous()) };
        loop {
            let kind = if !(is_allocated && self.multiplies(&ty)) && self.eat(STAR) {
                TypeKind::Pointer(self.arena.alloc(ty))
            } else if self.eat(Token::OpenBracket) {
                TypeKind::Array(self.arena.alloc(ty), self.length()?)
            } else {
                self.depth = outer;
                return Ok(ty);
            };
            self.descend()?;
            ty = Type { kind, span: start.to(self.previous()) };
        }
    }

    fn multiplies(&self, so_far: &Type) -> bool {
        matches!(so_far.kind, TypeKind::Array(..))
            && (0..).map(|count| self.ahead(count)).find(|&token| token != STAR) != Some(Token::OpenBracket)
    }

    #[inline(never)]
    fn length(&mut self) -> Parsed<&'s Length<'s>> {
        if self.peek() == Token::CloseBracket {
            let help =
                "an array has its length, as in `int[3]`; for a length that is computed, use a pointer and `alloc`";
            return Err(self.expected_with("a length", |error| error.help(help)));
        }
        let is_number = self.peek() == Token::Number && self.ahead(1) == Token::CloseBracket;
        let written = self.expression()?;
        self.expect(Token::CloseBracket)?;
        Ok(self.arena.alloc(Length { written, is_number, value: Cell::new(1) }))
    }

    fn base_type(&mut self) -> Parsed<TypeKind<'s>> {
        self.descend()?;
        if self.eat(Token::Struct) {
            return self.fields().map(TypeKind::Struct);
        }
        let kind = match self.peek() {
            Token::Int => TypeKind::Int,
            Token::Bool => TypeKind::Bool,
            Token::Void => TypeKind::Void,
            Token::Name => TypeKind::Named(self.spelling()),
            _ => return Err(self.expected("a type")),
        };
        self.advance();
        Ok(kind)
    }

    fn fields(&mut self) -> Parsed<&'s [(Name<'s>, Type<'s>)]> {
        self.expect(Token::OpenBrace)?;
        let mut fields = Vec::new();
        while !self.eat(Token::CloseBrace) {
            let name = self.name()?;
            self.expect(Token::Colon)?;
            fields.push((name, self.ty()?));
            if !self.eat(Token::Comma) && self.peek() != Token::CloseBrace {
                return Err(self.expected("`,` or `}`"));
            }
        }
        Ok(self.keep(fields))
    }
}
