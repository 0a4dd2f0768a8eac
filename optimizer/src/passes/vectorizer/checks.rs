//! The checks before a vector loop: how many turns are sure to run, that their accesses are in bounds and do not wrap,
//! and that no store meets another access too soon. Whatever fails one is left to the original loop.

use super::body::{Access, Condition};
use super::builder::Builder;
use super::plan::Hazard;
use super::terms::{Linear, Node, Place, Term};
use crate::ir::{Op, Value, Wide};
use crate::wasm::BinaryOp::{self, *};
use crate::wasm::Type;

/// No more turns than this are counted, so that no check overflows.
const MOST_TURNS: i64 = 1 << 40;

/// Accesses that differ by a constant below this share a stream.
const NEAR: i64 = 1 << 24;

/// Accesses that move together, and so share a check and a pointer.
pub struct Stream {
    /// The address of the first of them.
    pub anchor: Linear,
    /// Where that is in the first turn, as an `i64`.
    pub start: Value,
}

impl Stream {
    /// How far an address is from the anchor, if it is of this stream.
    pub fn distance(anchor: &Linear, address: Linear) -> Option<i64> {
        address.plus(-1, anchor).known().filter(|distance| distance.abs() < NEAR)
    }

    /// The position among `streams` of the one that has an address, and how far that is from its anchor.
    pub fn find(streams: &[Self], address: &Linear) -> (usize, i64) {
        let distance = |stream: &Self| Self::distance(&stream.anchor, address.clone());
        let found = streams.iter().enumerate().find_map(|(index, stream)| Some((index, distance(stream)?)));
        found.expect("each access is in a stream")
    }
}

impl Builder<'_, '_> {
    /// Makes the loads whose places do not move, each after a check of its bounds, and gives those places' streams.
    pub fn load_invariants(&mut self) -> Vec<Stream> {
        let (terms, body, mut streams) = (self.terms, self.body, Vec::new());
        for &block in &body.blocks {
            for index in 0..self.function.blocks[block].insts.len() {
                let inst = &self.function.blocks[block].insts[index];
                let Some(&term) = inst.dest.map(|dest| &body.values[&dest]) else { continue };
                let (op, offset) = match inst.op {
                    Op::Load(op, offset) => (Op::Load(op, 0), offset),
                    Op::VectorLoad(offset) => (Op::VectorLoad(0), offset),
                    _ => continue,
                };
                if let Node::Load(load) = terms[term].node
                    && !terms[term].varies
                {
                    let once = self.constant(Type::I64, 1);
                    streams.push(self.check_stream(&[Access { place: load.place, offset, stored: None }], once));
                    let address = self.invariant(load.place.address);
                    let value = self.compute(op, terms[term].ty, &[address]);
                    self.define(term, value);
                }
            }
        }
        streams
    }

    /// How many turns are sure to go round, as an `i64`. It may be too few.
    pub fn count_turns(&mut self) -> Value {
        let (body, mut fewest) = (self.body, None);
        let mut is_wide = true;
        for exit in &body.exits {
            match exit.stay {
                Condition::Fixed(..) => {
                    let first = self.constant(Type::I64, 0);
                    let stays = self.stays(&exit.stay, first);
                    self.require(stays);
                }
                Condition::Counted(test, ref counter, bound) => {
                    let count = self.count(test, counter, bound);
                    let count = self.resize(count, Type::I64);
                    is_wide &= counter.ty == Type::I64;
                    fewest = Some(fewest.map_or(count, |fewest| self.least(fewest, count)));
                }
            }
        }
        let (fewest, most) = (fewest.expect("an exit is counted"), self.constant(Type::I64, MOST_TURNS));
        if is_wide { self.least(fewest, most) } else { fewest }
    }

    fn least(&mut self, left: Value, right: Value) -> Value {
        let is_less = self.binary(I64LtU, left, right);
        match self.function.values.bits(is_less) {
            Some(bits) => [right, left][bits as usize],
            None => self.compute(Op::Select, Type::I64, &[left, right, is_less]),
        }
    }

