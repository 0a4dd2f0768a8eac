//! The parser's state and its recovery from mistakes; declarations and types.

use bumpalo::Bump;

use super::lexer::{RESERVED, Token};
use super::tree::{BinaryOp, Name, Procedure, Script, Type, TypeKind, Variables};
use crate::bx::diagnostics::{Diagnostic, Diagnostics};
use crate::bx::source::Span;

/// How deep blocks, expressions and types may nest, together. Every later stage recurses over the tree.
pub const DEEPEST: u32 = 1000;

pub const COMMENTS: &str = "a comment runs from `//` to the end of the line";

/// A mistake that has been reported.
pub struct Reported;

pub type Parsed<T> = Result<T, Reported>;

pub struct Parser<'s, 'e> {
    text: &'s str,
    pub arena: &'s Bump,
    tokens: Vec<(Token, Span)>,
    pub position: usize,
    pub depth: u32,
    /// Whether a statement of the present procedure was skipped.
    pub lost_statement: bool,
    /// Whether the rest of the file was skipped, after which nothing more is reported.
    gave_up: bool,
    pub errors: &'e mut Diagnostics,
}

impl<'s, 'e> Parser<'s, 'e> {
    pub fn new(text: &'s str, arena: &'s Bump, tokens: Vec<(Token, Span)>, errors: &'e mut Diagnostics) -> Self {
        Self { text, arena, tokens, position: 0, depth: 0, lost_statement: false, gave_up: false, errors }
    }

