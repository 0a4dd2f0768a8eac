//! Checks a procedure's statements, with their scopes, their returns and what they raise.

use hashbrown::HashMap;

use super::{Checker, Signature, declared_twice};
use crate::bx::program::{Block, Expression, ExpressionKind, Procedure, Statement, StatementKind, Variable};
use crate::bx::source::Span;
use crate::bx::syntax::tree::{self, Name};
use crate::bx::types::Type;

/// The procedure that is being checked.
pub struct Body<'c, 's, 'e> {
    pub script: &'c mut Checker<'s, 'e>,
    index: u32,
    pub locals: Vec<Variable<'s>>,
    /// The local that each name means here.
    pub visible: HashMap<&'s str, u32>,
    /// For each local in scope, its name and what that meant before.
    shadowed: Vec<(&'s str, Option<u32>)>,
    /// The locals from this one on are of the innermost scope, if they are visible.
    scope_start: u32,
    loops: u32,
    /// For each exception, the handlers around this point, the innermost last, with whether something can reach each.
    handlers: HashMap<u32, Vec<bool>>,
}

impl<'c, 's, 'e> Body<'c, 's, 'e> {
    pub fn new(script: &'c mut Checker<'s, 'e>, index: u32) -> Self {
        let (locals, visible, shadowed, handlers) = Default::default();
        Self { script, index, locals, visible, shadowed, scope_start: 0, loops: 0, handlers }
    }

    pub fn procedure(mut self, written: tree::Procedure<'s>) -> Procedure<'s> {
        self.locals = self.signature().parameters.clone();
        self.visible = self.locals.iter().map(|local| local.name.text).zip(0..).collect();
        let (parameters, result) = (self.locals.len(), self.signature().result);
        let (body, leaves) = written.body.map_or((&[][..], true), |body| self.block(body));
        if let Some(span) = self.signature().result_span.filter(|_| !leaves) {
            let message = format!("`{}` can reach its end without returning a value", written.name.text);
            let error = self.script.errors.error(written.end, message).context(span, "it has this result");
            error.help("every path must return or raise: an `if` needs both arms, and a loop never counts");
        }
        Procedure { name: written.name, locals: self.locals, parameters, result, body, end: written.end }
    }

    pub fn keep<T>(&self, items: Vec<T>) -> &'s [T] {
        self.script.arena.alloc_slice_fill_iter(items)
    }

