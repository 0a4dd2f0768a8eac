//! Writes the blocks that go before a loop, and computes invariants there.

use bumpalo::collections::Vec as ArenaVec;
use hashbrown::HashMap;

use super::body::Body;
use super::terms::{Linear, Node, Operator, Term, Terms, bits_of};
use crate::ir::{Block, Function, Op, Phi, Position, Value, Wide};
use crate::wasm::BinaryOp::{self, *};
use crate::wasm::{Type, UnaryOp, VectorOp};

/// The chance that a check before the loop fails.
const FAILS: f32 = 0.01;

/// A new loop is taken to go round at least this often, so that its backward edge counts in the layout.
const FEWEST_ROUNDS: f32 = 2.0;

pub struct Builder<'b, 'a> {
    pub function: &'b mut Function<'a>,
    pub terms: &'b Terms,
    pub body: &'b Body,
    /// Where instructions go, before its terminator if it has one.
    pub block: Block,
    /// Where invariants go: the block after the latest check, which dominates all that comes later.
    pub setup: Block,
    /// Enters the original loop at its first turn.
    fallback: Block,
    invariants: HashMap<Term, Value>,
    memory_length: Option<Value>,
}

impl<'b, 'a> Builder<'b, 'a> {
    /// Starts on the way into the loop.
    pub fn new(function: &'b mut Function<'a>, terms: &'b Terms, body: &'b Body) -> Self {
        let fallback = function.split_edge(body.entrance);
        let block = function.add_block(function.blocks[fallback].rank);
        function.redirect_edge(body.entrance, block);
        Self { function, terms, body, block, setup: block, fallback, invariants: HashMap::new(), memory_length: None }
    }

    pub fn add_block(&mut self) -> Block {
        self.function.add_block(self.function.blocks[self.fallback].rank)
    }

    pub fn ty(&self, value: Value) -> Type {
        self.function.values[value].ty
    }

    pub fn perform(&mut self, op: Op, dest: Option<Value>, args: &[Value]) {
        self.perform_at(op, dest, args, Position::default());
    }

    /// The same for what may trap, and so has a place in a backtrace.
    pub fn perform_at(&mut self, op: Op, dest: Option<Value>, args: &[Value], position: Position) {
        let inst = self.function.inst(op, dest, args, position);
        let data = &mut self.function.blocks[self.block];
        if data.succs.is_empty() { data.insts.push(inst) } else { data.append(inst) }
    }

    pub fn compute(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let dest = self.function.values.temporary(ty);
        self.perform(op, Some(dest), args);
        dest
    }

    /// Does `work` among the invariants.
    pub fn hoisted<R>(&mut self, work: impl FnOnce(&mut Self) -> R) -> R {
        let block = std::mem::replace(&mut self.block, self.setup);
        let result = work(self);
        self.block = block;
        result
    }

    pub fn constant(&mut self, ty: Type, number: i64) -> Value {
        self.function.values.constant(ty, bits_of(ty, number))
    }

    pub fn halves(&mut self, bits: u128) -> [Value; 2] {
        [bits as u64, (bits >> 64) as u64].map(|half| self.function.values.constant(Type::Half, half))
    }

    pub fn unary(&mut self, op: UnaryOp, arg: Value) -> Value {
        match self.function.values.bits(arg).and_then(|bits| op.evaluate(bits).ok()) {
            Some(bits) => self.function.values.constant(op.result(), bits),
            None => self.compute(Op::Unary(op), op.result(), &[arg]),
        }
    }

