//! The checks before a vector loop: how many turns are sure to run, that their accesses are in bounds and do not wrap,
//! that no store meets another access too soon, and that there is fuel for them. Whatever fails one is left to the original loop.

use super::body::{Access, Condition, Exit, Preparation, Way};
use super::builder::Builder;
use super::plan::{Clash, Hazard};
use super::terms::{Linear, Load, Node, Place, Term, Terms, size_of};
use crate::ir::{Op, Value, Wide};
use crate::wasm::BinaryOp::{self, *};
use crate::wasm::{Field, Type};

/// No more turns than this are counted, so that no check overflows.
const MOST_TURNS: i64 = 1 << 40;

/// Accesses that differ by a constant below this share a stream.
const NEAR: i64 = 1 << 24;

/// An array of more bytes than this is left to the original loop. In a smaller one no valid place wraps.
const LARGEST_ARRAY: u32 = 1 << 31;

/// Accesses that move together, and so share a check and a pointer.
pub struct Stream {
    /// The place of the first of them.
    anchor: Place,
    pub stride: i64,
    /// Where that is in the first turn, as an `i64`.
    pub start: Value,
}

impl Stream {
    /// The position among `streams` of the one that has a place, and how far that is from its anchor.
    pub fn find(streams: &[Self], terms: &Terms, place: Place) -> (usize, i64) {
        let mut streams = streams.iter().enumerate();
        let found = streams.find_map(|(index, stream)| Some((index, distance(terms, stream.anchor, place)?)));
        found.expect("each access is in a stream")
    }
}

/// How far a place is from the anchor of a stream, if it is of that stream.
fn distance(terms: &Terms, anchor: Place, place: Place) -> Option<i64> {
    let distance = terms.address(place).plus(-1, &terms.address(anchor)).known();
    distance.filter(|distance| anchor.array == place.array && distance.abs() < NEAR)
}

impl Builder<'_, '_> {
    /// Gives how many turns are sure to go round, as an `i64` that may be too small, and the streams of the places that
    /// do not move. If `with_last`, the turn that leaves at the very end of the body is counted too.
    pub fn prepare(&mut self, with_last: bool) -> (Value, Vec<Stream>) {
        let (body, first) = (self.body, self.constant(Type::I64, 0));
        let (mut fewest, mut streams) = (None, Vec::new());
        for (index, preparation) in body.preparations.iter().enumerate() {
            let exit = match preparation {
                Preparation::Exit(exit)
                    if matches!(body.exits[*exit].stay, Condition::Searched(_) | Condition::Strided(..)) =>
                {
                    continue;
                }
                Preparation::Exit(exit) => &body.exits[*exit],
                Preparation::Load { term, op, args } => {
                    streams.extend(self.load_invariant(*term, *op, args));
                    continue;
                }
            };
            // The count for `!=` is right even if that fails at once, but a load may rely on it.
            let is_load = |later: &Preparation| matches!(later, Preparation::Load { .. });
            if !matches!(exit.stay, Condition::Counted(I32Ne | I64Ne, ..))
                || body.preparations[index..].iter().any(is_load)
            {
                let stays = self.stays(&exit.stay, first);
                self.require(stays);
            }
            if let Condition::Counted(test, ref counter, bound) = exit.stay {
                let count = self.count(test, counter, bound);
                let count = self.resize(count, Type::I64);
                let count = self.with_constant(I32Add, count, (with_last && matches!(exit.way, Way::Edge(_))).into());
                fewest = Some(fewest.map_or(count, |fewest| self.least(fewest, count)));
            }
        }
        if body.is_searching() {
            return (self.search(fewest), streams);
        }
        let is_narrow =
            |exit: &Exit| matches!(&exit.stay, Condition::Counted(_, counter, _) if counter.ty == Type::I32);
        let (fewest, most) = (fewest.expect("an exit is counted"), self.constant(Type::I64, MOST_TURNS));
        (if body.exits.iter().any(is_narrow) { fewest } else { self.least(fewest, most) }, streams)
    }

