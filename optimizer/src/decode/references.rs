//! Tests of references, and `i31`s.
//!
//! A cast does not branch and takes constant time: the descriptor of each type lists its supertypes by depth, so one
//! comparison tells whether the wanted type is among them.

use super::builder::Builder;
use crate::ir::{Op, Value};
use crate::wasm::BinaryOp::{self, *};
use crate::wasm::{Cast, CastKind, Field, LISTED_ANCESTORS, ReferenceInstruction, Storage, TrapCode, Type, UnaryOp};

impl Builder<'_, '_> {
    pub fn reference(&mut self, instruction: ReferenceInstruction) {
        use ReferenceInstruction::*;
        match instruction {
            StructNew(ty) => self.struct_new(ty, false),
            StructNewDefault(ty) => self.struct_new(ty, true),
            StructGet(ty, field) => self.struct_get(ty, field, false),
            StructGetS(ty, field) => self.struct_get(ty, field, true),
            StructSet(ty, field) => self.struct_set(ty, field),
            ArrayNew(ty) => self.array_new(ty, false),
            ArrayNewDefault(ty) => self.array_new(ty, true),
            ArrayNewFixed(ty, length) => self.array_new_fixed(ty, length),
            ArrayGet(ty) => self.array_get(ty, false),
            ArrayGetS(ty) => self.array_get(ty, true),
            ArraySet(ty) => self.array_set(ty),
            ArrayLen => self.array_len(),
            ArrayFill(ty) => self.array_fill(ty),
            RefI31 => {
                let number = self.pop();
                let doubled = self.with_number(I32Shl, number, 1);
                let tagged = self.with_number(I32Or, doubled, 1);
                let reference = self.unary(UnaryOp::RefFromBits, tagged);
                self.stack.push(reference);
            }
            I31GetS => self.i31_get(I32ShrS),
            I31GetU => self.i31_get(I32ShrU),
            RefAsNonNull => {
                let reference = self.pop_non_null();
                self.stack.push(reference);
            }
            RefTest(cast) => {
                let reference = self.pop();
                let passes = self.test(reference, cast, true);
                self.stack.push(passes);
            }
            RefCast(cast) => {
                let fails = self.test(self.top(), cast, false);
                self.emit(Op::TrapIf(TrapCode::CastFailure), None, &[fails]);
            }
            BrOnNull(depth) => {
                let reference = self.pop();
                let is_null = self.with_null(RefEq, reference);
                self.branch_on(is_null, depth);
                self.stack.push(reference);
            }
            BrOnNonNull(depth) => {
                let is_some = self.with_null(RefNe, self.top());
                self.branch_on(is_some, depth);
                self.pop();
            }
            BrOnCast(depth, cast) | BrOnCastFail(depth, cast) => {
                let condition = self.test(self.top(), cast, matches!(instruction, BrOnCast(..)));
                self.branch_on(condition, depth);
            }
        }
    }

    /// Pops a reference, and traps if it is null.
    pub fn pop_non_null(&mut self) -> Value {
        let reference = self.pop();
        let is_null = self.with_null(RefEq, reference);
        self.emit(Op::TrapIf(TrapCode::NullReference), None, &[is_null]);
        reference
    }

    /// Compares a reference with null. Every such test has this one form, so that each tells of the others.
    pub fn with_null(&mut self, test: BinaryOp, reference: Value) -> Value {
        let null = self.constant(Type::Ref, 0);
        self.binary(test, reference, null)
    }

    fn branch_on(&mut self, condition: Value, depth: u32) {
        self.stack.push(condition);
        self.branch_if(depth);
    }

    fn i31_get(&mut self, shift: BinaryOp) {
        let reference = self.pop_non_null();
        let bits = self.unary(UnaryOp::RefBits, reference);
        let number = self.with_number(shift, bits, 1);
        self.stack.push(number);
    }

    /// 1 if a reference `passes` a cast, or fails it if that is false; otherwise 0.
    fn test(&mut self, reference: Value, cast: Cast, passes: bool) -> Value {
        let wanted = |test: BinaryOp| if passes { test } else { test.negated().expect("each of these has a negation") };
        let outcome = match cast.kind {
            CastKind::All => self.with_null(wanted(RefNe), reference),
            CastKind::None => self.constant(Type::I32, (!passes).into()),
            CastKind::Defined => {
                let (shape, own) = (self.module.shape(cast.ty), self.header(reference));
                let found = if shape.is_final { own } else { self.ancestor(own, shape.depth) };
                let descriptor = self.compute(Op::Descriptor(cast.ty), Type::I64, &[]);
                self.binary(wanted(I64Eq), found, descriptor)
            }
            _ => {
                let evidence = self.evidence(reference, cast);
                self.with_number(wanted(I32Ne), evidence, 0)
            }
        };
        if !cast.is_nullable {
            return outcome;
        }
        let for_null = self.with_null(wanted(RefEq), reference);
        self.binary(if passes { I32Or } else { I32And }, outcome, for_null)
    }

    /// The descriptor of a type's ancestor at this depth. If it has none, this is 0 or a type of another depth.
    fn ancestor(&mut self, descriptor: Value, depth: u32) -> Value {
        let Some(beyond) = depth.checked_sub(LISTED_ANCESTORS) else {
            return self.compute(Op::Read(Field::ancestor(depth)), Type::I64, &[descriptor]);
        };
        // A type that has no second list is answered from the start of its first.
        let list = self.compute(Op::Read(Field::DEEP_ANCESTORS), Type::I64, &[descriptor]);
        let [zero, in_first, in_second] =
            [0, Field::ancestor(0).offset, beyond * Storage::I64.width()].map(|it| self.constant(Type::I64, it.into()));
        let places = [self.binary(I64Add, list, in_second), self.binary(I64Add, descriptor, in_first)];
        let has_list = self.binary(I64Ne, list, zero);
        let place = self.compute(Op::Select, Type::I64, &[places[0], places[1], has_list]);
        self.compute(Op::Read(Field::fixed(Storage::I64, 0)), Type::I64, &[place])
    }

    /// A number that is zero if the reference is null or fails the cast.
    fn evidence(&mut self, reference: Value, cast: Cast) -> Value {
        let kind = |this: &mut Self, kinds: u32| {
            let descriptor = this.header(reference);
            let kind = this.compute(Op::Read(Field::KIND), Type::I32, &[descriptor]);
            this.with_number(I32And, kind, kinds)
        };
        let tag = |this: &mut Self| {
            let bits = this.unary(UnaryOp::RefBits, reference);
            this.with_number(I32And, bits, 1)
        };
        match cast.kind {
            CastKind::I31 => tag(self),
            CastKind::Struct => kind(self, Field::IS_STRUCT),
            CastKind::Array => kind(self, Field::IS_ARRAY),
            CastKind::Eq => {
                let (tag, kind) = (tag(self), kind(self, Field::IS_STRUCT | Field::IS_ARRAY));
                self.binary(I32Or, tag, kind)
            }
            CastKind::All | CastKind::None | CastKind::Defined => unreachable!("{cast:?} is one comparison"),
        }
    }

    fn header(&mut self, reference: Value) -> Value {
        self.compute(Op::Header, Type::I64, &[reference])
    }

    fn with_number(&mut self, op: BinaryOp, value: Value, number: u32) -> Value {
        let number = self.constant(Type::I32, number.into());
        self.binary(op, value, number)
    }
}
