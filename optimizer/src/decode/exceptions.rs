//! `try_table`, `throw` and `throw_ref`.
//!
//! A call inside a `try` ends its block, with an edge to the landing block of that `try`. The landing block tests the
//! clauses in turn, and throws the exception again if none takes it, so an unwinder knows nothing of tags.

use wasmparser::{Catch, TryTable};

use super::builder::Builder;
use super::control::Kind;
use crate::ir::{Block, Callee, Op, Value};
use crate::wasm::BuiltinKind::{self, *};
use crate::wasm::{TrapCode, Type, UnaryOp};

/// The chance that a call throws.
const THROWS: f32 = 1e-4;

impl Builder<'_, '_> {
    pub fn open_try(&mut self, table: TryTable) {
        self.settle();
        self.open(Kind::Try { catches: table.catches, landing: None }, table.ty, None);
    }

    /// The block where an exception thrown here lands, if this function has one for it.
    pub fn landing(&mut self) -> Option<Block> {
        let index = self.constructs.last()?.enclosing_try?;
        let Kind::Try { landing, .. } = &mut self.constructs[index].kind else { unreachable!("it is a `try_table`") };
        Some(*landing.get_or_insert_with(|| self.function.add_block(0)))
    }

    pub fn invoke(&mut self, callee: Callee, operands: usize, landing: Block) {
        let next = self.function.add_block(self.offset);
        let throws = if callee == Callee::Throw { 1.0 - THROWS } else { THROWS };
        self.apply(Op::Invoke(callee), operands, None);
        self.function.add_edge(self.current(), next, 1.0 - throws);
        self.function.add_edge(self.current(), landing, throws);
        self.block = Some(next);
    }

    pub fn throw_new(&mut self, tag: u32) {
        self.split_vectors(self.module.payload(tag).len());
        self.builtin(ExceptionNew, tag);
        let exception = self.pop();
        for (index, &ty) in self.module.payload(tag).iter().enumerate().rev() {
            self.convert(match ty {
                Type::I32 => &[UnaryOp::I64ExtendI32U],
                Type::F32 => &[UnaryOp::I32ReinterpretF32, UnaryOp::I64ExtendI32U],
                Type::F64 => &[UnaryOp::I64ReinterpretF64],
                _ => &[],
            });
            let bits = self.pop();
            self.stack.extend([exception, bits]);
            self.builtin(accessors(ty).0, index as u32);
        }
        self.stack.push(exception);
        self.throw();
    }

    /// Throws the top of the stack.
    pub fn throw(&mut self) {
        self.call(Callee::Throw, 1, &[], false);
        self.leave(Op::Trap(TrapCode::Unreachable), 0);
    }

    /// Fills the landing block of the `try` that has just been closed.
    pub fn land(&mut self, landing: Block, catches: &[Catch]) {
        let after = self.block;
        self.function.blocks[landing].is_landing = true;
        self.start(landing);
        self.builtin(ExceptionCaught, 0);
        let exception = self.pop();
        for catch in catches {
            let (tag, depth, keeps) = match *catch {
                Catch::One { tag, label } => (Some(tag), label, false),
                Catch::OneRef { tag, label } => (Some(tag), label, true),
                Catch::All { label } => (None, label, false),
                Catch::AllRef { label } => (None, label, true),
            };
            let Some(tag) = tag else {
                self.catch(exception, &[], depth, keeps);
                break;
            };
            let (taken, next) = (self.function.add_block(self.offset), self.function.add_block(self.offset));
            self.stack.push(exception);
            self.builtin(ExceptionIs, tag);
            self.fork(taken, next, 0.5);
            self.block = Some(taken);
            self.catch(exception, self.module.payload(tag), depth, keeps);
            self.block = Some(next);
        }
        if self.block.is_some() {
            self.stack.push(exception);
            self.throw();
        }
        self.block = after;
    }

    fn catch(&mut self, exception: Value, payload: &[Type], depth: u32, keeps: bool) {
        let height = self.stack.len();
        for (index, &ty) in payload.iter().enumerate() {
            self.stack.push(exception);
            self.builtin(accessors(ty).1, index as u32);
            self.convert(match ty {
                Type::I32 => &[UnaryOp::I32WrapI64],
                Type::F32 => &[UnaryOp::I32WrapI64, UnaryOp::F32ReinterpretI32],
                Type::F64 => &[UnaryOp::F64ReinterpretI64],
                _ => &[],
            });
        }
        self.stack.push(exception);
        self.builtin(if keeps { ExceptionKeep } else { ExceptionRelease }, 0);
        if keeps {
            self.stack.push(exception);
        }
        self.carry_to(self.constructs.len() - 1 - depth as usize);
        self.truncate(height);
    }

    fn builtin(&mut self, kind: BuiltinKind, immediate: u32) {
        self.apply(Op::Builtin(kind.with(immediate, 0)), kind.params().len(), kind.result());
    }

    fn convert(&mut self, steps: &[UnaryOp]) {
        for &op in steps {
            self.apply(Op::Unary(op), 1, Some(op.result()));
        }
    }
}

/// The builtins that set and get a value of a payload. A number goes through them as an `i64`.
fn accessors(ty: Type) -> (BuiltinKind, BuiltinKind) {
    match ty {
        Type::Ref => (ExceptionSetRef, ExceptionGetRef),
        Type::Half => (ExceptionSetHalf, ExceptionGetHalf),
        _ => (ExceptionSet, ExceptionGet),
    }
}
