//! Checks a procedure's statements, with their scopes and their returns.

use hashbrown::HashMap;

use super::{Checker, Item, Origin, Signature, declared_twice};
use crate::bx::program::{Block, Callee, Expression, ExpressionKind, Procedure, Statement, StatementKind, Variable};
use crate::bx::source::Span;
use crate::bx::syntax::tree::{self, Name};
use crate::bx::types::Type;

/// The procedure that is being checked, which will be the program's next.
pub struct Body<'c, 's, 'e> {
    pub script: &'c mut Checker<'s, 'e>,
    pub origin: Origin,
    pub locals: Vec<Variable<'s>>,
    /// What each name that the procedure declares means here.
    pub visible: HashMap<&'s str, Binding>,
    /// For each such name in scope, what it meant before.
    shadowed: Vec<(&'s str, Option<Binding>)>,
    /// How many scopes are open inside that of the parameters.
    scopes: u32,
    loops: u32,
    /// For each exception, the handlers around this point, the innermost last, with whether something can reach each.
    pub handlers: HashMap<u32, Vec<bool>>,
    pub has_try: bool,
    /// Whether the expression at hand will be evaluated by the compiler.
    pub is_constant: bool,
}

#[derive(Clone, Copy)]
pub struct Binding {
    item: Item,
    declared: Span,
    scope: u32,
}

impl<'c, 's, 'e> Body<'c, 's, 'e> {
    pub fn new(script: &'c mut Checker<'s, 'e>, origin: Origin) -> Self {
        let (locals, visible, shadowed, scopes, loops, handlers, has_try, is_constant) = Default::default();
        Self { script, origin, locals, visible, shadowed, scopes, loops, handlers, has_try, is_constant }
    }

    /// What a name means here, and where it is declared.
    pub fn item(&mut self, name: &'s str) -> Option<(Item, Span)> {
        match self.visible.get(name) {
            Some(binding) => Some((binding.item, binding.declared)),
            None if self.origin == Origin::Script => self.script.names.get(name).copied(),
            None => Some((self.script.library_item(name)?, Span::default())),
        }
    }

    pub fn procedure(mut self, written: tree::Procedure<'s>) -> Procedure<'s> {
        self.locals = self.signature().parameters.clone();
        for (Variable { name, .. }, index) in self.locals.iter().zip(0..) {
            self.visible.insert(name.text, Binding { item: Item::Local(index), declared: name.span, scope: 0 });
        }
        let (parameters, result) = (self.locals.len(), self.signature().result);
        let (body, leaves) = written.body.map_or((&[][..], true), |body| self.block(body));
        if let Some(span) = self.signature().result_span.filter(|_| !leaves) {
            let message = format!("`{}` can reach its end without returning a value", written.name.text);
            let error = self.script.errors.error(written.end, message).context(span, "it has this result");
            error.help("every path must return or raise: an `if` needs both arms, and a loop never counts");
        }
        let Self { locals, has_try, .. } = self;
        Procedure { name: written.name, locals, parameters, result, body, has_try, end: written.end }
    }

    pub fn keep<T>(&self, items: Vec<T>) -> &'s [T] {
        self.script.arena.alloc_slice_fill_iter(items)
    }

