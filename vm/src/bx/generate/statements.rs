//! Code for a procedure and its statements.

use hashbrown::HashMap;
use wasm_encoder::BlockType::Empty;
use wasm_encoder::{Catch, ValType};

use super::body::Body;
use super::layout::{Object, SPILLED_FROM};
use super::places::{Home, Place};
use crate::bx::program::{Block, Expression, Procedure, Statement, StatementKind, Variable};
use crate::bx::types::Type;

/// Each variable has locals of its own, which bear its name, until there are this many. Then they are reused.
const NAMED_LOCALS: usize = 1000;

pub fn procedure(body: &mut Body, procedure: &Procedure) {
    let (in_scope, free, spills) = Default::default();
    let mut writer = Writer { body, procedure, depth: 0, innermost_loop: 0, in_scope, free, spills };
    writer.enter();
    writer.block(procedure.body);
    let mut code = writer.body.at(procedure.end);
    if procedure.result != Type::VOID {
        code.unreachable();
    }
}

struct Writer<'w, 'g, 'p, 's> {
    body: &'w mut Body<'g, 'p, 's>,
    procedure: &'w Procedure<'w>,
    /// How many Wasm blocks are open.
    depth: u32,
    /// The depth inside the innermost `loop`, which stands directly in the block that `break` leaves.
    innermost_loop: u32,
    /// The types and the first local of each variable that is in scope, and of those that no longer are.
    in_scope: Vec<(Vec<ValType>, u32)>,
    free: HashMap<Vec<ValType>, Vec<u32>>,
    /// The locals with the arrays for the variables of a type that get no local.
    spills: HashMap<Type, u32>,
}

impl Writer<'_, '_, '_, '_> {
    fn enter(&mut self) {
        let (layout, count) = (self.body.layout, self.procedure.locals.len());
        self.body.at(self.procedure.name.span);
        let parameters = &self.procedure.locals[..self.procedure.parameters];
        let mut next = 0;
        for parameter in parameters {
            self.body.homes.push(Home::Value(Place::Local(next)));
            let width = layout.values(parameter.ty).count();
            self.name(next, width, parameter.name.text.into());
            next += width as u32;
        }
        for (index, parameter) in parameters.iter().enumerate().filter(|(_, parameter)| parameter.is_addressed) {
            let place = self.body.home(self.body.homes[index], parameter.ty);
            self.body.load(place, parameter.ty);
            self.body.homes[index] = self.bind(parameter);
        }
        for ty in [Type::INT, Type::BOOL].into_iter().filter(|_| count > SPILLED_FROM) {
            let array = layout.index(Object::Elements(ty));
            let local = self.body.add_local(layout.nullable(array));
            self.body.code().i32_const(count as i32).array_new_default(array).local_set(local);
            self.spills.insert(ty, local);
        }
    }

    /// The second local of a fat pointer is its position.
    fn name(&mut self, first: u32, count: usize, name: String) {
        let position = (count == 2).then(|| (first + 1, format!("{name}.position")));
        self.body.names.extend([(first, name)].into_iter().chain(position));
    }

    /// Gives a variable its locals, and the value on the stack.
    fn bind(&mut self, variable: &Variable) -> Home {
        let (layout, ty, name) = (self.body.layout, variable.ty, variable.name.text);
        if variable.is_addressed || layout.types.is_aggregate(ty) {
            let local = self.take_locals(vec![layout.reference(layout.box_of(ty), true)], name.into());
            self.body.make_box(ty);
            self.body.code().local_set(local);
            return Home::Boxed(Place::Local(local));
        }
        let place = Place::Local(self.take_locals(layout.values(ty).collect(), name.into()));
        self.body.store(place, ty);
        Home::Value(place)
    }

    fn take_locals(&mut self, types: Vec<ValType>, name: String) -> u32 {
        let reused = self.free.get_mut(&types).filter(|_| self.body.locals.len() > NAMED_LOCALS).and_then(Vec::pop);
        let first = reused.unwrap_or(self.body.locals.len() as u32);
        if reused.is_none() {
            self.body.locals.extend(&types);
            self.name(first, types.len(), name);
        }
        self.in_scope.push((types, first));
        first
    }

