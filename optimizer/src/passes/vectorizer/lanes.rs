//! Computes terms for several elements at once. A vector of 32 bytes is a `V256`, and a shorter one a `V128`.
//! If the elements fill only half of that, the other half holds anything and is never stored.

use hashbrown::HashMap;

use super::builder::Builder;
use super::checks::Stream;
use super::lane_ops::LaneOp;
use super::plan::Plan;
use super::recipe::{self, Lanes, Recipe};
use super::terms::{Linear, Load, Node, Operator, Place, Term, size_of};
use crate::ir::{Op, Value, Wide};
use crate::wasm::Type;
use crate::wasm::VectorOp::{self, *};

pub struct Vectors<'v, 'b, 'a> {
    pub code: &'v mut Builder<'b, 'a>,
    plan: &'v Plan,
    lanes: Lanes,
    streams: &'v [Stream],
    /// The number of the round's first turn, and where the anchor of each stream is in that turn.
    turn: Value,
    pointers: Vec<Value>,
    step: u32,
    /// Invariants in every lane, constants, what counters are at the start of the round, and the results of the step.
    splats: HashMap<Term, Value>,
    constants: HashMap<(u128, u128, Type), Value>,
    counters: HashMap<Term, Value>,
    results: HashMap<Term, Value>,
}

impl<'v, 'b, 'a> Vectors<'v, 'b, 'a> {
    pub fn new(code: &'v mut Builder<'b, 'a>, plan: &'v Plan, streams: &'v [Stream]) -> Self {
        let turn = code.constant(Type::I64, 0);
        let [splats, counters, results] = Default::default();
        let (lanes, pointers, constants) = (plan.lanes, Vec::new(), HashMap::new());
        Self { code, plan, lanes, streams, turn, pointers, step: 0, splats, constants, counters, results }
    }

    pub fn begin_round(&mut self, turn: Value, pointers: &[Value]) {
        (self.turn, self.pointers) = (turn, pointers.to_vec());
        self.counters.clear();
    }

    pub fn begin_step(&mut self, step: u32) {
        self.step = step;
        self.results.clear();
    }

    /// A term for each element of the step.
    pub fn vector(&mut self, term: Term) -> Value {
        if let Some(&known) = self.results.get(&term).or(self.splats.get(&term)) {
            return known;
        }
        let (terms, ty) = (self.code.terms, self.code.terms[term].ty);
        let vector = match terms[term].node {
            _ if !terms[term].varies => {
                let vector = match terms[term].node {
                    Node::Constant(bits) => self.repeated(ty, bits),
                    _ => {
                        let scalar = self.code.invariant(term);
                        self.hoisted(|this| this.splat(scalar))
                    }
                };
                self.splats.insert(term, vector);
                return vector;
            }
            Node::Linear(ref linear) => self.counter(term, linear),
            Node::Load(load) => self.load(load, ty),
            Node::Apply(operator, ref args) => self.apply(term, operator, args),
            _ => unreachable!("the plan has checked each term"),
        };
        self.results.insert(term, vector);
        vector
    }

    fn hoisted(&mut self, work: impl FnOnce(&mut Self) -> Value) -> Value {
        let block = std::mem::replace(&mut self.code.block, self.code.setup);
        let result = work(self);
        self.code.block = block;
        result
    }

    /// The type of a vector of such elements.
    fn holding(&self, ty: Type) -> Type {
        Wide::holding(self.lanes.count * self.lanes.size(ty))
    }

    fn op(&mut self, op: VectorOp, ty: Type, args: &[Value]) -> Value {
        self.code.compute(if ty == Type::V256 { Op::Wide(Wide::Halves(op)) } else { Op::Vector(op, 0) }, ty, args)
    }

    /// An operation whose result is as long as its first operand.
    fn alike(&mut self, op: VectorOp, args: &[Value]) -> Value {
        self.op(op, self.code.ty(args[0]), args)
    }

    /// An operation on lanes of this type.
    fn each_lane(&mut self, ty: Type, op: LaneOp, args: &[Value]) -> Value {
        self.op(self.lanes.op(ty, op).expect("each shape has it"), self.holding(ty), args)
    }

