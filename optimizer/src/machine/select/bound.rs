//! What is known of addresses: how large they can be, and which accesses are sure to be within the memory.

use hashbrown::HashSet;

use super::{Select, Selector, as_binary};
use crate::analysis::{Dominators, Scoped};
use crate::ir::{self, Block, Function, Value};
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

/// The block and the index of each access that reaches no farther from its address than one that dominates it. That one has not trapped, and no
/// memory shrinks, so this one cannot.
pub fn accesses_in_bounds(function: &Function) -> HashSet<(Block, usize)> {
    let (dominators, mut reaches) = (Dominators::new(function), Scoped::new(function.values.table(0u64)));
    let mut found = HashSet::new();
    for &block in dominators.preorder() {
        reaches.enter(dominators.depth(block));
        for (index, inst) in function.blocks[block].insts.iter().enumerate() {
            let (offset, bytes) = match inst.op {
                ir::Op::Load(op, offset) => (offset, op.width()),
                ir::Op::Store(op, offset) => (offset, op.width()),
                ir::Op::VectorLoad(offset) | ir::Op::VectorStore(offset) => (offset, 16),
                _ => continue,
            };
            match u64::from(offset) + u64::from(bytes) {
                reach if reach <= reaches[inst.args[0]] => _ = found.insert((block, index)),
                reach => reaches.set(inst.args[0], reach),
            }
        }
    }
    found
}