    #[inline(never)]
    fn declare(&mut self, local: u32, value: &Expression) {
        let variable = &self.procedure.locals[local as usize];
        let spill =
            self.spills.get(&variable.ty).filter(|_| !variable.is_addressed && self.in_scope.len() > SPILLED_FROM);
        let home = if let Some(&array) = spill {
            let home = Home::Spilled(array, local);
            let place = self.body.home(home, variable.ty);
            self.body.value(value);
            self.body.store(place, variable.ty);
            home
        } else if self.body.layout.types.is_aggregate(variable.ty) && value.is_place() {
            self.body.constant(variable.ty, 0);
            let home = self.bind(variable);
            let place = self.body.home(home, variable.ty);
            self.body.value(value);
            self.body.store(place, variable.ty);
            home
        } else {
            self.body.value(value);
            self.bind(variable)
        };
        self.body.homes.push(home);
    }

    fn block(&mut self, block: Block) {
        let outer = self.in_scope.len();
        for statement in block {
            self.statement(statement);
        }
        for (types, first) in self.in_scope.drain(outer..) {
            self.free.entry(types).or_default().push(first);
        }
    }

    /// A block inside `opened` more Wasm blocks.
    fn nested(&mut self, opened: u32, block: Block) {
        self.depth += opened;
        self.block(block);
        self.depth -= opened;
    }

    fn statement(&mut self, statement: &Statement) {
        self.body.at(statement.span);
        match &statement.kind {
            StatementKind::Declare(local, value) => self.declare(*local, value),
            StatementKind::Block(block) => self.block(block),
            StatementKind::Assign(target, value) => {
                let place = self.body.place(target, value.is_trivial());
                self.body.value(value);
                self.body.at(target.span);
                self.body.store(place, target.ty);
            }
            StatementKind::Evaluate(value) => {
                self.body.value(value);
                self.body.layout.values(value.ty).for_each(|_| _ = self.body.code().drop());
            }
            StatementKind::If(arms, otherwise) => self.if_statement(arms, otherwise),
            StatementKind::While(condition, block) => {
                let outer = std::mem::replace(&mut self.innermost_loop, self.depth + 2);
                self.body.code().block(Empty).loop_(Empty);
                self.body.value(condition);
                self.body.code().i32_eqz().br_if(1);
                self.nested(2, block);
                self.body.at(statement.span).br(0).end().end();
                self.innermost_loop = outer;
            }
            StatementKind::Break => _ = self.body.code().br(self.depth - self.innermost_loop + 1),
            StatementKind::Continue => _ = self.body.code().br(self.depth - self.innermost_loop),
            StatementKind::Return(value) => {
                value.iter().for_each(|value| self.body.value(value));
                self.body.code().return_();
            }
            StatementKind::Raise(exception) => _ = self.body.code().throw(*exception),
            StatementKind::Try(block, handlers) => self.try_statement(block, handlers),
        }
    }

    /// The arms but the last jump out of one block, so that a long run of them does not nest.
    fn if_statement(&mut self, arms: &[(Expression, Block)], otherwise: Block) {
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
    fn try_statement(&mut self, block: Block, handlers: &[(u32, Block)]) {
        let count = handlers.len() as u32;
        (0..=count).for_each(|_| _ = self.body.code().block(Empty));
        let catches: Vec<_> = handlers.iter().zip(0..).map(|(&(tag, _), label)| Catch::One { tag, label }).collect();
        self.body.code().try_table(Empty, catches);
        self.nested(count + 2, block);
        self.body.code().end();
        for ((_, handler), open) in handlers.iter().zip((1..=count).rev()) {
            self.body.code().br(open).end();
            self.nested(open, handler);
        }
        self.body.code().end();
    }
}