    fn load_invariant(&mut self, term: Term, op: Op, args: &[Term]) -> Option<Stream> {
        let mut stream = None;
        if let Node::Load(Load { place, .. }) = self.terms[term].node {
            let offset = if let Op::Load(_, offset) | Op::VectorLoad(offset) = op { offset } else { 0 };
            let once = self.constant(Type::I64, 1);
            stream = Some(self.check_stream(&[Access { place, offset, stored: None }], once));
        }
        if !self.is_defined(term) {
            let args: Vec<Value> = args.iter().map(|&arg| self.invariant(arg)).collect();
            let value = self.compute(op, self.terms[term].ty, &args);
            self.define(term, value);
        }
        stream
    }

    pub fn least(&mut self, left: Value, right: Value) -> Value {
        let is_less = self.binary(I64LtU, left, right);
        match self.function.values.bits(is_less) {
            Some(bits) => [right, left][bits as usize],
            None => self.compute(Op::Select, Type::I64, &[left, right, is_less]),
        }
    }

    /// How many turns pass a test, if the first does, before the counter reaches its bound or wraps.
    fn count(&mut self, test: BinaryOp, counter: &Linear, bound: Term) -> Value {
        let (first, mut end) = (self.start(counter), self.invariant(bound));
        let (rises, is_ordered) = (counter.step > 0, !matches!(test, I32Ne | I64Ne));
        let is_less = matches!(test, I32LtS | I32LtU | I32LeS | I32LeU | I64LtS | I64LtU | I64LeS | I64LeU);
        let is_signed = matches!(test, I32LtS | I32LeS | I32GtS | I32GeS | I64LtS | I64LeS | I64GtS | I64GeS);
        let mut is_strict = matches!(test, I32LtS | I32LtU | I32GtS | I32GtU | I64LtS | I64LtU | I64GtS | I64GtU);
        if is_ordered && is_less != rises {
            // It moves away from its bound, and passes until it wraps.
            let lowest = if is_signed { -1 << (8 * size_of(counter.ty) - 1) } else { 0 };
            (end, is_strict) = (self.constant(counter.ty, if rises { !lowest } else { lowest }), false);
        }
        let distance = if rises { self.integer(I32Sub, end, first) } else { self.integer(I32Sub, first, end) };
        let stride = counter.step.wrapping_abs();
        if is_strict && stride == 1 {
            return distance;
        }
        let distance = self.with_constant(I32Sub, distance, is_strict.into());
        let steps = self.with_constant(I32DivU, distance, stride);
        self.with_constant(I32Add, steps, is_ordered.into())
    }

    /// Whether a condition holds in a turn.
    pub fn stays(&mut self, condition: &Condition, turn: Value) -> Value {
        match *condition {
            Condition::Fixed(term, holds) => {
                let value = self.invariant(term);
                self.with_constant(if holds { I32Ne } else { I32Eq }, value, 0)
            }
            Condition::Counted(test, ref counter, bound) => {
                let (counter, bound) = (self.at_turn(counter, turn), self.invariant(bound));
                self.binary(test, counter, bound)
            }
            Condition::Searched(_) | Condition::Strided(..) => unreachable!("these are checked in their own ways"),
        }
    }

    /// Checks that there is fuel for this many turns, so that none of them traps for lack of it.
    pub fn check_fuel(&mut self, turns: Value) {
        if self.body.fuel > 0 {
            let needed = self.with_constant(I32Mul, turns, self.body.fuel as i64);
            let left = self.compute(Op::Wide(Wide::Fuel), Type::I64, &[]);
            let is_enough = self.binary(I64GeS, left, needed);
            self.require(is_enough);
        }
    }

    /// The greatest multiple of `unit` that is at most `turns`, which must not be 0.
    pub fn require_rounds(&mut self, turns: Value, unit: u32) -> Value {
        let is_enough = self.with_constant(I32GeU, turns, unit.into());
        self.require(is_enough);
        self.round_down(turns, unit)
    }

    pub fn round_down(&mut self, turns: Value, unit: u32) -> Value {
        if unit.is_power_of_two() {
            return self.with_constant(I32And, turns, -i64::from(unit));
        }
        let rest = self.with_constant(I32RemU, turns, unit.into());
        self.binary(I64Sub, turns, rest)
    }