    pub fn script(mut self) -> Option<Script<'s>> {
        let (mut script, mut is_whole) = (Script::default(), true);
        while self.peek() != Token::End {
            let start = self.position;
            if self.declaration(&mut script).is_err() {
                is_whole = false;
                self.skip_declaration(start);
            }
        }
        (is_whole && !self.gave_up).then_some(script)
    }

    fn declaration(&mut self, script: &mut Script<'s>) -> Parsed<()> {
        self.depth = 0;
        match self.peek() {
            Token::Def => script.procedures.push(self.procedure()?),
            Token::Var => script.globals.push(self.variables()?),
            Token::Type => {
                self.advance();
                let name = self.name()?;
                self.expect(Token::Assign)?;
                script.aliases.push((name, self.ty()?));
                self.semicolon()?;
            }
            Token::Exception => {
                self.advance();
                script.exceptions.push(self.name()?);
                self.semicolon()?;
            }
            _ => {
                let meant = self.errors.closest(self.spelling(), ["def", "var", "type", "exception"].into_iter());
                let is_comment = self.text[self.span().start as usize..].starts_with("/*");
                let help = if is_comment {
                    COMMENTS
                } else {
                    "statements belong in a procedure, such as `def main() { … }`"
                };
                return Err(
                    self.expected_with("`def`, `var`, `type` or `exception`", |error| error.help(help).suggest(meant))
                );
            }
        }
        Ok(())
    }

    /// Goes to the next word that starts a declaration. Only at the start of a line is a `var` taken for one.
    fn skip_declaration(&mut self, start: usize) {
        self.position = (start + 1).max(self.position).min(self.tokens.len() - 1);
        while !matches!(self.peek(), Token::Def | Token::Type | Token::Exception | Token::End) {
            if self.peek() == Token::Var && self.text[..self.span().start as usize].ends_with('\n') {
                return;
            }
            self.advance();
        }
    }

    fn procedure(&mut self) -> Parsed<Procedure<'s>> {
        self.advance();
        let name = self.name()?;
        self.expect(Token::OpenParen)?;
        let group = |parser: &mut Self| {
            let names = parser.list(Self::name)?;
            parser.expect(Token::Colon)?;
            Ok((names, parser.ty()?))
        };
        let parameters = if self.peek() == Token::CloseParen { &[] } else { self.list(group)? };
        self.expect(Token::CloseParen)?;
        let result = self.eat(Token::Colon).then(|| self.ty()).transpose()?;
        let raises = if self.eat(Token::Raises) { self.list(Self::name)? } else { &[] };
        self.lost_statement = false;
        let body = Some(self.block()?).filter(|_| !self.lost_statement);
        Ok(Procedure { name, parameters, result, raises, body, end: self.previous() })
    }

    pub fn variables(&mut self) -> Parsed<Variables<'s>> {
        const FORM: &str = "a variable is declared with a value and then a type, as in `var count = 0 : int;`";
        self.advance();
        let values = self.list(|parser| {
            let name = parser.name()?;
            if !parser.eat(Token::Assign) {
                return Err(parser.expected_with("`=`", |error| error.help(FORM)));
            }
            Ok((name, parser.expression()?))
        })?;
        if !self.eat(Token::Colon) {
            return Err(self.expected_with("`:` and a type", |error| error.help(FORM)));
        }
        let ty = self.ty()?;
        self.semicolon()?;
        Ok(Variables { values, ty })
    }

    fn ty(&mut self) -> Parsed<Type<'s>> {
        self.type_before_count(false)
    }

    /// A type. If a count follows, as in `alloc`, the last bracket is left for it.
    pub fn type_before_count(&mut self, is_counted: bool) -> Parsed<Type<'s>> {
        let (outer, start) = (self.depth, self.span());
        let mut ty = Type { kind: self.base_type()?, span: start.to(self.previous()) };
        loop {
            let is_length = self.ahead(1) == Token::Number
                && self.ahead(2) == Token::CloseBracket
                && matches!(self.ahead(3), Token::OpenBracket | Token::Operator(BinaryOp::Multiply));
            let kind = if self.eat(Token::Operator(BinaryOp::Multiply)) {
                TypeKind::Pointer(self.arena.alloc(ty))
            } else if (is_length || !is_counted) && self.eat(Token::OpenBracket) {
                if self.peek() != Token::Number {
                    let help = "for a length that is computed, use a pointer and `alloc`";
                    return Err(self.expected_with("a number", |error| error.help(help)));
                }
                let length = self.number(false);
                self.expect(Token::CloseBracket)?;
                TypeKind::Array(self.arena.alloc(ty), length)
            } else {
                self.depth = outer;
                return Ok(ty);
            };
            self.descend()?;
            ty = Type { kind, span: start.to(self.previous()) };
        }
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

    /// One or more items with commas between them.
    pub fn list<T>(&mut self, item: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<&'s [T]> {
        let mut items = vec![item(self)?];
        while self.eat(Token::Comma) {
            items.push(item(self)?);
        }
        Ok(self.keep(items))
    }

    pub fn keep<T>(&self, items: Vec<T>) -> &'s [T] {
        self.arena.alloc_slice_fill_iter(items)
    }

    pub fn name(&mut self) -> Parsed<Name<'s>> {
        let text = self.spelling();
        match self.peek() {
            Token::Name => Ok(Name { text, span: self.advance() }),
            _ if RESERVED.contains(&text) => {
                Err(self.expected_with("a name", |error| error.label("this word is reserved")))
            }
            _ => Err(self.expected("a name")),
        }
    }

    /// One that is written after a minus may be the lowest integer. One that is wrong is reported, and read as 1.
    pub fn number(&mut self, is_negative: bool) -> i64 {
        let (digits, span) = (self.spelling(), self.advance());
        let sign = if is_negative { -1 } else { 1 };
        if let Some(value) = digits.parse::<i128>().ok().and_then(|value| i64::try_from(sign * value).ok()) {
            return value;
        }
        if digits.bytes().all(|byte| byte.is_ascii_digit()) {
            let range = format!("an `int` is between {} and {}", i64::MIN, i64::MAX);
            self.errors.error(span, "this number is too large").help(range);
        } else {
            let help = "numbers are decimal, and a name does not start with a digit";
            self.errors.error(span, "this is neither a number nor a name").help(help);
        }
        1
    }

    /// A semicolon that is missing at the end of a line or a block is reported, and then taken as read.
    pub fn semicolon(&mut self) -> Parsed<()> {
        if self.eat(Token::Semicolon) {
            return Ok(());
        }
        let ends_line = self.text[self.previous().end as usize..self.span().start as usize].contains('\n');
        if self.gave_up || !(ends_line || matches!(self.peek(), Token::CloseBrace | Token::End)) {
            return Err(self.expected("`;`"));
        }
        self.errors.error(self.previous().after(), "expected `;`").label("add it here");
        Ok(())
    }

    /// Goes one level deeper. Whoever calls it restores `depth`.
    pub fn descend(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth <= DEEPEST {
            return Ok(());
        }
        self.errors.error(self.span(), format!("this is nested deeper than the limit of {DEEPEST} levels"));
        (self.position, self.gave_up) = (self.tokens.len() - 1, true);
        Err(Reported)
    }

    pub fn expect(&mut self, token: Token) -> Parsed<()> {
        if self.eat(token) {
            return Ok(());
        }
        let found = self.peek();
        Err(self.expected_with(&format!("`{}`", token.spelling()), |error| match (token, found) {
            (Token::CloseParen, Token::Assign) => error.help("to compare, write `==`"),
            (Token::OpenBrace, Token::Arrow) => error.help("a result's type follows a `:`"),
            (Token::OpenBrace, _) => error.help("braces are required, even around one statement"),
            _ => error,
        }))
    }

    pub fn expected(&mut self, what: &str) -> Reported {
        self.expected_with(what, |error| error)
    }

    pub fn expected_with(&mut self, what: &str, add: impl FnOnce(&mut Diagnostic) -> &mut Diagnostic) -> Reported {
        let found = match self.peek() {
            token if token == Token::Invalid || self.gave_up => return Reported,
            Token::End if self.position > 0 && self.tokens[self.position - 1].0 == Token::Invalid => return Reported,
            Token::End => "the end of the file".into(),
            _ => format!("`{}`", self.spelling()),
        };
        self.gave_up = self.peek() == Token::End;
        add(self.errors.error(self.span(), format!("expected {what}, found {found}")));
        Reported
    }

    pub fn eat(&mut self, token: Token) -> bool {
        let is_there = self.peek() == token;
        self.position += usize::from(is_there);
        is_there
    }

    /// Goes past the next token unless that is the end, and gives its span.
    pub fn advance(&mut self) -> Span {
        let span = self.span();
        self.position += usize::from(self.peek() != Token::End);
        span
    }

    pub fn peek(&self) -> Token {
        self.tokens[self.position].0
    }

    pub fn ahead(&self, count: usize) -> Token {
        self.tokens.get(self.position + count).map_or(Token::End, |&(token, _)| token)
    }

    pub fn span(&self) -> Span {
        self.tokens[self.position].1
    }

    pub fn previous(&self) -> Span {
        self.tokens[self.position - 1].1
    }

    pub fn spelling(&self) -> &'s str {
        &self.text[self.span().range()]
    }
}