    fn wide(&mut self, wide: Wide, ty: Type, args: &[Value]) -> Value {
        self.code.compute(Op::Wide(wide), ty, args)
    }

    pub fn splat(&mut self, scalar: Value) -> Value {
        match self.code.ty(scalar) {
            Type::V128 => self.wide(Wide::Join, Type::V256, &[scalar; 2]),
            ty => self.each_lane(ty, LaneOp::Splat, &[scalar]),
        }
    }

    /// The constant whose bytes are given by their position.
    fn constant(&mut self, ty: Type, byte: impl Fn(u32) -> u8) -> Value {
        let half = |first| u128::from_le_bytes(std::array::from_fn(|index| byte(first + index as u32)));
        let (low, high) = (half(0), half(if ty == Type::V256 { 16 } else { 0 }));
        if let Some(&known) = self.constants.get(&(low, high, ty)) {
            return known;
        }
        let vector = self.hoisted(|this| {
            if low == high {
                let halves = this.code.halves(low);
                return this.op(V128Join, ty, &halves);
            }
            let halves = [low, high].map(|bits| this.code.constant_of(Type::V128, bits));
            this.wide(Wide::Join, ty, &halves)
        });
        self.constants.insert((low, high, ty), vector);
        vector
    }

    /// The same bits in each element.
    pub fn repeated(&mut self, ty: Type, bits: u128) -> Value {
        let size = self.lanes.size(ty);
        self.constant(self.holding(ty), |index| bits.to_le_bytes()[(index % size) as usize])
    }

    fn counter(&mut self, term: Term, linear: &Linear) -> Value {
        let first = self.counters.get(&term).copied().unwrap_or_else(|| {
            let scalar = self.code.at_turn(linear, self.turn);
            self.splat(scalar)
        });
        self.counters.insert(term, first);
        let (size, count, is_descending) = (self.lanes.size(linear.ty), self.lanes.count, self.plan.is_descending);
        let (before, amount) = (self.step * count, linear.step / i64::from(self.plan.copies));
        let offsets = self.constant(self.holding(linear.ty), |index| {
            let element = before + if is_descending { count - 1 - index / size % count } else { index / size };
            amount.wrapping_mul(element.into()).to_le_bytes()[(index % size) as usize]
        });
        self.each_lane(linear.ty, LaneOp::Add, &[first, offsets])
    }

    /// The arguments and the offset of the access to the step's elements from `place` on, and whether they are in the
    /// opposite order to the lanes.
    fn locate(&mut self, place: Place) -> (Vec<Value>, i32, bool) {
        let address = self.code.terms.address(place);
        let ((stream, distance), goes_down) = (Stream::find(self.streams, self.code.terms, place), address.step < 0);
        let before = i64::from(self.step * self.lanes.count);
        let lowest = if goes_down { 1 - before - i64::from(self.lanes.count) } else { before };
        let offset = (distance + lowest * i64::from(place.width)) as i32;
        let array = place.array.map(|(array, _)| self.code.invariant(array));
        let offset = offset + place.array.map_or(0, |(_, first)| first.offset as i32);
        (array.into_iter().chain([self.pointers[stream]]).collect(), offset, goes_down != self.plan.is_descending)
    }

    fn load(&mut self, Load { place, lane, signed }: Load, ty: Type) -> Value {
        let ((args, offset, is_reversed), size) = (self.locate(place), self.lanes.size(ty));
        let bytes = self.lanes.count * place.width;
        let mut vector = self.wide(Wide::Load(bytes as u8, offset), Wide::holding(bytes), &args);
        if place.width < size {
            let extend = Wide::Extend { from: lane as u8, to: (lane * size / place.width) as u8, signed };
            vector = self.wide(extend, self.holding(ty), &[vector]);
        }
        if is_reversed { self.reverse(vector, size) } else { vector }
    }

