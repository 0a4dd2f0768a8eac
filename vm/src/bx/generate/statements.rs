//! Code for a procedure and its statements.

use hashbrown::HashMap;
use wasm_encoder::BlockType::Empty;
use wasm_encoder::{Catch, ValType};

use super::body::Body;
use super::faults::HANDLED;
use super::layout::{Object, SPILLED_FROM};
use super::places::{Home, Place};
use crate::bx::program::{
    Block, Callee, Expression, ExpressionKind, Operation, Procedure, Statement, StatementKind, Variable,
};
use crate::bx::source::Span;
use crate::bx::types::Type;

/// Each variable has locals of its own, which bear its name, until there are this many. Then they are reused.
const NAMED_LOCALS: usize = 1000;

pub fn procedure<'s>(body: &mut Body<'_, '_, 's>, procedure: &Procedure<'s>, is_library: bool) {
    let (depth, innermost_loop, in_scope, free, spills, handled, handled_outside) = Default::default();
    let mut writer =
        Writer { body, procedure, is_library, depth, innermost_loop, in_scope, free, spills, handled, handled_outside };
    writer.enter();
    writer.block(procedure.body);
    let mut code = writer.body.at(procedure.end);
    if procedure.result != Type::VOID {
        code.unreachable();
    }
}

struct Writer<'w, 'g, 'p, 's> {
    body: &'w mut Body<'g, 'p, 's>,
    procedure: &'w Procedure<'s>,
    is_library: bool,
    /// How many Wasm blocks are open.
    depth: u32,
    innermost_loop: Targets,
    /// The types and the first local of each variable that is in scope, and of those that no longer are.
    in_scope: Vec<(Vec<ValType>, u32)>,
    free: HashMap<Vec<ValType>, Vec<u32>>,
    /// The locals with the arrays for the variables of a type that get no local.
    spills: HashMap<Type, u32>,
    /// The bits of the built-in exceptions that the procedure's own handlers around this point take.
    handled: u8,
    /// The local that keeps what [`HANDLED`] was at the call, if anything here may change that.
    handled_outside: Option<u32>,
}

/// Where `break` and `continue` go.
#[derive(Clone, Copy, Default)]
struct Targets {
    /// The depth just inside the block that each branches to.
    after: u32,
    next_turn: u32,
    handled: u8,
}