    /// How many turns pass a test before the counter reaches its bound or wraps.
    fn count(&mut self, test: BinaryOp, counter: &Linear, bound: Term) -> Value {
        let (first, mut end) = (self.start(counter), self.invariant(bound));
        let name = &test.name()["I32".len()..];
        let (rises, mut is_strict) = (counter.step > 0, matches!(&name[..2], "Lt" | "Gt"));
        if name != "Ne" {
            let passes = self.binary(test, first, end);
            self.require(passes);
            if name.starts_with('L') != rises {
                // It moves away from its bound, and passes until it wraps.
                let lowest = if name.ends_with('S') { -1 << (8 * super::terms::size_of(counter.ty) - 1) } else { 0 };
                (end, is_strict) = (self.constant(counter.ty, if rises { !lowest } else { lowest }), false);
            }
        }
        let distance = if rises { self.integer(I32Sub, end, first) } else { self.integer(I32Sub, first, end) };
        let stride = counter.step.wrapping_abs();
        if is_strict && stride == 1 {
            return distance;
        }
        let distance = self.with_constant(I32Sub, distance, is_strict.into());
        let steps = self.with_constant(I32DivU, distance, stride);
        self.with_constant(I32Add, steps, (name != "Ne").into())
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
        while let Some(first) = left.first() {
            let anchor = terms.address(first.place);
            let is_near = |access: &mut Access| Stream::distance(&anchor, terms.address(access.place)).is_some();
            let together: Vec<Access> = left.extract_if(.., is_near).collect();
            streams.push(self.check_stream(&together, turns));
        }
    }

    /// An access adds its offset to an address that wraps, whereas a [`Place`] has one sum. The two agree just when that
    /// sum is no less than the offset.
    fn check_stream(&mut self, accesses: &[Access], turns: Value) -> Stream {
        let anchor = self.terms.address(accesses[0].place);
        let (mut floor, mut ceiling) = (0, 0);
        for access in accesses {
            let distance = Stream::distance(&anchor, self.terms.address(access.place)).expect("they are together");
            floor = floor.max(i64::from(access.offset) - distance);
            ceiling = ceiling.max(distance + i64::from(access.place.width));
        }
        let start = self.start(&anchor);
        let start = self.resize(start, Type::I64);
        let moved = self.with_constant(I32Mul, turns, anchor.step);
        let past = self.binary(I64Add, start, moved);
        let (lowest, highest) = if anchor.step < 0 { (past, start) } else { (start, past) };
        if floor > 0 || anchor.step < 0 {
            let is_above = self.with_constant(I32GeS, lowest, floor + anchor.step.min(0));
            self.require(is_above);
        }
        let end = self.with_constant(I32Add, highest, ceiling - anchor.step.max(0));
        let length = self.compute(Op::Wide(Wide::MemoryLength), Type::I64, &[]);
        let is_within = self.binary(I64LeU, end, length);
        self.require(is_within);
        Stream { anchor, start }
    }

    pub fn check_hazard(&mut self, hazard: &Hazard, turns: Value, streams: &[Stream]) {
        let is_safe = match *hazard {
            Hazard::Near(distance, least) => {
                let distance = self.invariant(distance);
                self.with_constant(I32GeU, distance, least.into())
            }
            Hazard::Overlap(first, second) => {
                let [first, second] = [first, second].map(|place| self.extent(place, turns, streams));
                let (is_below, is_above) =
                    (self.binary(I64LeS, first.1, second.0), self.binary(I64LeS, second.1, first.0));
                self.binary(I32Or, is_below, is_above)
            }
        };
        self.require(is_safe);
    }

    /// The start and the end of all the elements from `place` on, in this many turns.
    fn extent(&mut self, place: Place, turns: Value, streams: &[Stream]) -> (Value, Value) {
        let (address, width) = (self.terms.address(place), i64::from(place.width));
        let (stream, distance) = Stream::find(streams, &address);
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