    /// Checks the bounds of the accesses that move, for this many turns, and adds their streams.
    pub fn check_bounds(&mut self, turns: Value, streams: &mut Vec<Stream>) {
        let terms = self.terms;
        let mut left: Vec<Access> =
            self.body.accesses.iter().copied().filter(|it| terms[it.place.address].varies).collect();
        while let Some(&Access { place: anchor, .. }) = left.first() {
            let together: Vec<Access> = left.extract_if(.., |it| distance(terms, anchor, it.place).is_some()).collect();
            streams.push(self.check_stream(&together, turns));
        }
    }

    fn check_stream(&mut self, accesses: &[Access], turns: Value) -> Stream {
        let (anchor, address) = (accesses[0].place, self.terms.address(accesses[0].place));
        let start = self.start(&address);
        let stream = Stream { anchor, stride: address.step, start: self.resize(start, Type::I64) };
        match anchor.array {
            // Its accesses have checks of their own, which are among the exits.
            Some((array, _)) => {
                let array = self.invariant(array);
                let length = self.compute(Op::Read(Field::LENGTH), Type::I32, &[array]);
                let is_small = self.with_constant(I32LeU, length, (LARGEST_ARRAY / anchor.width).into());
                self.require(is_small);
            }
            None => self.check_memory(&stream, accesses, turns),
        }
        stream
    }

    /// An access adds its offset to an address that wraps, whereas a [`Place`] has one sum. The two agree just when that
    /// sum is no less than the offset.
    fn check_memory(&mut self, &Stream { anchor, stride, start }: &Stream, accesses: &[Access], turns: Value) {
        let (mut floor, mut ceiling) = (0, 0);
        for access in accesses {
            let distance = distance(self.terms, anchor, access.place).expect("they are together");
            floor = floor.max(i64::from(access.offset) - distance);
            ceiling = ceiling.max(distance + i64::from(access.place.width));
        }
        let moved = self.with_constant(I32Mul, turns, stride);
        let past = self.binary(I64Add, start, moved);
        let (lowest, highest) = if stride < 0 { (past, start) } else { (start, past) };
        if floor > 0 || stride < 0 {
            let is_above = self.with_constant(I32GeS, lowest, floor + stride.min(0));
            self.require(is_above);
        }
        let (end, length) = (self.with_constant(I32Add, highest, ceiling - stride.max(0)), self.memory_length());
        let is_within = self.binary(I64LeU, end, length);
        self.require(is_within);
    }

    pub fn check_hazard(&mut self, hazard: &Hazard, turns: Value, streams: &[Stream]) {
        let mut is_safe = match hazard.clash {
            Clash::Near(distance, least) => {
                let distance = self.invariant(distance);
                self.with_constant(I32GeU, distance, least.into())
            }
            Clash::Overlap(first, second) => {
                let [first, second] = [first, second].map(|place| self.extent(place, turns, streams));
                let (is_below, is_above) =
                    (self.binary(I64LeS, first.1, second.0), self.binary(I64LeS, second.1, first.0));
                self.binary(I32Or, is_below, is_above)
            }
        };
        if let Some(arrays) = hazard.arrays {
            let [first, second] = arrays.map(|array| self.invariant(array));
            let differ = self.binary(RefNe, first, second);
            is_safe = self.binary(I32Or, is_safe, differ);
        }
        self.require(is_safe);
    }

    /// The start and the end of all the elements from `place` on, in this many turns.
    fn extent(&mut self, place: Place, turns: Value, streams: &[Stream]) -> (Value, Value) {
        let (address, width) = (self.terms.address(place), i64::from(place.width));
        let (stream, distance) = Stream::find(streams, self.terms, place);
        let edge =
            self.with_constant(I32Add, streams[stream].start, distance + if address.step > 0 { 0 } else { width });
        let moved = match address.step {
            0 => self.constant(Type::I64, -width),
            step => self.with_constant(I32Mul, turns, step),
        };
        let other = self.binary(I64Add, edge, moved);
        if address.step > 0 { (edge, other) } else { (other, edge) }
    }
}
