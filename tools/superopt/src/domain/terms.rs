//! Words as terms over variables. Equal terms are shared, and what is plain to see is folded at once, so that the solver
//! never gets the part that two programs have in common twice.

use std::cell::{Ref, RefCell};

use hashbrown::HashMap;

use super::{Binary, Concrete, Domain, Memory, UNMAPPED, Unary, mask};

/// A symbolic word. Its operands are earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term(pub(super) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Node {
    Constant(u64),
    /// Told from others by its place.
    Variable(Term),
    Unary(Unary, u32, Term),
    Binary(Binary, u32, [Term; 2]),
    Divide(u32, [Term; 3]),
    Choose([Term; 3]),
}

impl Node {
    pub(super) fn operands(&self) -> &[Term] {
        match self {
            Self::Constant(_) | Self::Variable(_) => &[],
            Self::Unary(_, _, only) => std::slice::from_ref(only),
            Self::Binary(_, _, operands) => operands,
            Self::Divide(_, operands) | Self::Choose(operands) => operands,
        }
    }
}

/// The symbolic domain.
#[derive(Default)]
pub struct Terms {
    /// Each with how many bits it can have.
    nodes: RefCell<Vec<(Node, u32)>>,
    shared: RefCell<HashMap<Node, Term>>,
    /// The addresses that were read, each with its byte unless an earlier one is the same address.
    reads: RefCell<Vec<(Term, Term)>>,
    given: RefCell<Option<Memory>>,
}

/// A value for every term.
pub struct Model(Vec<u64>);

impl Model {
    /// The value of a term that was there when the model was made.
    pub fn value(&self, term: Term) -> u64 {
        self.0[term.0 as usize]
    }
}

impl Terms {
    /// A new unknown.
    pub fn variable(&self, bits: u32) -> Term {
        let place = Term(self.nodes.borrow().len() as u32);
        if bits == 0 { self.constant(0) } else { self.add(Node::Variable(place), bits) }
    }

    /// From now on, a known address has its byte in `memory`. An unknown one faults unless it is one of those.
    pub fn give_memory(&self, memory: &Memory) {
        self.reads.borrow_mut().clear();
        self.given.replace(Some(memory.clone()));
    }

    /// The addresses that were accessed.
    pub fn addresses(&self) -> Vec<Term> {
        self.reads.borrow().iter().map(|&(address, _)| address).collect()
    }

    /// The memory that a model stands for.
    pub fn memory_in(&self, model: &Model) -> Memory {
        let reads = self.reads.borrow();
        let bytes = reads.iter().rev().map(|&(address, byte)| (model.value(address), model.value(byte)));
        Memory { seed: 0, bytes: bytes.collect() }
    }

    /// Computes every term from the variables.
    pub fn evaluate(&self, mut variable: impl FnMut(Term) -> u64) -> Model {
        let (mut model, concrete) = (Model(Vec::new()), Concrete::PURE);
        for &(node, bits) in self.nodes.borrow().iter() {
            let of = |term| model.value(term);
            let value = match node {
                Node::Constant(value) => value,
                Node::Variable(term) => variable(term) & mask(bits),
                Node::Unary(op, bits, word) => concrete.unary(op, bits, of(word)),
                Node::Binary(op, bits, [left, right]) => concrete.binary(op, bits, of(left), of(right)),
                Node::Divide(bits, [high, low, divisor]) => concrete.divide(bits, of(high), of(low), of(divisor)),
                Node::Choose([condition, then, otherwise]) => concrete.choose(of(condition), of(then), of(otherwise)),
            };
            model.0.push(value);
        }
        model
    }

