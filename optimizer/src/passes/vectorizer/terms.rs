//! What a loop computes in one turn, as expressions. A term means one value: two that are equal have equal numbers in
//! every turn that the new loops take. The converse need not hold.
//!
//! An integer that grows by a constant each turn is kept as a [`Linear`] sum, so two ways of writing one address give
//! one term. That is what lets the copies in an unrolled loop be recognized.
//!
//! A [`Node::Load`] is known by its place alone, so it is one value only if no store gets between two loads of that place.
//! [`super::body::Aliasing`] says when that is so. Any other load is [`Node::Opaque`].

use hashbrown::HashMap;

use crate::ir::{IdVec, Op, Value, id};
use crate::wasm::BinaryOp::{self, *};
use crate::wasm::VectorOp::{self, *};
use crate::wasm::{Field, Type, UnaryOp};

id! {
    /// An expression.
    pub Term, "t"
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Node {
    Constant(u128),
    /// A value from before the loop.
    Outside(Value),
    /// What the header's phi at this position holds, if that is no counter.
    Carried(usize),
    /// A result about which nothing is known.
    Opaque(Value),
    Linear(Linear),
    Load(Load),
    Apply(Operator, Vec<Term>),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operator {
    Plain(Op),
    /// The choice between two integers that picks the first if this test holds of them.
    Extreme(BinaryOp),
}

/// `parts + constant + step * turn`, which wraps as its type does. Each part is an invariant and its factor.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Linear {
    pub ty: Type,
    pub parts: Vec<(Term, i64)>,
    pub constant: i64,
    pub step: i64,
}

/// An array, with the field of its first element.
pub type Array = (Term, Field);

/// Some bytes of linear memory, or of an array's elements.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Place {
    pub array: Option<Array>,
    /// In bytes, and linear or invariant. In memory it has the instruction's offset added in.
    pub address: Term,
    pub width: u32,
}

/// A load, whose bytes are lanes of size `lane` that are all extended to fill its type.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Load {
    pub place: Place,
    pub lane: u32,
    pub signed: bool,
}

pub struct TermData {
    pub node: Node,
    pub ty: Type,
    /// Whether it may differ from turn to turn.
    pub varies: bool,
    /// A bit for each [`Node::Carried`] that it depends on.
    pub carried: u64,
}

#[derive(Default)]
pub struct Terms {
    data: IdVec<Term, TermData>,
    numbers: HashMap<(Node, Type), Term>,
    advanced: HashMap<(Term, i64, i64), Option<Term>>,
}

impl std::ops::Index<Term> for Terms {
    type Output = TermData;
    fn index(&self, term: Term) -> &TermData {
        &self.data[term]
    }
}

impl Linear {
    pub fn constant(ty: Type, constant: i64) -> Self {
        Self { ty, parts: Vec::new(), constant, step: 0 }.wrapped()
    }

    /// `self + factor * other`.
    pub fn plus(mut self, factor: i64, other: &Self) -> Self {
        let add = |sum: &mut i64, more: i64| *sum = sum.wrapping_add(factor.wrapping_mul(more));
        for &(part, more) in &other.parts {
            let index = self.parts.binary_search_by_key(&part, |&(own, _)| own).unwrap_or_else(|index| {
                self.parts.insert(index, (part, 0));
                index
            });
            add(&mut self.parts[index].1, more);
        }
        add(&mut self.constant, other.constant);
        add(&mut self.step, other.step);
        self.wrapped()
    }

    pub fn times(&self, factor: i64) -> Self {
        Self::constant(self.ty, 0).plus(factor, self)
    }

    /// The same if no number in it wraps, so that different sums have different products.
    pub fn checked_times(&self, factor: i64) -> Option<Self> {
        let mut numbers = self.parts.iter().map(|&(_, number)| number).chain([self.constant, self.step]);
        let fits = |number: i64| number.checked_mul(factor).is_some_and(|product| i32::try_from(product).is_ok());
        numbers.all(fits).then(|| self.times(factor))
    }

    pub fn offset(self, amount: i64) -> Self {
        Self { constant: self.constant.wrapping_add(amount), ..self }.wrapped()
    }

    /// Its value, if that is known.
    pub fn known(&self) -> Option<i64> {
        (self.parts.is_empty() && self.step == 0).then_some(self.constant)
    }

