//! Loops that are left when a byte is found, or when two bytes differ: `strlen`, `memchr`, `memcmp`, `strcpy` and their like.
//!
//! Such an exit cannot be counted by a formula, so a vector loop looks ahead for the first turn that may take it. That only reads, and
//! only within the memory, so it may look past the end of the data. The turns before are then as sure to run as those of a counted loop.

use super::body::{Body, Condition};
use super::builder::Builder;
use super::terms::{Load, Node, Operator, Place, Term, Terms};
use crate::ir::{Function, Op, Position, Value, Wide};
use crate::wasm::BinaryOp::*;
use crate::wasm::{Type, UnaryOp, VectorOp};

const LANES: i64 = 16;

/// With a deadline, a search goes no further than this, which takes about a millisecond.
const LONGEST_UNWATCHED: i64 = 1 << 24;

/// The chance that some lanes have what is looked for, and that the turns that were counted go on past them.
const FOUND: f32 = 0.4;
const GOES_ON: f32 = 0.8;

/// A loop goes on while a byte of each turn equals something, or while it does not.
#[derive(Clone, Copy)]
pub struct Probe {
    byte: Load,
    other: Other,
    equals: bool,
}

#[derive(Clone, Copy)]
enum Other {
    Byte(Load),
    Zero,
    Invariant(Term),
}

impl Probe {
    /// Probes that all pass just if `term` is not zero, or if `holds` is false, just if it is.
    pub fn read(terms: &Terms, term: Term, holds: bool) -> Option<Vec<Self>> {
        let byte = |term: Term| match terms[term].node {
            Node::Load(load @ Load { place: Place { array: None, width: 1, .. }, .. }) => {
                (terms[term].ty == Type::I32 && terms.address(load.place).step == 1).then_some(load)
            }
            _ => None,
        };
        let Node::Apply(Operator::Plain(op), ref args) = terms[term].node else {
            return Some(vec![Self { byte: byte(term)?, other: Other::Zero, equals: !holds }]);
        };
        let is_test = |&arg: &Term| match terms[arg].node {
            Node::Apply(Operator::Plain(Op::Binary(op)), _) => op.is_test(),
            Node::Apply(Operator::Plain(Op::Unary(op)), _) => op.is_test(),
            _ => false,
        };
        match op {
            Op::Unary(UnaryOp::I32Eqz) => Self::read(terms, args[0], !holds),
            // More than tests would let a term that is used twice be read again and again.
            Op::Binary(op @ (I32And | I32Or)) if (op == I32And) == holds && args.iter().all(is_test) => {
                Some([Self::read(terms, args[0], holds)?, Self::read(terms, args[1], holds)?].concat())
            }
            Op::Binary(op @ (I32Eq | I32Ne | I32Sub | I32Xor)) => {
                let (first, other) =
                    [(args[0], args[1]), (args[1], args[0])].into_iter().find_map(|(a, b)| Some((byte(a)?, b)))?;
                let other = match byte(other) {
                    Some(second) if second.signed == first.signed => Other::Byte(second),
                    _ => (!terms[other].varies).then_some(Other::Invariant(other))?,
                };
                Some(vec![Self { byte: first, other, equals: (op == I32Eq) == holds }])
            }
            _ => None,
        }
    }

    pub fn places(self) -> impl Iterator<Item = Place> {
        let other = if let Other::Byte(load) = self.other { Some(load.place) } else { None };
        std::iter::once(self.byte.place).chain(other)
    }
}

impl Body {
    pub fn probes(&self) -> impl Iterator<Item = Probe> {
        let probes = self
            .exits
            .iter()
            .filter_map(|exit| if let Condition::Searched(all) = &exit.stay { Some(all) } else { None });
        probes.flatten().copied()
    }

    pub fn is_searching(&self) -> bool {
        self.probes().next().is_some()
    }
}

/// Skips the turns of a loop that does nothing but search.
pub fn skip(function: &mut Function, body: &Body, terms: &Terms) {
    let mut code = Builder::new(function, terms, body);
    let (turns, mut streams) = code.prepare(false);
    // The loads of the probes were checked, but any other would still have to trap.
    if !body.accesses.iter().all(|it| body.probes().flat_map(Probe::places).any(|place| place == it.place)) {
        code.check_bounds(turns, &mut streams);
    }
    code.check_fuel(turns);
    if body.fuel > 0 {
        let units = code.with_constant(I32Mul, turns, body.fuel as i64);
        code.perform(Op::Charge, None, &[units]);
    }
    let counters = body.phis.iter().map(|phi| terms.linear(body.values[&phi.dest]).expect("it is a counter"));
    let values: Vec<Value> = counters.map(|counter| code.at_turn(&counter, turns)).collect();
    code.resume(&values);
}

