//! The parser's state and its recovery from mistakes, and declarations.

use bumpalo::Bump;

use super::lexer::{RESERVED, Token};
use super::tree::{Name, Procedure, Script, Variables};
use crate::bx::diagnostics::{Diagnostic, Diagnostics};
use crate::bx::source::{Span, Text};

/// How deep blocks, expressions and types may nest, together. Every later stage recurses over the tree.
pub const DEEPEST: u32 = 1000;

pub const COMMENTS: &str = "a comment runs from `//` to the end of the line";

/// A mistake that has been reported.
pub struct Reported;

pub type Parsed<T> = Result<T, Reported>;

pub struct Parser<'s, 'e> {
    pub source: Text<'s>,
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
    pub fn new(source: Text<'s>, arena: &'s Bump, tokens: Vec<(Token, Span)>, errors: &'e mut Diagnostics) -> Self {
        Self { source, arena, tokens, position: 0, depth: 0, lost_statement: false, gave_up: false, errors }
    }

    pub fn script(mut self, script: &mut Script<'s>) -> bool {
        let mut is_whole = true;
        while self.peek() != Token::End {
            let start = self.position;
            if self.declaration(script).is_err() {
                is_whole = false;
                self.skip_declaration(start);
            }
        }
        is_whole && !self.gave_up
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
            Token::Name if self.spelling() == "const" => script.constants.push(self.variables()?),
            Token::Name if self.spelling() == "import" => {
                self.advance();
                if self.peek() != Token::Text {
                    return Err(self.expected_with("a path", |error| error.help("write `import \"file.bx\";`")));
                }
                script.imports.push(Name { span: self.span(), text: self.text() });
                self.semicolon()?;
            }
            _ => {
                let words = ["def", "var", "const", "type", "exception", "import"];
                let meant = self.errors.closest(self.spelling(), words.into_iter());
                let is_comment = self.source.after(self.span().start).starts_with("/*");
                let help = if is_comment {
                    COMMENTS
                } else {
                    "statements belong in a procedure, such as `def main() { … }`"
                };
                let wanted = "`def`, `var`, `const`, `type`, `exception` or `import`";
                return Err(self.expected_with(wanted, |error| error.help(help).suggest(meant)));
            }
        }
        Ok(())
    }

    /// Goes to the next word that starts a declaration. Only at the start of a line is a `var`, a `const` or an
    /// `import` taken for one.
    fn skip_declaration(&mut self, start: usize) {
        self.position = (start + 1).max(self.position).min(self.tokens.len() - 1);
        while !matches!(self.peek(), Token::Def | Token::Type | Token::Exception | Token::End) {
            if matches!(self.spelling(), "var" | "const" | "import")
                && self.source.before(self.span().start).ends_with('\n')
            {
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
        let form = match self.peek() {
            Token::Var => "a variable is declared with a value and then a type, as in `var count = 0 : int;`",
            _ => "a constant is declared with a value and then a type, as in `const SIZE = 10 : int;`",
        };
        self.advance();
        let values = self.list(|parser| {
            if matches!(parser.peek(), Token::Int | Token::Bool) && parser.ahead(1) == Token::Name {
                return Err(parser.expected_with("a name", |error| error.help(form)));
            }
            let name = parser.name()?;
            if !parser.eat(Token::Assign) {
                return Err(parser.expected_with("`=`", |error| error.help(form)));
            }
            Ok((name, parser.expression()?))
        })?;
        if !self.eat(Token::Colon) {
            return Err(self.expected_with("`:` and a type", |error| error.help(form)));
        }
        let ty = self.ty()?;
        self.semicolon()?;
        Ok(Variables { values, ty })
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

    /// A semicolon that is missing at the end of a line or a block is reported, and then taken as read.
    pub fn semicolon(&mut self) -> Parsed<()> {
        if self.eat(Token::Semicolon) {
            return Ok(());
        }
        let ends_line = self.source.at(Span { start: self.previous().end, end: self.span().start }).contains('\n');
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
        let (found, word) = (self.peek(), self.spelling());
        Err(self.expected_with(&format!("`{}`", token.spelling()), |error| match (token, found) {
            (Token::CloseParen, Token::Assign) => error.help("to compare, write `==`"),
            (Token::CloseBracket, Token::Colon) => error.help("a part of a string is `slice(s, from, to)`"),
            (Token::CloseParen, Token::Name) if ["and", "or"].contains(&word) => error.help("write `&&` or `||`"),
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
        self.source.at(self.span())
    }
}
