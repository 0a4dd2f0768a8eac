//! Parses statements.

use super::lexer::{RESERVED, Token};
use super::parser::{COMMENTS, Parsed, Parser};
use super::tree::{BinaryOp, Block, Expression, For, Statement, StatementKind};

const FOR: &str = "a loop is written `for (var i = 0 : int; i < n; i += 1) { … }`";

impl<'s> Parser<'s, '_> {
    pub fn block(&mut self) -> Parsed<Block<'s>> {
        let (outer, open) = (self.depth, self.span());
        self.expect(Token::OpenBrace)?;
        self.descend()?;
        let mut block = Vec::new();
        while !self.eat(Token::CloseBrace) {
            if matches!(self.peek(), Token::Def | Token::End) {
                return Err(self.expected_with("`}`", |error| error.context(open, "this block is not closed")));
            }
            let (start, span) = (self.position, self.span());
            match self.statement() {
                Ok(kind) => block.push(Statement { kind, span }),
                // The blocks around it are not closed either, which has been said once.
                Err(reported) if matches!(self.peek(), Token::Def | Token::End) => return Err(reported),
                Err(_) => self.skip_statement(start),
            }
            self.depth = outer + 1;
        }
        self.depth = outer;
        Ok(self.keep(block))
    }

    /// Goes past the statement that began at `start`, and at least as far as the mistake.
    fn skip_statement(&mut self, start: usize) {
        let mistake = std::mem::replace(&mut self.position, start);
        let (mut braces, mut parentheses) = (0, 0);
        self.lost_statement = true;
        let is_for = self.spelling() == "for";
        loop {
            let token = self.peek();
            match token {
                Token::Def | Token::End => return,
                Token::CloseBrace if braces == 0 => return,
                Token::OpenBrace => braces += 1,
                Token::CloseBrace => braces -= 1,
                Token::OpenParen if is_for => parentheses += 1,
                Token::CloseParen if is_for => parentheses -= 1,
                _ => {}
            }
            self.advance();
            let ends = token == Token::CloseBrace || token == Token::Semicolon && parentheses <= 0;
            let goes_on = matches!(self.peek(), Token::Else | Token::Except | Token::Semicolon | Token::Colon);
            if ends && braces == 0 && !goes_on && self.position > mistake {
                return;
            }
        }
    }

    fn statement(&mut self) -> Parsed<StatementKind<'s>> {
        match self.peek() {
            Token::OpenBrace => self.block().map(StatementKind::Block),
            Token::If => self.if_statement(),
            Token::Try => self.try_statement(),
            Token::While => self.loop_statement(),
            Token::Name if self.starts_for() => self.loop_statement(),
            Token::Name
                if self.spelling() == "const" && matches!(self.ahead(1), Token::Name | Token::Int | Token::Bool) =>
            {
                self.variables().map(StatementKind::Constants)
            }
            Token::Var => self.variables().map(StatementKind::Variables),
            _ => self.simple_statement(),
        }
    }

    #[inline(never)]
    fn simple_statement(&mut self) -> Parsed<StatementKind<'s>> {
        let kind = if self.eat(Token::Break) {
            StatementKind::Break
        } else if self.eat(Token::Continue) {
            StatementKind::Continue
        } else if self.eat(Token::Raise) {
            StatementKind::Raise(self.name()?)
        } else if self.eat(Token::Return) {
            let has_value = !matches!(self.peek(), Token::Semicolon | Token::CloseBrace);
            StatementKind::Return(has_value.then(|| self.expression()).transpose()?)
        } else {
            self.assignment(Token::Semicolon)?
        };
        self.semicolon()?;
        Ok(kind)
    }

    /// `for` is also a name, and `for(…);` a call. A loop has a `;` in its parentheses, or else a block after them.
    fn starts_for(&self) -> bool {
        if self.spelling() != "for" || self.ahead(1) != Token::OpenParen {
            return false;
        }
        let mut open = 0;
        let end = (1..).find(|&count| {
            let token = self.ahead(count);
            open += i32::from(token == Token::OpenParen) - i32::from(token == Token::CloseParen);
            let opens_block = token == Token::OpenBrace && self.ahead(count - 1) != Token::Struct;
            open == 0 || opens_block || matches!(token, Token::Semicolon | Token::End)
        });
        end.is_some_and(|end| open > 0 || self.ahead(end + 1) == Token::OpenBrace)
    }

    #[inline(never)]
    fn loop_statement(&mut self) -> Parsed<StatementKind<'s>> {
        let head = self.loop_head()?;
        head.body = self.block()?;
        Ok(StatementKind::For(head))
    }

    #[inline(never)]
    fn loop_head(&mut self) -> Parsed<&'s mut For<'s>> {
        let head = self.arena.alloc(For { first: None, condition: None, step: None, body: &[] });
        if self.peek() == Token::While {
            head.condition = Some(self.condition()?);
            return Ok(head);
        }
        self.position += 2;
        head.first = match (self.peek(), self.ahead(1)) {
            (Token::Int, _) | (Token::Name, Token::Name | Token::Colon) => {
                return Err(self.expected_with("`var` or an assignment", |error| error.help(FOR)));
            }
            (Token::Var, _) => Some(Statement { span: self.span(), kind: StatementKind::Variables(self.variables()?) }),
            _ => self.clause(Token::Semicolon)?,
        };
        head.condition = (self.peek() != Token::Semicolon).then(|| self.expression()).transpose()?;
        self.expect(Token::Semicolon)?;
        head.step = self.clause(Token::CloseParen)?;
        Ok(head)
    }

    /// The first or the last part of a `for`, which may be empty, and its `end`.
    fn clause(&mut self, end: Token) -> Parsed<Option<Statement<'s>>> {
        let span = self.span();
        let kind = (self.peek() != end).then(|| self.assignment(end)).transpose()?;
        if !self.eat(end) {
            return Err(self.expected_with(&format!("`{}`", end.spelling()), |error| error.help(FOR)));
        }
        Ok(kind.map(|kind| Statement { kind, span }))
    }

    /// An assignment or an expression before `end`, which is also what habits from other languages start like.
    fn assignment(&mut self, end: Token) -> Parsed<StatementKind<'s>> {
        const VARIABLE: &str = "a variable is declared as in `var count = 0 : int;`";
        let (first, word, position) = (self.peek(), self.spelling(), self.position);
        let habit = match (first, self.ahead(1), self.ahead(2)) {
            (Token::Name, Token::Name, _) if word == "for" => Some(FOR),
            (Token::Name, Token::Name, _) if ["float", "double", "string", "char", "long"].contains(&word) => {
                Some(VARIABLE)
            }
            (Token::Name, Token::Text, _) if word == "import" => Some("files are imported outside procedures"),
            (Token::Name, Token::Text, _) if word == "print" => Some("a call has parentheses: `print(…);`"),
            (Token::Int | Token::Bool, ..) => Some(VARIABLE),
            (Token::Type | Token::Exception, ..) => Some("types and exceptions are declared outside procedures"),
            (Token::Operator(BinaryOp::Divide), Token::Operator(BinaryOp::Multiply), _) => Some(COMMENTS),
            _ => None,
        };
        if let Some(help) = habit {
            return Err(self.expected_with("a statement", |error| error.help(help)));
        }
        let target = self.expression()?;
        Ok(match self.peek() {
            Token::Update(op) => {
                StatementKind::Update(target, self.arena.alloc((op, self.advance(), self.expression()?)))
            }
            Token::Assign => {
                self.advance();
                StatementKind::Assign(target, self.expression()?)
            }
            next if next == end => StatementKind::Evaluate(target),
            next if first == Token::Name && (next == Token::OpenBrace || self.position == position + 1) => {
                let meant = self.errors.closest(word, RESERVED.iter().copied().chain(["for", "const"]));
                return Err(self.expected_with("`=` or `;`", |error| match meant {
                    Some(meant) => error.help(format!("did you mean `{meant}` in place of `{word}`?")),
                    None => error,
                }));
            }
            _ => StatementKind::Evaluate(target),
        })
    }

    fn if_statement(&mut self) -> Parsed<StatementKind<'s>> {
        let mut arms = Vec::new();
        loop {
            arms.push((self.condition()?, self.block()?));
            if !self.eat(Token::Else) {
                return Ok(StatementKind::If(self.keep(arms), None));
            } else if self.peek() != Token::If {
                return Ok(StatementKind::If(self.keep(arms), Some(self.block()?)));
            }
        }
    }

    /// A keyword, and the expression in parentheses after it.
    #[inline(never)]
    fn condition(&mut self) -> Parsed<Expression<'s>> {
        self.advance();
        self.expect(Token::OpenParen)?;
        let condition = self.expression()?;
        self.expect(Token::CloseParen)?;
        Ok(condition)
    }

    fn try_statement(&mut self) -> Parsed<StatementKind<'s>> {
        let keyword = self.advance();
        let (body, mut handlers) = (self.block()?, Vec::new());
        while self.eat(Token::Except) {
            handlers.push((self.name()?, self.block()?));
        }
        if handlers.is_empty() {
            let error = self.errors.error(keyword, "this `try` has no handler");
            error.help("add `except Name { … }` after its block");
        }
        Ok(StatementKind::Try(body, self.keep(handlers)))
    }
}