    /// What makes the store of a term's elements, which is to follow all that the step computes.
    pub fn prepare_store(&mut self, place: Place, term: Term) -> (Op, Vec<Value>) {
        let ((mut args, offset, is_reversed), size) = (self.locate(place), self.lanes.size(self.code.terms[term].ty));
        let vector = self.vector(term);
        let vector = if is_reversed { self.reverse(vector, size) } else { vector };
        args.push(self.truncate(vector, size, place.width));
        (Op::Wide(Wide::Store((self.lanes.count * place.width) as u8, offset)), args)
    }

    fn shuffle(&mut self, [first, second]: [Value; 2], source: impl Fn(u32) -> u32) -> Value {
        let indices = self.constant(self.code.ty(first), |index| source(index % 16) as u8);
        self.alike(I8x16Shuffle, &[first, second, indices])
    }

    fn split(&mut self, vector: Value) -> [Value; 2] {
        match self.code.ty(vector) {
            Type::V256 => [Wide::Low, Wide::High].map(|half| self.wide(half, Type::V128, &[vector])),
            _ => [vector; 2],
        }
    }

    fn reverse(&mut self, mut vector: Value, size: u32) -> Value {
        if size < 16 {
            let filled = (self.lanes.count * size).min(16);
            vector = self.shuffle([vector; 2], |index| filled - size - index % filled / size * size + index % size);
        }
        if self.code.ty(vector) == Type::V256 { self.wide(Wide::Swap, Type::V256, &[vector]) } else { vector }
    }

    /// Keeps the low `to` bytes of each lane of `from` bytes.
    fn truncate(&mut self, vector: Value, from: u32, to: u32) -> Value {
        if from == to {
            return vector;
        }
        let halves = self.split(vector);
        self.shuffle(halves, |index| (index / to * from + index % to) % 32)
    }

    fn apply(&mut self, term: Term, operator: Operator, args: &[Term]) -> Value {
        let terms = self.code.terms;
        let (ty, operand) = (terms[term].ty, terms[args[0]].ty);
        let recipe = recipe::of(terms, operator, args, self.lanes).expect("the plan has checked each term");
        if let Recipe::Compare { .. } | Recipe::IsZero = recipe {
            let (mask, top) = (self.mask(term, 4), self.code.constant(Type::I32, 31));
            return self.alike(I32x4ShrU, &[mask, top]);
        }
        let first = self.vector(args[0]);
        match recipe {
            Recipe::Direct(op) if op.params().last() == Some(&Type::I32) => {
                let scalar = self.code.invariant(args[args.len() - 1]);
                let mut vectors: Vec<Value> = args[..args.len() - 1].iter().map(|&arg| self.vector(arg)).collect();
                vectors.push(self.code.resize(scalar, Type::I32));
                self.alike(op, &vectors)
            }
            Recipe::Direct(op) => {
                let mut vectors: Vec<Value> = args.iter().map(|&arg| self.vector(arg)).collect();
                // Only the last operand can be read straight from memory.
                if operator.commutes() && matches!(terms[args[0]].node, Node::Load(_)) && terms[args[0]].varies {
                    vectors.reverse();
                }
                self.alike(op, &vectors)
            }
            Recipe::Extreme(_) => {
                let second = self.vector(args[1]);
                self.combine(operator, ty, first, second)
            }
            Recipe::Select => {
                let (second, mask) = (self.vector(args[1]), self.mask(args[2], size_of(ty)));
                self.alike(V128Bitselect, &[first, second, mask])
            }
            Recipe::RotateLeft(count) => {
                let (high, low) = (
                    self.shift(ty, LaneOp::Shl, first, count),
                    self.shift(ty, LaneOp::ShrU, first, count.wrapping_neg()),
                );
                self.alike(V128Or, &[high, low])
            }
            Recipe::Sign(bits) => {
                let high = self.shift(ty, LaneOp::Shl, first, bits.wrapping_neg());
                self.shift(ty, LaneOp::ShrS, high, bits.wrapping_neg())
            }
            Recipe::Extend { signed } => self.wide(Wide::Extend { from: 4, to: 8, signed }, self.holding(ty), &[first]),
            Recipe::Wrap => self.truncate(first, size_of(operand), size_of(ty)),
            Recipe::Convert(op) if self.holding(Type::F64) == Type::V128 => self.alike(op, &[first]),
            Recipe::Convert(op) => self.wide(Wide::Convert(op), self.holding(ty), &[first]),
            Recipe::Same | Recipe::Compare { .. } | Recipe::IsZero => first,
        }
    }

