//! Which bytes of memory an access may touch.
//!
//! Two things are known of an `i32`: that it is some *root* plus a constant, modulo 2³², and bounds on it. Accesses that did not trap
//! are apart if their bounds are, or if they have one root and their distance keeps them so.

use crate::ir::{Function, Id, IdVec, Inst, Location, Op, Value, Values};
use crate::wasm::{BinaryOp, LoadOp, Type};

const HIGHEST: u64 = u32::MAX as u64;

#[derive(Clone, Copy)]
struct Address {
    root: Option<Value>,
    shift: u32,
    least: u32,
    most: u32,
}

/// What is known of the values in SSA whose instructions it has been shown.
#[derive(Default)]
pub struct Addresses(IdVec<Value, Option<Address>>);

impl Addresses {
    /// Learns from all instructions of a function.
    pub fn new(function: &Function) -> Self {
        let mut addresses = Self::default();
        function.blocks.iter().flat_map(|block| &block.insts).for_each(|inst| addresses.note(inst, &function.values));
        addresses
    }

    /// Learns from an instruction, after those that made its arguments.
    #[inline]
    pub fn note(&mut self, inst: &Inst, values: &Values) {
        use BinaryOp::*;
        let (Op::Binary(_) | Op::Load(LoadOp::I32Load8U | LoadOp::I32Load16U, _), Some(dest)) = (inst.op, inst.dest)
        else {
            return;
        };
        if values[dest].ty != Type::I32 || inst.args.iter().chain([&dest]).any(|&value| values.is_variable(value)) {
            return;
        }
        let (mut root, mut shift) = (Some(dest), 0);
        let bounds = match inst.op {
            Op::Load(op, _) => (0, (1 << (8 * op.width())) - 1),
            Op::Binary(op @ (I32Add | I32And | I32Mul | I32Shl | I32ShrU | I32RemU)) => {
                let (left, right) = (self.of(Some(inst.args[0]), values), self.of(Some(inst.args[1]), values));
                let ([low, high], [least, most]) = (left.bounds(), right.bounds());
                if op == I32Add && right.root.is_none() {
                    (root, shift) = (left.root, left.shift.wrapping_add(right.shift));
                }
                match op {
                    I32Add => (low + least, high + most),
                    I32Mul => (low * least, high * most),
                    I32And => (0, high.min(most)),
                    I32RemU => (0, most),
                    I32Shl if least == most => (low << (most % 32), high << (most % 32)),
                    I32ShrU if least == most => (low >> (most % 32), high >> (most % 32)),
                    _ => return,
                }
            }
            _ => return,
        };
        let (least, most) = if bounds.1 <= HIGHEST { bounds } else { (0, HIGHEST) };
        if self.0.len() <= dest.index() {
            self.0.resize(values.count(), None);
        }
        self.0[dest] = Some(Address { root, shift, least: least as u32, most: most as u32 });
    }

    /// Whether two places in memory share no byte, given that both are in bounds and that a root which they share is the same at both.
    pub fn are_apart(&self, first: Location, second: Location, values: &Values) -> bool {
        let (Some(first), Some(second)) = (self.bytes(first, values), self.bytes(second, values)) else { return false };
        let distance = second.start.wrapping_sub(first.start);
        first.end <= second.least
            || second.end <= first.least
            || first.root == second.root && distance >= first.width && distance.wrapping_neg() >= second.width
    }

    /// Whether a place lies within the first `length` bytes of memory.
    pub fn is_below(&self, location: Location, length: u64, values: &Values) -> bool {
        self.bytes(location, values).is_some_and(|bytes| bytes.end <= length)
    }

    fn of(&self, value: Option<Value>, values: &Values) -> Address {
        match value.map_or(Some(0), |value| values.bits(value)) {
            Some(bits) => Address { root: None, shift: bits as u32, least: bits as u32, most: bits as u32 },
            None => {
                let known = value.and_then(|value| *self.0.get(value.index())?);
                known.unwrap_or(Address { root: value, shift: 0, least: 0, most: u32::MAX })
            }
        }
    }

    fn bytes(&self, location: Location, values: &Values) -> Option<Bytes> {
        let Location::Memory { base, offset, width } = location else { return None };
        let (address, width) = (self.of(base, values), u32::from(width));
        let [least, most] = address.bounds().map(|bound| bound + u64::from(offset));
        Some(Bytes {
            root: address.root,
            start: address.shift.wrapping_add(offset),
            width,
            least,
            end: most + u64::from(width),
        })
    }
}

impl Address {
    fn bounds(self) -> [u64; 2] {
        [self.least.into(), self.most.into()]
    }
}

/// An access: its distance from its root, and the bytes from `least` to `end`, among which it lies.
struct Bytes {
    root: Option<Value>,
    start: u32,
    width: u32,
    least: u64,
    end: u64,
}