    /// For every term, the bits that may matter to the given bits of the roots.
    pub fn demanded(&self, roots: impl IntoIterator<Item = (Term, u64)>) -> Model {
        let nodes = self.nodes.borrow();
        let mut demanded = vec![0; nodes.len()];
        roots.into_iter().for_each(|(root, bits)| demanded[root.0 as usize] |= bits);
        for (place, &(node, width)) in nodes.iter().enumerate().rev() {
            demanded[place] &= mask(width);
            let bits = demanded[place];
            let and_below = mask(64 - bits.leading_zeros());
            let wanted = match node {
                _ if bits == 0 => continue,
                Node::Unary(Unary::Low, ..) | Node::Binary(Binary::Or | Binary::Xor, ..) => [bits; 3],
                Node::Binary(Binary::And, _, [_, right]) => [bits & self.known(right).unwrap_or(u64::MAX), bits, 0],
                Node::Binary(Binary::Add | Binary::Sub | Binary::Mul, ..) => [and_below; 3],
                Node::Binary(Binary::Shl, ..) => [and_below, u64::MAX, 0],
                Node::Choose(_) => [u64::MAX, bits, bits],
                _ => [u64::MAX; 3],
            };
            node.operands().iter().zip(wanted).for_each(|(operand, bits)| demanded[operand.0 as usize] |= bits);
        }
        Model(demanded)
    }

    /// The constants that the upper half of some product has as a factor.
    pub fn high_factors(&self) -> Vec<u64> {
        let factor = |&(node, _): &(Node, u32)| match node {
            Node::Binary(Binary::MulHigh | Binary::MulHighSigned, _, [_, right]) => self.known(right),
            _ => None,
        };
        self.nodes.borrow().iter().filter_map(factor).collect()
    }

    pub(super) fn nodes(&self) -> Ref<'_, Vec<(Node, u32)>> {
        self.nodes.borrow()
    }

    fn node(&self, term: Term) -> Node {
        self.nodes.borrow()[term.0 as usize].0
    }

    fn width(&self, term: Term) -> u32 {
        self.nodes.borrow()[term.0 as usize].1
    }

    fn add(&self, node: Node, bits: u32) -> Term {
        *self.shared.borrow_mut().entry(node).or_insert_with(|| {
            let mut nodes = self.nodes.borrow_mut();
            nodes.push((node, bits));
            Term(nodes.len() as u32 - 1)
        })
    }

    /// A term as the sum of another and a constant.
    fn displaced(&self, bits: u32, term: Term) -> (Term, u64) {
        match self.node(term) {
            Node::Binary(Binary::Add, own, [base, by]) if own == bits => self.known(by).map(|by| (base, by)),
            _ => None,
        }
        .unwrap_or((term, 0))
    }

    /// The operands are no wider than `bits`, and a constant is on the right if it can be.
    fn fold(&self, op: Binary, bits: u32, left: Term, right: Term) -> Option<Term> {
        use Binary::*;
        let ones = mask(bits);
        Some(match (op, self.known(right)) {
            (Add | Sub | Or | Xor | Shl | Shr | Sar, Some(0)) | (Mul, Some(1)) => left,
            (And | Mul | MulHigh | MulHighSigned | Below, Some(0)) => right,
            (And, Some(kept)) if kept & kept.wrapping_add(1) == 0 => self.unary(Unary::Low, kept.count_ones(), left),
            (Mul, Some(factor)) if factor.is_power_of_two() => {
                self.binary(Shl, bits, left, self.constant(factor.ilog2().into()))
            }
            (Mul, Some(factor @ (3 | 5 | 9))) => {
                self.binary(Add, bits, left, self.binary(Mul, bits, left, self.constant(factor - 1)))
            }
            (Or, Some(set)) if set == ones => right,
            (Sub, Some(by)) => self.binary(Add, bits, left, self.constant(by.wrapping_neg())),
            (Add, Some(by)) => match self.displaced(bits, left) {
                (_, 0) => return None,
                (base, earlier) => self.binary(Add, bits, base, self.constant(earlier.wrapping_add(by))),
            },
            (And | Or, _) if left == right => left,
            (Sub | Xor | Below | Less, _) if left == right => self.constant(0),
            (Equal, Some(value)) if value > mask(self.width(left)) => self.constant(0),
            (Equal, _) => {
                let ((left, first), (right, second)) = (self.displaced(bits, left), self.displaced(bits, right));
                (left == right).then(|| self.constant((first == second).into()))?
            }
            _ => return None,
        })
    }
}

impl Domain for Terms {
    type Word = Term;