    /// How many of its low bits are always zero.
    fn alignment(&self) -> u32 {
        self.parts.iter().fold(self.constant | self.step, |bits, &(_, factor)| bits | factor).trailing_zeros()
    }

    fn wrapped(mut self) -> Self {
        if self.ty == Type::I32 {
            let factors = self.parts.iter_mut().map(|(_, factor)| factor);
            factors.chain([&mut self.constant, &mut self.step]).for_each(|number| *number = (*number as i32).into());
        }
        self.parts.retain(|&(_, factor)| factor != 0);
        self
    }
}

impl Terms {
    pub fn add(&mut self, node: Node, ty: Type) -> Term {
        let (varies, carried) = match &node {
            Node::Constant(_) | Node::Outside(_) => (false, 0),
            Node::Carried(phi) => (true, 1 << phi),
            Node::Opaque(_) => (true, 0),
            Node::Linear(linear) => (linear.step != 0, 0),
            Node::Load(load) => (self[load.place.address].varies, 0),
            Node::Apply(_, args) => args
                .iter()
                .fold((false, 0), |(varies, bits), &arg| (varies | self[arg].varies, bits | self[arg].carried)),
        };
        *self.numbers.entry((node.clone(), ty)).or_insert_with(|| self.data.add(TermData { node, ty, varies, carried }))
    }

    pub fn sum(&mut self, linear: Linear) -> Term {
        let ty = linear.ty;
        match (&linear.parts[..], linear.constant, linear.step) {
            ([], constant, 0) => self.add(Node::Constant(bits_of(ty, constant).into()), ty),
            (&[(part, 1)], 0, 0) => part,
            _ => self.add(Node::Linear(linear), ty),
        }
    }

    /// A term as a sum, if it is an integer that is invariant or grows evenly.
    pub fn linear(&self, term: Term) -> Option<Linear> {
        let TermData { ref node, ty, varies, .. } = self[term];
        match node {
            Node::Linear(linear) => Some(linear.clone()),
            _ if varies || !matches!(ty, Type::I32 | Type::I64) => None,
            Node::Constant(bits) => Some(Linear::constant(ty, *bits as i64)),
            _ => Some(Linear { ty, parts: vec![(term, 1)], constant: 0, step: 0 }),
        }
    }

    pub fn address(&self, place: Place) -> Linear {
        self.linear(place.address).expect("a place has a linear address")
    }

    /// The result of an operation that has no effect, in its one spelling.
    pub fn apply(&mut self, mut operator: Operator, mut args: Vec<Term>, ty: Type) -> Term {
        if let Operator::Plain(op) = operator {
            if let Some(linear) = self.linear_result(op, &args) {
                return self.sum(linear);
            }
            match op {
                Op::Select => {
                    if let Some(test) = self.extreme(&args) {
                        operator = Operator::Extreme(test);
                        args.pop();
                    }
                }
                Op::Vector(I8x16Shuffle, _) => self.drop_unused_source(&mut args),
                Op::Vector(V128Join, _) => {
                    if let (Node::Constant(low), Node::Constant(high)) = (&self[args[0]].node, &self[args[1]].node) {
                        return self.add(Node::Constant(high << 64 | low), ty);
                    }
                }
                Op::Vector(op, _) => {
                    if let Some(load) = self.extended_load(op, args[0]) {
                        return self.add(Node::Load(load), ty);
                    }
                }
                _ => {}
            }
        }
        if operator.commutes() {
            args.sort();
        }
        self.add(Node::Apply(operator, args), ty)
    }

