//! Makes a result canonical if it is a NaN.

use super::builder::Builder;
use crate::ir::Op;
use crate::wasm::{NanFilter, Type, VectorInstruction, VectorOp};

impl Builder<'_, '_> {
    pub fn filter_nan(&mut self, filter: NanFilter) {
        let result = self.pop_value();
        self.push_value(result);
        match filter {
            NanFilter::Scalar(ty, equals, nan) => {
                self.push_constant(ty, nan);
                self.stack.extend([result; 2]);
                self.apply(Op::Binary(equals), 2, Some(Type::I32));
                self.apply(Op::Select, 3, Some(ty));
            }
            NanFilter::Lanes(equals, nans) => {
                self.vector(VectorInstruction::Constant([nans; 2]));
                (0..2).for_each(|_| self.push_value(result));
                self.vector_operation(equals, 0);
                self.vector_operation(VectorOp::V128Bitselect, 0);
            }
        }
    }
}