    fn constant(&self, bits: u64) -> Term {
        self.add(Node::Constant(bits), (64 - bits.leading_zeros()).max(1))
    }

    fn known(&self, word: Term) -> Option<u64> {
        if let Node::Constant(bits) = self.node(word) { Some(bits) } else { None }
    }

    fn unary(&self, op: Unary, bits: u32, word: Term) -> Term {
        match (op, self.node(word)) {
            (_, Node::Constant(value)) => self.constant(Concrete::PURE.unary(op, bits, value)),
            (Unary::Low, _) if self.width(word) <= bits => word,
            (Unary::Low, Node::Unary(Unary::Low, _, whole)) => self.unary(op, bits, whole),
            (Unary::Low, _) => self.add(Node::Unary(op, bits, word), bits),
            (Unary::SignExtend(from), _) if from >= bits => self.unary(Unary::Low, bits, word),
            (Unary::SignExtend(from), _) => self.add(Node::Unary(op, bits, self.unary(Unary::Low, from, word)), bits),
            _ => self.add(Node::Unary(op, bits, self.unary(Unary::Low, bits, word)), bits.ilog2() + 1),
        }
    }

    fn binary(&self, op: Binary, bits: u32, left: Term, right: Term) -> Term {
        use Binary::*;
        let mut operands = [left, right].map(|word| self.unary(Unary::Low, bits, word));
        if let [Some(left), Some(right)] = operands.map(|word| self.known(word)) {
            return self.constant(Concrete::PURE.binary(op, bits, left, right));
        }
        if matches!(op, Add | Mul | MulHigh | MulHighSigned | And | Or | Xor | Equal) {
            operands.sort_by_key(|&word| (self.known(word).is_some(), word));
        }
        let width = if matches!(op, Equal | Below | Less) { 1 } else { bits };
        self.fold(op, bits, operands[0], operands[1])
            .unwrap_or_else(|| self.add(Node::Binary(op, bits, operands), width))
    }

    fn divide(&self, bits: u32, high: Term, low: Term, divisor: Term) -> Term {
        let operands = [high, low, divisor].map(|word| self.unary(Unary::Low, bits, word));
        match operands.map(|word| self.known(word)) {
            [Some(high), Some(low), Some(divisor)] => self.constant(Concrete::PURE.divide(bits, high, low, divisor)),
            [Some(0), _, Some(divisor)] if divisor.is_power_of_two() => {
                self.binary(Binary::Shr, bits, low, self.constant(divisor.ilog2().into()))
            }
            _ => self.add(Node::Divide(bits, operands), bits),
        }
    }

    fn choose(&self, condition: Term, then: Term, otherwise: Term) -> Term {
        match (self.known(condition), self.node(then), self.node(otherwise)) {
            (Some(0), ..) => otherwise,
            (known, ..) if known.is_some() || then == otherwise => then,
            // A sketch writes an unknown register with an unknown opcode. This makes that one write of a choice.
            (_, Node::Choose([inner, first, kept]), Node::Choose([same, second, also_kept]))
                if (inner, kept) == (same, also_kept) =>
            {
                self.choose(inner, self.choose(condition, first, second), kept)
            }
            _ => self.add(Node::Choose([condition, then, otherwise]), self.width(then).max(self.width(otherwise))),
        }
    }

    fn memory(&self, address: Term) -> Term {
        let place = self.reads.borrow().iter().position(|&(earlier, _)| earlier == address);
        let own = match (&*self.given.borrow(), self.known(address), place) {
            (.., Some(place)) => self.reads.borrow()[place].1,
            (None, ..) => self.variable(9),
            (Some(memory), Some(address), _) => self.constant(memory.byte(address)),
            (Some(_), None, _) => self.constant(UNMAPPED),
        };
        let mut reads = self.reads.borrow_mut();
        let earlier = reads[..place.unwrap_or(reads.len())].iter().rev();
        let byte = earlier.fold(own, |rest, &(at, byte)| self.choose(self.int(64).equal(at, address), byte, rest));
        if place.is_none() {
            reads.push((address, own));
        }
        byte
    }
}