impl Builder<'_, '_> {
    /// How many turns pass every probe, with all their bytes in bounds, up to `most` if that is given. It may be too few.
    pub fn search(&mut self, mut most: Option<Value>) -> Value {
        let probes: Vec<Probe> = self.body.probes().collect();
        if self.body.deadline.is_some() {
            let longest = self.constant(Type::I64, LONGEST_UNWATCHED);
            most = Some(most.map_or(longest, |most| self.least(most, longest)));
        }
        // The last turn at which a vector may start.
        let (mut starts, mut last) = (Vec::<(Place, Value)>::new(), most);
        for place in probes.iter().flat_map(|probe| probe.places()) {
            if starts.iter().all(|&(other, _)| other != place) {
                let (start, room) = self.room_from(place);
                starts.push((place, start));
                last = Some(last.map_or(room, |last| self.least(last, room)));
            }
        }
        let sought: Vec<Option<Value>> = probes.iter().map(|&probe| self.sought(probe)).collect();

        let first = self.constant(Type::I64, 0);
        let (turn, header) = (self.enter(&[first])[0], self.block);
        let loaded: Vec<Value> = (starts.iter())
            .map(|&(_, start)| {
                let address = self.binary(I64Add, start, turn);
                self.compute(Op::Wide(Wide::Load(LANES as u8, 0)), Type::V128, &[address])
            })
            .collect();
        let bytes =
            |load: Load| loaded[starts.iter().position(|&(place, _)| place == load.place).expect("it was loaded")];
        let mut stops = self.constant(Type::I32, 0);
        for (probe, sought) in probes.iter().zip(sought) {
            let other = if let Other::Byte(load) = probe.other { Some(bytes(load)) } else { sought };
            let pair = [bytes(probe.byte), other.expect("it is a byte or an invariant")];
            let same = self.compute(Op::Vector(VectorOp::I8x16Eq, 0), Type::V128, &pair);
            let mut lanes = self.compute(Op::Vector(VectorOp::I8x16Bitmask, 0), Type::I32, &[same]);
            if probe.equals {
                lanes = self.with_constant(I32Xor, lanes, (1 << LANES) - 1);
            }
            stops = self.binary(I32Or, stops, lanes);
        }
        let (found, onward, after) = (self.add_block(), self.add_block(), self.add_block());
        self.branch(stops, found, onward, FOUND);

        self.block = onward;
        let next = self.with_constant(I32Add, turn, LANES);
        let goes_on = self.binary(I64LeU, next, last.expect("a probe has a place"));
        self.branch(goes_on, header, after, GOES_ON);
        self.pass(header, &[next]);

        self.block = found;
        let lane = self.unary(UnaryOp::I32Ctz, stops);
        let lane = self.resize(lane, Type::I64);
        let stop = self.binary(I64Add, turn, lane);
        self.function.end_with_jump(found, after, Position::default());

        (self.block, self.setup) = (after, after);
        let turns = self.phi(after, &[next, stop]);
        most.map_or(turns, |most| self.least(turns, most))
    }

    /// Where a place is in the first turn, and for how many more turns a vector from there is in bounds.
    fn room_from(&mut self, place: Place) -> (Value, Value) {
        let start = self.start(&self.terms.address(place));
        let start = self.resize(start, Type::I64);
        // An offset does not wrap, whereas a place is one sum that does.
        let offsets = self.body.accesses.iter().filter(|access| access.place == place).map(|access| access.offset);
        if let Some(offset @ 1..) = offsets.max() {
            let is_above = self.with_constant(I32GeU, start, offset.into());
            self.require(is_above);
        }
        let length = self.memory_length();
        let rest = self.binary(I64Sub, length, start);
        let room = self.with_constant(I32Add, rest, -LANES);
        let fits = self.with_constant(I32GeS, room, 0);
        self.require(fits);
        (start, room)
    }

    /// The vector that a probe compares its bytes with, unless that is loaded too. Only the low byte of an invariant is in it, so a
    /// search for it may stop early, and one for anything else needs the invariant to be a byte.
    fn sought(&mut self, probe: Probe) -> Option<Value> {
        let value = match probe.other {
            Other::Byte(_) => return None,
            Other::Zero => return Some(self.constant_of(Type::V128, 0)),
            Other::Invariant(term) => self.invariant(term),
        };
        if probe.equals {
            let above_least = self.with_constant(I32Add, value, if probe.byte.signed { 0x80 } else { 0 });
            let is_byte = self.with_constant(I32LeU, above_least, 0xff);
            self.require(is_byte);
        }
        Some(match self.function.values.bits(value) {
            Some(bits) => self.constant_of(Type::V128, u128::from_le_bytes([bits as u8; _])),
            None => self.compute(Op::Vector(VectorOp::I8x16Splat, 0), Type::V128, &[value]),
        })
    }
}