    fn linear_result(&mut self, op: Op, args: &[Term]) -> Option<Linear> {
        let left = self.linear(*args.first()?)?;
        let op = match op {
            Op::Binary(op) => op,
            Op::Unary(UnaryOp::I32WrapI64) => {
                let mut sum = Linear { ty: Type::I32, parts: Vec::new(), ..left }.wrapped();
                for (part, factor) in left.parts {
                    let part = self.add(Node::Apply(Operator::Plain(op), vec![part]), Type::I32);
                    sum = sum.plus(factor, &self.linear(part)?);
                }
                return Some(sum);
            }
            _ => return None,
        };
        let right = self.linear(args[1])?;
        let bits = if left.ty == Type::I32 { 32 } else { 64 };
        match (op, left.known(), right.known()) {
            (I32Add | I64Add, ..) => Some(left.plus(1, &right)),
            (I32Sub | I64Sub, ..) => Some(left.plus(-1, &right)),
            (I32Mul | I64Mul, _, Some(factor)) => Some(left.times(factor)),
            (I32Mul | I64Mul, Some(factor), _) => Some(right.times(factor)),
            (I32Shl | I64Shl, _, Some(count)) => Some(left.times(1 << (count & (bits - 1)))),
            (I32Xor | I64Xor, _, Some(-1)) => Some(left.times(-1).offset(-1)),
            (I32Or | I64Or, _, Some(low @ 1..)) if low.ilog2() < left.alignment() => Some(left.offset(low)),
            _ => None,
        }
    }

    /// The test that makes a select a minimum or a maximum, as `<` or `>`.
    fn extreme(&self, args: &[Term]) -> Option<BinaryOp> {
        let Node::Apply(Operator::Plain(Op::Binary(test)), compared) = &self[args[2]].node else { return None };
        let test = match compared[..] {
            [left, right] if [left, right] == args[..2] => *test,
            [left, right] if [right, left] == args[..2] => test.swapped()?,
            _ => return None,
        };
        match test {
            I32LtS | I32LtU | I32GtS | I32GtU | I64LtS | I64LtU | I64GtS | I64GtU => Some(test),
            I32LeS | I32LeU | I32GeS | I32GeU | I64LeS | I64LeU | I64GeS | I64GeU => test.negated()?.swapped(),
            _ => None,
        }
    }

    /// Producers fill in the source that a shuffle does not read with whatever is at hand.
    fn drop_unused_source(&self, args: &mut [Term]) {
        let Node::Constant(indices) = self[args[2]].node else { return };
        if let Some(used) = (0..2).find(|&source| indices.to_le_bytes().iter().all(|index| index / 16 == source)) {
            (args[0], args[1]) = (args[usize::from(used)], args[usize::from(used)]);
        }
    }

    /// The one load that does the work of a short load, its move into a vector, and its extension by `op`.
    fn extended_load(&self, op: VectorOp, arg: Term) -> Option<Load> {
        let (lane, signed) = extension(op)?;
        let Node::Apply(Operator::Plain(Op::Vector(inner, _)), args) = &self[arg].node else { return None };
        let whole = |term: Term, width| match self[term].node {
            Node::Load(load) if load.place.width == width && self[term].varies => Some(load.place),
            _ => None,
        };
        match (*inner, &self[args[0]].node) {
            (V128From64, _) => Some(Load { place: whole(args[0], 8)?, lane, signed }),
            (_, Node::Apply(Operator::Plain(Op::Vector(V128From32, _)), loaded))
                if lane == 2 && extension(*inner) == Some((1, signed)) =>
            {
                Some(Load { place: whole(loaded[0], 4)?, lane: 1, signed })
            }
            _ => None,
        }
    }

    /// What a term is some `elements` later, if a turn handles `copies` of them.
    ///
    /// Two advances are not one by their sum. The first may give a simpler term that is right only for its own element,
    /// as `(4 t - 1) | 1` gives `4 t + 1`, and the second would then start from the wrong formula.
    pub fn advance(&mut self, term: Term, elements: i64, copies: i64) -> Option<Term> {
        if !self[term].varies {
            return Some(term);
        }
        if let Some(&known) = self.advanced.get(&(term, elements, copies)) {
            return known;
        }
        let ty = self[term].ty;
        let later = match self[term].node.clone() {
            Node::Linear(linear) if linear.step % copies == 0 => {
                let amount = (linear.step / copies).wrapping_mul(elements);
                Some(self.sum(linear.offset(amount)))
            }
            Node::Load(load) => self
                .advance(load.place.address, elements, copies)
                .map(|address| self.add(Node::Load(Load { place: Place { address, ..load.place }, ..load }), ty)),
            Node::Apply(operator, args) => {
                let args: Option<Vec<Term>> = args.iter().map(|&arg| self.advance(arg, elements, copies)).collect();
                args.map(|args| self.apply(operator, args, ty))
            }
            _ => None,
        };
        self.advanced.insert((term, elements, copies), later);
        later
    }

