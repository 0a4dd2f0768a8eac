//! How large an address can be. Its arithmetic wraps, and an access's does not, so that moves into the access only if it is small.

use super::{Select, Selector, as_binary};
use crate::ir::{self, Value};
use crate::wasm::BinaryOp::*;
use crate::wasm::{LoadOp, UnaryOp};

impl<Op: Select> Selector<'_, Op> {
    /// A bound on an `i32`, read as unsigned.
    pub fn largest(&self, value: Value, depth: u32) -> u64 {
        const ANY: u64 = u32::MAX as u64;
        let Some(inst) = self.definition(value).filter(|_| depth < 4) else {
            return self.values.bits(value).unwrap_or(ANY);
        };
        let largest = |value| self.largest(value, depth + 1);
        let count = |value| self.values.bits(value).map(|count| count % 32);
        let bound = match (inst.op, as_binary(inst)) {
            (ir::Op::Load(op @ (LoadOp::I32Load8U | LoadOp::I32Load16U), _), _) => (1 << (8 * op.width())) - 1,
            (ir::Op::Unary(UnaryOp::I32Clz | UnaryOp::I32Ctz | UnaryOp::I32Popcnt), _) => 32,
            (_, Some((op, ..))) if op.is_test() => 1,
            (_, Some((I32And, left, right))) => largest(left).min(largest(right)),
            (_, Some((I32Add | I32Or | I32Xor, left, right))) => largest(left) + largest(right),
            (_, Some((I32Mul, left, right))) => largest(left) * largest(right),
            (_, Some((I32ShrU, left, right))) => largest(left) >> count(right).unwrap_or(0),
            (_, Some((I32Shl, left, right))) => largest(left) << count(right).unwrap_or(31),
            (_, Some((I32RemU, _, right))) => largest(right),
            _ => ANY,
        };
        bound.min(ANY)
    }
}
