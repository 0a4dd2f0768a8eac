//! Vectors on the operand stack.
//!
//! A vector takes two entries, as it takes two words in tier 0. Both are the vector itself until something needs words: a
//! call, a branch, a global, or the settling of the stack. Then it is *split* into its halves, and an operation that
//! finds halves joins them again. Code that keeps its vectors in locals, as compilers do, never splits one.

use super::builder::Builder;
use crate::ir::{Op, Value};
use crate::wasm::{Type, VectorInstruction, VectorOp};

impl Builder<'_, '_> {
    pub fn vector(&mut self, instruction: VectorInstruction) {
        match instruction {
            VectorInstruction::Operation(op, lane) => self.vector_operation(op, lane),
            VectorInstruction::Constant(halves) => self.vector_constant(halves),
            VectorInstruction::Shuffle(indices) => {
                self.vector_constant(indices);
                self.vector_operation(VectorOp::I8x16Shuffle, 0);
            }
            VectorInstruction::Load(access) => self.load_vector(access),
            VectorInstruction::Store(access) => self.store_vector(access),
            VectorInstruction::LoadPart(load, access, ops) => {
                self.load(load, access);
                ops.iter().for_each(|&op| self.vector_operation(op, 0));
            }
            VectorInstruction::LoadLane(load, access, replace, lane) => {
                let vector = self.pop_value();
                self.load(load, access);
                let scalar = self.pop();
                self.stack.extend([vector, vector, scalar]);
                self.vector_operation(replace, lane);
            }
            VectorInstruction::StoreLane(store, access, extract, lane) => {
                self.vector_operation(extract, lane);
                self.store(store, access);
            }
        }
    }

    pub fn vector_operation(&mut self, op: VectorOp, lane: u8) {
        let mut args: Vec<Value> = op.params().iter().map(|_| self.pop_value()).collect();
        args.reverse();
        let result = self.compute_vector(op, lane, &args);
        self.push_value(result);
    }

    /// Pushes the halves of a vector as one vector, so that a constant is not carried in two parts.
    fn vector_constant(&mut self, halves: [u64; 2]) {
        let halves = halves.map(|bits| self.function.values.constant(Type::Half, bits));
        let vector = self.compute_vector(VectorOp::V128Join, 0, &halves);
        self.push_value(vector);
    }

    /// Whether the entry `below` the top is part of a vector.
    pub fn is_vector(&self, below: usize) -> bool {
        matches!(self.function.values[self.stack[self.stack.len() - 1 - below]].ty, Type::V128 | Type::Half)
    }

    /// Pushes a value of any type.
    pub fn push_value(&mut self, value: Value) {
        self.stack.push(value);
        if self.is_vector(0) {
            self.stack.push(value);
        }
    }

    /// Pops a value of any type.
    pub fn pop_value(&mut self) -> Value {
        if !self.is_vector(0) {
            return self.pop();
        }
        match (self.pop(), self.pop()) {
            (high, low) if self.function.values[high].ty == Type::Half => {
                self.compute_vector(VectorOp::V128Join, 0, &[low, high])
            }
            (vector, _) => vector,
        }
    }

    /// Splits the vectors among the top `count` entries.
    pub fn split_vectors(&mut self, count: usize) {
        for depth in self.stack.len() - count..self.stack.len() {
            let vector = self.stack[depth];
            if self.function.values[vector].ty == Type::V128 {
                self.stack[depth] = self.compute_vector(VectorOp::V128Low, 0, &[vector]);
                self.stack[depth + 1] = self.compute_vector(VectorOp::V128High, 0, &[vector]);
            }
        }
    }

    fn compute_vector(&mut self, op: VectorOp, lane: u8, args: &[Value]) -> Value {
        self.compute(Op::Vector(op, lane), op.result(), args)
    }
}