    /// The count is taken modulo the bits of a lane.
    fn shift(&mut self, ty: Type, op: LaneOp, vector: Value, count: u32) -> Value {
        let count = self.code.constant(Type::I32, (count % (8 * size_of(ty))).into());
        self.each_lane(ty, op, &[vector, count])
    }

    /// Lanes of this size that are all ones where a term is not zero.
    fn mask(&mut self, term: Term, size: u32) -> Value {
        let terms = self.code.terms;
        let test = match &terms[term].node {
            Node::Apply(operator, args) if terms[term].varies => {
                recipe::of(terms, *operator, args, self.lanes).map(|recipe| (recipe, args))
            }
            _ => None,
        };
        let (mask, ty) = match test {
            Some((recipe @ Recipe::Compare { .. }, args)) => {
                let (left, right) = (self.vector(args[0]), self.vector(args[1]));
                (self.compare(recipe, left, right), terms[args[0]].ty)
            }
            _ => {
                let (op, term) =
                    if let Some((Recipe::IsZero, args)) = test { (LaneOp::Eq, args[0]) } else { (LaneOp::Ne, term) };
                let (vector, zero) = (self.vector(term), self.repeated(terms[term].ty, 0));
                (self.each_lane(terms[term].ty, op, &[vector, zero]), terms[term].ty)
            }
        };
        match size_of(ty) {
            own if own < size => {
                self.wide(Wide::Extend { from: 4, to: 8, signed: true }, self.holding(Type::I64), &[mask])
            }
            own => self.truncate(mask, own, size),
        }
    }

    fn compare(&mut self, recipe: Recipe, left: Value, right: Value) -> Value {
        let Recipe::Compare { op, flips } = recipe else { unreachable!("it is a comparison") };
        let operands = [left, right].map(|vector| match flips {
            true => {
                let top = self.constant(self.code.ty(vector), |index| if index % 8 == 7 { 0x80 } else { 0 });
                self.alike(V128Xor, &[vector, top])
            }
            false => vector,
        });
        self.alike(op, &operands)
    }

    /// An accumulator's operator, on two vectors of either length with elements of this type.
    pub fn combine(&mut self, operator: Operator, ty: Type, left: Value, right: Value) -> Value {
        match recipe::find(operator, ty, None, self.lanes) {
            Some(Recipe::Direct(op)) => self.alike(op, &[left, right]),
            Some(Recipe::Extreme(test)) => {
                let recipe = recipe::find(Operator::Plain(Op::Binary(test)), ty, None, self.lanes);
                let mask = self.compare(recipe.expect("every comparison has a recipe"), left, right);
                self.alike(V128Bitselect, &[left, right, mask])
            }
            _ => unreachable!("vectors have every associative operator"),
        }
    }

    /// Combines the elements of a vector into one.
    pub fn fold(&mut self, operator: Operator, ty: Type, mut vector: Value) -> Value {
        if self.code.ty(vector) == Type::V256 {
            let [low, high] = self.split(vector);
            vector = self.combine(operator, ty, low, high);
        }
        let count = self.lanes.count;
        for bytes in [8, 4].into_iter().filter(|bytes| (size_of(ty)..count * size_of(ty)).contains(bytes)) {
            let moved = self.shuffle([vector; 2], |index| index ^ bytes);
            vector = self.combine(operator, ty, vector, moved);
        }
        match ty {
            Type::V128 => vector,
            _ => self.code.compute(
                Op::Vector(self.lanes.op(ty, LaneOp::ExtractLane).expect("each shape has it"), 0),
                ty,
                &[vector],
            ),
        }
    }
}