    /// The terms that vary among `roots` and what they are computed from, addresses aside, each once.
    pub fn varying_within(&self, roots: impl IntoIterator<Item = Term>) -> Vec<Term> {
        let (mut found, mut pending) = (Vec::new(), Vec::from_iter(roots));
        let mut is_seen: IdVec<Term, bool> = IdVec::filled(self.data.len(), false);
        while let Some(term) = pending.pop() {
            if self[term].varies && !std::mem::replace(&mut is_seen[term], true) {
                found.push(term);
                if let Node::Apply(_, args) = &self[term].node {
                    pending.extend(args);
                }
            }
        }
        found
    }
}

impl Operator {
    pub fn commutes(self) -> bool {
        match self {
            Self::Plain(Op::Binary(op)) => op.commutes(),
            Self::Plain(Op::Vector(F32x4Add | F32x4Mul | F64x2Add | F64x2Mul | I16x8Mul | I32x4Mul | I64x2Mul, _)) => {
                true
            }
            _ => self.is_associative(),
        }
    }

    /// Whether its operands can be combined in any order, which is never so for floats.
    #[rustfmt::skip]
    pub fn is_associative(self) -> bool {
        matches!(self, Self::Extreme(_)
            | Self::Plain(Op::Binary(I32Add | I32Mul | I32And | I32Or | I32Xor | I64Add | I64Mul | I64And | I64Or | I64Xor))
            | Self::Plain(Op::Vector(I8x16Add | I16x8Add | I32x4Add | I64x2Add | V128And | V128Or | V128Xor
                | I8x16MinS | I8x16MinU | I8x16MaxS | I8x16MaxU | I16x8MinS | I16x8MinU | I16x8MaxS | I16x8MaxU
                | I32x4MinS | I32x4MinU | I32x4MaxS | I32x4MaxU, _)))
    }

    /// The addition and the subtraction of which it is one.
    pub fn sum_and_difference(self) -> Option<(Self, Self)> {
        let scalars = [(I32Add, I32Sub), (I64Add, I64Sub)].map(|(add, sub)| (Op::Binary(add), Op::Binary(sub)));
        let vectors = [(I8x16Add, I8x16Sub), (I16x8Add, I16x8Sub), (I32x4Add, I32x4Sub), (I64x2Add, I64x2Sub)];
        let all = scalars.into_iter().chain(vectors.map(|(add, sub)| (Op::Vector(add, 0), Op::Vector(sub, 0))));
        all.map(|(add, sub)| (Self::Plain(add), Self::Plain(sub))).find(|&(add, sub)| self == add || self == sub)
    }

    /// What an associative operation leaves unchanged; `None` if it leaves unchanged whatever it has seen before.
    pub fn identity(self) -> Option<u128> {
        match self {
            Self::Plain(Op::Binary(I32Mul | I64Mul)) => Some(1),
            Self::Plain(Op::Binary(I32Xor | I64Xor) | Op::Vector(V128Xor, _)) => Some(0),
            _ => self.sum_and_difference().map(|_| 0),
        }
    }
}

/// The bytes of the lanes that an operation extends, if it extends the lower half, and whether it does so with the sign.
fn extension(op: VectorOp) -> Option<(u32, bool)> {
    let signed = matches!(op, I16x8ExtendLowI8x16S | I32x4ExtendLowI16x8S | I64x2ExtendLowI32x4S);
    match op {
        I16x8ExtendLowI8x16S | I16x8ExtendLowI8x16U => Some((1, signed)),
        I32x4ExtendLowI16x8S | I32x4ExtendLowI16x8U => Some((2, signed)),
        I64x2ExtendLowI32x4S | I64x2ExtendLowI32x4U => Some((4, signed)),
        _ => None,
    }
}

/// The bits of an integer of this type.
pub fn bits_of(ty: Type, number: i64) -> u64 {
    if ty.is_wide() { number as u64 } else { (number as u32).into() }
}

/// The bytes of a value of this type.
pub fn size_of(ty: Type) -> u32 {
    match ty {
        Type::V128 => 16,
        _ if ty.is_wide() => 8,
        _ => 4,
    }
}