    fn signature(&self) -> &Signature<'s> {
        &self.script.signatures[self.index as usize]
    }

    /// The block, and whether each path through it returns or raises.
    fn block(&mut self, written: &[tree::Statement<'s>]) -> (Block<'s>, bool) {
        let outer = (std::mem::replace(&mut self.scope_start, self.locals.len() as u32), self.shadowed.len());
        let (mut block, mut leaves) = (Vec::with_capacity(written.len()), false);
        for statement in written {
            leaves |= self.statement(statement, &mut block);
        }
        for (name, earlier) in self.shadowed.drain(outer.1..).rev() {
            match earlier {
                Some(local) => self.visible.insert(name, local),
                None => self.visible.remove(name),
            };
        }
        self.scope_start = outer.0;
        (self.keep(block), leaves)
    }

    fn statement(&mut self, written: &tree::Statement<'s>, block: &mut Vec<Statement<'s>>) -> bool {
        use tree::StatementKind as Written;
        let span = written.span;
        let (kind, leaves) = match &written.kind {
            Written::Variables(variables) => {
                self.variables(variables, block);
                return false;
            }
            Written::Block(inner) => {
                let (inner, leaves) = self.block(inner);
                (StatementKind::Block(inner), leaves)
            }
            Written::Assign(target, value) => (self.assignment(target, value), false),
            Written::Evaluate(value) => (StatementKind::Evaluate(self.expression(value)), false),
            Written::If(arms, otherwise) => self.if_statement(arms, *otherwise),
            Written::While(condition, body) => {
                let condition = self.condition(condition);
                self.loops += 1;
                let (body, _) = self.block(body);
                self.loops -= 1;
                (StatementKind::While(condition, body), false)
            }
            Written::Break => (self.jump(StatementKind::Break, "break", span), false),
            Written::Continue => (self.jump(StatementKind::Continue, "continue", span), false),
            Written::Return(value) => (StatementKind::Return(self.result(value.as_ref(), span)), true),
            Written::Raise(name) => {
                let exception = self.script.exception(*name);
                exception.into_iter().for_each(|exception| self.raise(exception, span.to(name.span)));
                (StatementKind::Raise(exception.unwrap_or(0)), true)
            }
            Written::Try(body, handlers) => self.try_statement(body, handlers),
        };
        block.push(Statement { kind, span });
        leaves
    }

    #[inline(never)]
    fn variables(&mut self, written: &tree::Variables<'s>, block: &mut Vec<Statement<'s>>) {
        let ty = self.script.resolve(&written.ty);
        for &(name, ref value) in written.values {
            let value = self.first_value(value, ty, written.ty.span);
            let local = self.locals.len() as u32;
            self.locals.push(Variable { name, ty, is_addressed: false });
            let earlier = self.visible.insert(name.text, local);
            if let Some(earlier) = earlier.filter(|&earlier| earlier >= self.scope_start) {
                declared_twice(name, self.locals[earlier as usize].name.span, "variable", self.script.errors);
            }
            self.shadowed.push((name.text, earlier));
            block.push(Statement { kind: StatementKind::Declare(local, value), span: name.span });
        }
    }

    /// The value that a variable starts with, where 0 stands for an array or a struct of zeros.
    pub fn first_value(&mut self, written: &tree::Expression<'s>, ty: Type, declared: Span) -> Expression<'s> {
        let value = self.expression(written);
        if self.script.program.types.is_aggregate(ty) && value.ty == Type::INT && value.is_constant(0) {
            return Expression { ty, ..value };
        }
        self.fit(value, ty, Some((declared, "it is declared so")))
    }

    #[inline(never)]
    fn assignment(&mut self, target: &tree::Expression<'s>, value: &tree::Expression<'s>) -> StatementKind<'s> {
        let (target, value) = (self.place(target, "assigned"), self.expression(value));
        let value = self.fit(value, target.ty, Some((target.span, "it goes here")));
        StatementKind::Assign(target, value)
    }

    #[inline(never)]
    fn condition(&mut self, written: &tree::Expression<'s>) -> Expression<'s> {
        let condition = self.expression(written);
        self.fit(condition, Type::BOOL, None)
    }

    #[inline(never)]
    fn if_statement(
        &mut self,
        written: &[(tree::Expression<'s>, tree::Block<'s>)],
        otherwise: Option<&[tree::Statement<'s>]>,
    ) -> (StatementKind<'s>, bool) {
        let (mut arms, mut all_leave) = (Vec::with_capacity(written.len()), true);
        for (condition, body) in written {
            let (condition, (body, leaves)) = (self.condition(condition), self.block(body));
            arms.push((condition, body));
            all_leave &= leaves;
        }
        let (otherwise, leaves) = self.block(otherwise.unwrap_or_default());
        (StatementKind::If(self.keep(arms), otherwise), all_leave && leaves)
    }

    fn jump(&mut self, kind: StatementKind<'s>, word: &str, span: Span) -> StatementKind<'s> {
        if self.loops == 0 {
            self.script.errors.error(span, format!("`{word}` is outside any loop"));
        }
        kind
    }

    #[inline(never)]
    fn result(&mut self, written: Option<&tree::Expression<'s>>, keyword: Span) -> Option<Expression<'s>> {
        let &Signature { name, result, result_span, .. } = self.signature();
        match (written.map(|value| self.expression(value)), result_span) {
            (Some(value), Some(span)) => return Some(self.fit(value, result, Some((span, "it is declared so")))),
            (Some(value @ Expression { kind: ExpressionKind::Call(..), ty: Type::VOID, .. }), None) => {
                return Some(value);
            }
            (None | Some(Expression { ty: Type::UNKNOWN, .. }), None) => {}
            (Some(value), None) => {
                let help = format!("to give it one, write `: {}` after its parameters", self.show(value.ty));
                let error = self.script.errors.error(value.span, format!("`{}` has no result", name.text));
                error.context(name.span, "it is declared here").help(help);
            }
            (None, Some(span)) => {
                let error = self.script.errors.error(keyword, format!("`{}` must return a value", name.text));
                error.context(span, "it has this result");
            }
        }
        None
    }

    #[inline(never)]
    fn try_statement(
        &mut self,
        body: &[tree::Statement<'s>],
        written: &[(Name<'s>, tree::Block<'s>)],
    ) -> (StatementKind<'s>, bool) {
        let mut seen = HashMap::new();
        let caught: Vec<_> = written.iter().map(|&(name, _)| self.open_handler(name, &mut seen)).collect();
        let (body, mut all_leave) = self.block(body);
        for (&(name, _), exception) in written.iter().zip(&caught) {
            if exception.and_then(|exception| self.handlers.get_mut(&exception)?.pop()) == Some(false) {
                let error = self.script.errors.error(name.span, "nothing can reach this handler");
                error.label(format!("the `try` never raises `{}`", name.text));
            }
        }
        let mut handlers = Vec::new();
        for ((_, block), exception) in written.iter().zip(caught) {
            let (block, leaves) = self.block(block);
            handlers.push((exception.unwrap_or(0), block));
            all_leave &= leaves;
        }
        (StatementKind::Try(body, self.keep(handlers)), all_leave)
    }

    fn open_handler(&mut self, name: Name<'s>, seen: &mut HashMap<&'s str, Span>) -> Option<u32> {
        if let Some(first) = seen.insert(name.text, name.span) {
            let error = self.script.errors.error(name.span, format!("`{}` is handled twice", name.text));
            error.context(first, "first here");
            return None;
        }
        let exception = self.script.exception(name)?;
        self.handlers.entry(exception).or_default().push(false);
        Some(exception)
    }

    /// Notes that what stands at `span` can raise an exception.
    pub fn raise(&mut self, exception: u32, span: Span) {
        if let Some(is_reached) = self.handlers.get_mut(&exception).and_then(|handlers| handlers.last_mut()) {
            *is_reached = true;
        } else if self.signature().raises.binary_search(&exception).is_err() {
            let (name, procedure) = (self.script.program.exceptions[exception as usize], self.signature().name.text);
            let mut help = format!("catch it with `try {{ … }} except {name} {{ … }}`");
            if procedure != "main" {
                help += &format!(", or add `raises {name}` to `{procedure}`");
            }
            let error = self.script.errors.error(span, format!("the exception `{name}` is not caught"));
            error.label("this can raise it").help(help);
        }
    }
}