    pub fn signature(&self) -> &Signature<'s> {
        &self.script.signatures[self.script.program.procedures.len()]
    }

    /// The block, and whether each path through it returns or raises.
    pub fn block(&mut self, written: &[tree::Statement<'s>]) -> (Block<'s>, bool) {
        let outer = self.open_scope();
        let (mut block, mut leaves) = (Vec::with_capacity(written.len()), false);
        for statement in written {
            leaves |= self.statement(statement, &mut block);
        }
        self.close_scope(outer);
        (self.keep(block), leaves)
    }

    fn open_scope(&mut self) -> usize {
        self.scopes += 1;
        self.shadowed.len()
    }

    fn close_scope(&mut self, outer: usize) {
        for (name, earlier) in self.shadowed.drain(outer..).rev() {
            match earlier {
                Some(binding) => self.visible.insert(name, binding),
                None => self.visible.remove(name),
            };
        }
        self.scopes -= 1;
    }

    fn bind(&mut self, name: Name<'s>, item: Item, kind: &str) {
        let earlier = self.visible.insert(name.text, Binding { item, declared: name.span, scope: self.scopes });
        if let Some(earlier) = earlier.filter(|earlier| earlier.scope == self.scopes) {
            declared_twice(name, earlier.declared, kind, self.script.errors);
        }
        self.shadowed.push((name.text, earlier));
    }

    fn statement(&mut self, written: &tree::Statement<'s>, block: &mut Vec<Statement<'s>>) -> bool {
        use tree::StatementKind as Written;
        let span = written.span;
        let (kind, leaves) = match &written.kind {
            Written::Variables(variables) => {
                self.variables(variables, block);
                return false;
            }
            Written::Constants(constants) => {
                self.constants(constants);
                return false;
            }
            Written::Block(inner) => {
                let (inner, leaves) = self.block(inner);
                (StatementKind::Block(inner), leaves)
            }
            Written::Assign(target, value) => (self.assignment(target, value), false),
            Written::Update(target, operation) => (self.compound_assignment(target, operation), false),
            Written::Evaluate(value) => self.evaluation(value),
            Written::If(arms, otherwise) => self.if_statement(arms, *otherwise),
            Written::For(written) => (self.for_statement(written, span), false),
            Written::Break => (self.jump(StatementKind::Break, "break", span), false),
            Written::Continue => (self.jump(StatementKind::Continue, "continue", span), false),
            Written::Return(value) => (StatementKind::Return(self.result(value.as_ref(), span)), true),
            Written::Raise(name) => (self.raise_statement(*name, span), true),
            Written::Try(body, handlers) => self.try_statement(body, handlers),
        };
        block.push(Statement { kind, span });
        leaves
    }

    #[inline(never)]
    fn variables(&mut self, written: &tree::Variables<'s>, block: &mut Vec<Statement<'s>>) {
        let ty = self.resolve(&written.ty);
        for &(name, ref value) in written.values {
            let value = self.first_value(value, ty, written.ty.span);
            let local = self.locals.len() as u32;
            self.locals.push(Variable { name, ty, is_addressed: false });
            self.bind(name, Item::Local(local), "variable");
            block.push(Statement { kind: StatementKind::Declare(local, value), span: name.span });
        }
    }

    #[inline(never)]
    fn constants(&mut self, written: &tree::Variables<'s>) {
        let ty = self.type_of_constants(&written.ty);
        for &(name, ref value) in written.values {
            let value = self.value_of_constant(value);
            let value = self.typed_constant(value, ty, written.ty.span);
            let item = self.script.add_constant(value);
            self.bind(name, item, "name");
        }
    }

    #[inline(never)]
    fn assignment(&mut self, target: &tree::Expression<'s>, value: &tree::Expression<'s>) -> StatementKind<'s> {
        let target = self.place(target, "assigned");
        StatementKind::Assign(target, self.expecting(value, target.ty, Some((target.span, "it goes here"))))
    }

    #[inline(never)]
    fn compound_assignment(
        &mut self,
        target: &tree::Expression<'s>,
        operation: &tree::Operation<'s>,
    ) -> StatementKind<'s> {
        let target = self.place(target, "assigned");
        StatementKind::Update(target, self.update(&target, operation))
    }

    /// A call of the built-in `exit` leaves the procedure, as a `return` does.
    #[inline(never)]
    fn evaluation(&mut self, written: &tree::Expression<'s>) -> (StatementKind<'s>, bool) {
        let value = self.expression(written);
        let exit = self.script.program.library.get("exit");
        let leaves = matches!(value.kind, ExpressionKind::Call(Callee::Procedure(index), _) if exit == Some(&index));
        (StatementKind::Evaluate(value), leaves)
    }

    /// A block with the first statement and then the loop.
    #[inline(never)]
    fn for_statement(&mut self, written: &tree::For<'s>, span: Span) -> StatementKind<'s> {
        let (outer, mut block) = (self.open_scope(), Vec::new());
        let (condition, step) = self.loop_head(written, span, &mut block);
        self.loops += 1;
        let (body, _) = self.block(written.body);
        self.loops -= 1;
        self.close_scope(outer);
        let kind = StatementKind::Loop(condition, body, step);
        if block.is_empty() {
            return kind;
        }
        block.push(Statement { kind, span });
        StatementKind::Block(self.keep(block))
    }

    #[inline(never)]
    fn loop_head(
        &mut self,
        written: &tree::For<'s>,
        span: Span,
        first: &mut Vec<Statement<'s>>,
    ) -> (Expression<'s>, Block<'s>) {
        written.first.iter().for_each(|statement| _ = self.statement(statement, first));
        let condition = match &written.condition {
            Some(condition) => self.condition(condition),
            None => Expression { kind: ExpressionKind::Constant(1), ty: Type::BOOL, span },
        };
        (condition, self.block(written.step.as_slice()).0)
    }

    #[inline(never)]
    fn condition(&mut self, written: &tree::Expression<'s>) -> Expression<'s> {
        self.expecting(written, Type::BOOL, None)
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
}