impl<'s> Writer<'_, '_, '_, 's> {
    fn enter(&mut self) {
        let (layout, count) = (self.body.layout, self.procedure.locals.len());
        self.body.at(self.procedure.name.span);
        let parameters = &self.procedure.locals[..self.procedure.parameters];
        let mut next = 0;
        for parameter in parameters {
            self.body.homes.push(Home::Value(Place::Local(next)));
            let width = layout.values(parameter.ty).count();
            self.name(next, width, parameter);
            next += width as u32;
        }
        for (index, parameter) in parameters.iter().enumerate().filter(|(_, parameter)| parameter.is_addressed) {
            let place = self.body.home(self.body.homes[index], parameter.ty);
            self.body.load(place, parameter.ty);
            self.body.homes[index] = self.bind(parameter);
        }
        if self.procedure.has_try && self.body.module.program.handles_built_in {
            let local = self.body.add_local(ValType::I32);
            self.body.code().global_get(HANDLED).local_set(local);
            self.handled_outside = Some(local);
        }
        for ty in [Type::INT, Type::BOOL].into_iter().filter(|_| count > SPILLED_FROM) {
            let array = layout.index(Object::Elements(ty));
            let local = self.body.add_local(layout.nullable(array));
            self.body.code().i32_const(count as i32).array_new_default(array).local_set(local);
            self.spills.insert(ty, local);
        }
    }

    /// The second local of a fat pointer is its position, and that of a string its window.
    fn name(&mut self, first: u32, count: usize, &Variable { name, ty, .. }: &Variable) {
        let name = name.text;
        let part = if ty == Type::STRING { "window" } else { "position" };
        let position = (count == 2).then(|| (first + 1, format!("{name}.{part}")));
        self.body.names.extend([(first, name.into())].into_iter().chain(position));
    }

    /// Gives a variable its locals, and the value on the stack.
    fn bind(&mut self, variable: &Variable) -> Home {
        let (layout, ty) = (self.body.layout, variable.ty);
        if variable.is_addressed || layout.types.is_aggregate(ty) {
            let local = self.take_locals(vec![layout.reference(layout.box_of(ty), true)], variable);
            self.body.make_box(ty);
            self.body.code().local_set(local);
            return Home::Boxed(Place::Local(local));
        }
        let place = Place::Local(self.take_locals(layout.values(ty).collect(), variable));
        self.body.store(place, ty);
        Home::Value(place)
    }

    fn take_locals(&mut self, types: Vec<ValType>, variable: &Variable) -> u32 {
        let reused = self.free.get_mut(&types).filter(|_| self.body.locals.len() > NAMED_LOCALS).and_then(Vec::pop);
        let first = reused.unwrap_or(self.body.locals.len() as u32);
        if reused.is_none() {
            self.body.locals.extend(&types);
            self.name(first, types.len(), variable);
        }
        self.in_scope.push((types, first));
        first
    }

    #[inline(never)]
    fn declare(&mut self, local: u32, value: &Expression<'s>) {
        let variable = &self.procedure.locals[local as usize];
        let spill =
            self.spills.get(&variable.ty).filter(|_| !variable.is_addressed && self.in_scope.len() > SPILLED_FROM);
        let home = if let Some(&array) = spill {
            let home = Home::Spilled(array, local);
            let place = self.body.home(home, variable.ty);
            self.body.assign(place, value, value.span);
            home
        } else if self.body.layout.types.is_aggregate(variable.ty) && value.is_place() {
            self.body.constant(variable.ty, 0);
            let home = self.bind(variable);
            let place = self.body.home(home, variable.ty);
            self.body.assign(place, value, value.span);
            home
        } else {
            match value.kind {
                ExpressionKind::Array(elements) => _ = self.body.array_literal(value.ty, elements),
                _ => self.body.value(value),
            }
            self.bind(variable)
        };
        self.body.homes.push(home);
    }

    fn block(&mut self, block: Block<'s>) {
        let outer = self.in_scope.len();
        for statement in block {
            self.statement(statement);
        }
        for (types, first) in self.in_scope.drain(outer..) {
            self.free.entry(types).or_default().push(first);
        }
    }

    /// A block inside `opened` more Wasm blocks.
    fn nested(&mut self, opened: u32, block: Block<'s>) {
        self.depth += opened;
        self.block(block);
        self.depth -= opened;
    }

    fn statement(&mut self, statement: &Statement<'s>) {
        self.body.at(statement.span);
        match &statement.kind {
            StatementKind::Declare(local, value) => self.declare(*local, value),
            StatementKind::Block(block) => self.block(block),
            StatementKind::Assign(target, value) => {
                let place = self.body.place(target, value.is_trivial());
                self.body.assign(place, value, target.span);
            }
            StatementKind::Update(target, operation) => self.update(target, operation),
            StatementKind::Evaluate(value) => {
                let layout = self.body.layout;
                self.body.value(value);
                let count = layout.values(value.ty).count() + usize::from(layout.leaves(value.ty).is_some());
                (0..count).for_each(|_| _ = self.body.code().drop());
            }
            StatementKind::If(arms, otherwise) => self.if_statement(arms, otherwise),
            StatementKind::Loop(condition, block, step) => self.loop_statement(condition, block, step, statement.span),
            StatementKind::Break => self.jump(self.innermost_loop.after),
            StatementKind::Continue => self.jump(self.innermost_loop.next_turn),
            StatementKind::Return(value) => self.return_statement(value.as_ref()),
            StatementKind::Raise(exception) => _ = self.body.code().throw(*exception),
            StatementKind::Try(block, handlers, built_in) => self.try_statement(block, handlers, *built_in),
        }
    }

    #[inline(never)]
    fn update(&mut self, target: &Expression<'s>, operation: &Operation<'s>) {
        let place = self.body.place(target, true);
        self.body.repeat(place, target.ty);
        self.body.load(place, target.ty);
        self.body.operate(operation);
        self.body.store(place, target.ty);
    }

    /// If there is a step, the body stands in a block of its own, which `continue` leaves.
    fn loop_statement(&mut self, condition: &Expression<'s>, block: Block<'s>, step: Block<'s>, span: Span) {
        let opened = 2 + u32::from(!step.is_empty());
        let targets = Targets { after: self.depth + 1, next_turn: self.depth + opened, handled: self.handled };
        let outer = std::mem::replace(&mut self.innermost_loop, targets);
        self.body.code().block(Empty).loop_(Empty);
        self.body.value(condition);
        self.body.code().i32_eqz().br_if(1);
        step.iter().for_each(|_| _ = self.body.code().block(Empty));
        self.nested(opened, block);
        step.iter().for_each(|_| _ = self.body.code().end());
        self.nested(2, step);
        self.body.at(span).br(0).end().end();
        self.innermost_loop = outer;
    }

    fn jump(&mut self, depth: u32) {
        self.leave_handlers(self.innermost_loop.handled);
        self.body.code().br(self.depth - depth);
    }

    /// In the library, `return f(…)` is a tail call. Optimizers do not inline a function that has one, which keeps the likes
    /// of `print` out of the script's own code.
    #[inline(never)]
    fn return_statement(&mut self, value: Option<&Expression<'s>>) {
        if let Some(&Expression { kind: ExpressionKind::Call(Callee::Procedure(index), arguments), .. }) = value
            && self.is_library
        {
            arguments.iter().for_each(|argument| self.body.value(argument));
            let function = self.body.module.function_of(index);
            self.body.code().return_call(function);
            return;
        }
        value.into_iter().for_each(|value| self.body.value(value));
        self.leave_handlers(0);
        self.body.code().return_();
    }

    /// Before a jump to where only these built-in exceptions are handled.
    fn leave_handlers(&mut self, handled: u8) {
        if handled != self.handled {
            self.set_handled(handled);
        }
    }

    fn set_handled(&mut self, handled: u8) {
        if let Some(outside) = self.handled_outside {
            self.body.code().local_get(outside).i32_const(handled.into()).i32_or().global_set(HANDLED);
        }
    }

    /// The arms but the last jump out of one block, so that a long run of them does not nest.
    fn if_statement(&mut self, arms: &[(Expression<'s>, Block<'s>)], otherwise: Block<'s>) {
        let around = u32::from(arms.len() > 1);
        if around > 0 {
            self.body.code().block(Empty);
        }
        for (position, (condition, block)) in arms.iter().enumerate() {
            self.body.at(condition.span);
            self.body.value(condition);
            self.body.code().if_(Empty);
            self.nested(around + 1, block);
            if position + 1 < arms.len() {
                self.body.code().br(1);
            } else if !otherwise.is_empty() {
                self.body.code().else_();
                self.nested(around + 1, otherwise);
            }
            self.body.code().end();
        }
        if around > 0 {
            self.body.code().end();
        }
    }

    /// Each handler follows a block of its own, which its exception leaves.
    fn try_statement(&mut self, block: Block<'s>, handlers: &[(u32, Block<'s>)], built_in: u8) {
        let (count, outer) = (handlers.len() as u32, self.handled);
        (0..=count).for_each(|_| _ = self.body.code().block(Empty));
        let catches: Vec<_> = handlers.iter().zip(0..).map(|(&(tag, _), label)| Catch::One { tag, label }).collect();
        self.body.code().try_table(Empty, catches);
        self.handled |= built_in;
        self.set_handled(self.handled);
        self.nested(count + 2, block);
        self.leave_handlers(outer);
        self.handled = outer;
        self.body.code().end();
        for ((_, handler), open) in handlers.iter().zip((1..=count).rev()) {
            self.body.code().br(open).end();
            // The exception may have come out of other `try`s, here or in a callee.
            self.set_handled(outer);
            self.nested(open, handler);
        }
        self.body.code().end();
    }
}
