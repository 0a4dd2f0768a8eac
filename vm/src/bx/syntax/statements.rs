//! Parses statements.

use super::lexer::{RESERVED, Token};
use super::parser::{COMMENTS, Parsed, Parser};
use super::tree::{BinaryOp, Block, Expression, Statement, StatementKind};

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
            let goes_on = matches!(self.peek(), Token::Else | Token::Except | Token::Semicolon);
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
            Token::While => Ok(StatementKind::While(self.condition()?, self.block()?)),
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
            return self.assignment();
        };
        self.semicolon()?;
        Ok(kind)
    }

    /// An assignment or an expression, which is also what habits from other languages start like.
    fn assignment(&mut self) -> Parsed<StatementKind<'s>> {
        let (first, word, position) = (self.peek(), self.spelling(), self.position);
        let habit = match (first, self.ahead(1), self.ahead(2)) {
            (Token::Name, Token::OpenParen, Token::Var | Token::Int) if word == "for" => {
                Some("BX has no `for`: use `while`")
            }
            (Token::Int | Token::Bool, ..) => Some("a variable is declared as in `var count = 0 : int;`"),
            (Token::Type | Token::Exception, ..) => Some("types and exceptions are declared outside procedures"),
            (Token::Operator(BinaryOp::Divide), Token::Operator(BinaryOp::Multiply), _) => Some(COMMENTS),
            _ => None,
        };
        if let Some(help) = habit {
            return Err(self.expected_with("a statement", |error| error.help(help)));
        }
        let target = self.expression()?;
        let kind = match self.peek() {
            Token::Assign => {
                self.advance();
                StatementKind::Assign(target, self.expression()?)
            }
            Token::Semicolon => StatementKind::Evaluate(target),
            next if first == Token::Name && (next == Token::OpenBrace || self.position == position + 1) => {
                let meant = self.errors.closest(word, RESERVED.iter().copied());
                return Err(self.expected_with("`=` or `;`", |error| match meant {
                    Some(meant) => error.help(format!("did you mean `{meant}` in place of `{word}`?")),
                    None => error,
                }));
            }
            _ => StatementKind::Evaluate(target),
        };
        self.semicolon()?;
        Ok(kind)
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