    pub fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        let [first, second] = [left, right].map(|value| self.function.values.bits(value));
        if let Some(Ok(bits)) = first.zip(second).map(|(first, second)| op.evaluate(first, second)) {
            return self.function.values.constant(op.result(), bits);
        }
        if let (Some(_), None, Some(swapped)) = (first, second, op.swapped()) {
            return self.binary(swapped, right, left);
        }
        match (op, second) {
            (I32Add | I64Add | I32Sub | I64Sub | I32Or, Some(0)) | (I32Mul | I64Mul | I32DivU | I64DivU, Some(1)) => {
                left
            }
            (I32Mul | I64Mul, Some(0)) => right,
            _ => self.compute(Op::Binary(op), op.result(), &[left, right]),
        }
    }

    /// The operation on `i32`s, or its like on `i64`s, whichever suits the operands.
    pub fn integer(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        let wide = || match op {
            I32Add => I64Add,
            I32Sub => I64Sub,
            I32Mul => I64Mul,
            I32DivU => I64DivU,
            I32RemU => I64RemU,
            I32And => I64And,
            I32Eq => I64Eq,
            I32Ne => I64Ne,
            I32GeS => I64GeS,
            I32GeU => I64GeU,
            I32LeU => I64LeU,
            _ => unreachable!("no check computes {op:?}"),
        };
        self.binary(if self.ty(left) == Type::I64 { wide() } else { op }, left, right)
    }

    pub fn with_constant(&mut self, op: BinaryOp, left: Value, right: i64) -> Value {
        let right = self.constant(self.ty(left), right);
        self.integer(op, left, right)
    }

    /// An `i32` or an `i64` as the other type, or as it is. It is extended with zeros.
    pub fn resize(&mut self, value: Value, ty: Type) -> Value {
        match ty {
            _ if self.ty(value) == ty => value,
            Type::I32 => self.unary(UnaryOp::I32WrapI64, value),
            _ => self.unary(UnaryOp::I64ExtendI32U, value),
        }
    }

    pub fn apply(&mut self, operator: Operator, ty: Type, args: &[Value]) -> Value {
        match operator {
            Operator::Plain(Op::Unary(op)) => self.unary(op, args[0]),
            Operator::Plain(Op::Binary(op)) => self.binary(op, args[0], args[1]),
            Operator::Plain(op) => self.compute(op, ty, args),
            Operator::Extreme(test) => {
                let holds = self.binary(test, args[0], args[1]);
                self.compute(Op::Select, ty, &[args[0], args[1], holds])
            }
        }
    }

    /// The value of a term that does not vary. The loads in it must have been [made](Builder::define).
    pub fn invariant(&mut self, term: Term) -> Value {
        if let Some(&value) = self.invariants.get(&term) {
            return value;
        }
        let (terms, ty) = (self.terms, self.terms[term].ty);
        let value = self.hoisted(|this| match terms[term].node {
            Node::Outside(value) => value,
            Node::Constant(bits) => this.constant_of(ty, bits),
            Node::Linear(ref linear) => this.start(linear),
            Node::Apply(operator, ref args) => {
                let args: Vec<Value> = args.iter().map(|&arg| this.invariant(arg)).collect();
                this.apply(operator, ty, &args)
            }
            _ => unreachable!("it is not invariant, or its place was not checked"),
        });
        self.define(term, value);
        value
    }

    pub fn define(&mut self, term: Term, value: Value) {
        self.invariants.insert(term, value);
    }

    pub fn is_defined(&self, term: Term) -> bool {
        self.invariants.contains_key(&term)
    }

    pub fn memory_length(&mut self) -> Value {
        let length = self.memory_length.unwrap_or_else(|| self.compute(Op::Wide(Wide::MemoryLength), Type::I64, &[]));
        *self.memory_length.insert(length)
    }

    pub fn constant_of(&mut self, ty: Type, bits: u128) -> Value {
        if ty != Type::V128 {
            return self.function.values.constant(ty, bits as u64);
        }
        let halves = self.halves(bits);
        self.compute(Op::Vector(VectorOp::V128Join, 0), ty, &halves)
    }

    /// What a sum is in the first turn.
    pub fn start(&mut self, linear: &Linear) -> Value {
        self.hoisted(|this| {
            let mut sum = this.constant(linear.ty, 0);
            for &(part, factor) in &linear.parts {
                let part = this.invariant(part);
                let product = this.with_constant(I32Mul, part, factor.wrapping_abs());
                sum = this.integer(if factor < 0 { I32Sub } else { I32Add }, sum, product);
            }
            this.with_constant(I32Add, sum, linear.constant)
        })
    }

    /// What a sum is in a turn, whose number is an `i64`.
    pub fn at_turn(&mut self, linear: &Linear, turn: Value) -> Value {
        let (start, turn) = (self.start(linear), self.resize(turn, linear.ty));
        let moved = self.with_constant(I32Mul, turn, linear.step);
        self.integer(I32Add, start, moved)
    }

    /// Goes on only if a condition holds, and otherwise leaves all to the original loop.
    pub fn require(&mut self, condition: Value) {
        if self.function.values.bits(condition).is_none_or(|bits| bits == 0) {
            let next = self.add_block();
            self.branch(condition, next, self.fallback, 1.0 - FAILS);
            (self.block, self.setup) = (next, next);
        }
    }

    pub fn branch(&mut self, condition: Value, then: Block, otherwise: Block, probability: f32) {
        self.perform(Op::Branch { flipped: false }, None, &[condition]);
        self.function.add_edge(self.block, then, probability);
        self.function.add_edge(self.block, otherwise, 1.0 - probability);
    }

    /// Jumps to a new block, and gives the first argument of a phi there for each value.
    pub fn enter(&mut self, values: &[Value]) -> Vec<Value> {
        let block = self.add_block();
        self.function.end_with_jump(self.block, block, Position::default());
        self.block = block;
        values.iter().map(|&value| self.phi(block, &[value])).collect()
    }

    pub fn phi(&mut self, block: Block, args: &[Value]) -> Value {
        let dest = self.function.values.temporary(self.ty(args[0]));
        let args = ArenaVec::from_iter_in(args.iter().copied(), self.function.arena);
        self.function.blocks[block].phis.push(Phi { dest, args });
        dest
    }

    /// Gives the phis of a block their arguments for the edge that was last added to it.
    pub fn pass(&mut self, block: Block, values: &[Value]) {
        self.function.blocks[block].phis.iter_mut().zip(values).for_each(|(phi, &value)| phi.args.push(value));
    }

    /// Ends a loop of one block that goes round about this often, and goes on after it.
    pub fn repeat_while(&mut self, condition: Value, next: &[Value], rounds: f32) {
        let after = self.add_block();
        self.branch(condition, self.block, after, 1.0 - rounds.max(FEWEST_ROUNDS).recip());
        self.pass(self.block, next);
        self.block = after;
    }

    /// Goes on in the original loop, with these values for its phis.
    pub fn resume(&mut self, values: &[Value]) {
        let header = self.body.blocks[0];
        self.function.end_with_jump(self.block, header, Position::default());
        self.pass(header, values);
    }
}
