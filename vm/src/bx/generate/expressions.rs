//! Code for expressions.

use wasm_encoder::{BlockType, ValType};

use super::body::{Body, Scratch};
use super::faults::{self, LIMIT, VALUE};
use super::helpers::Helper;
use super::layout::Form;
use crate::bx::fault::Cause;
use crate::bx::program::{Expression, ExpressionKind, Operation};
use crate::bx::source::Span;
use crate::bx::syntax::tree::{BinaryOp, UnaryOp};
use crate::bx::types::{MOST_VALUES, Type};

impl<'s> Body<'_, '_, 's> {
    /// Leaves an expression's value on the stack. That of an array or a struct is the object itself, not a copy, and an
    /// array comes with the position of its first leaf there.
    pub fn value(&mut self, expression: &Expression<'s>) {
        let &Expression { ref kind, ty, span } = expression;
        match kind {
            ExpressionKind::Constant(value) => self.constant(ty, *value),
            ExpressionKind::Text(text) => self.text(text),
            ExpressionKind::Byte(parts) => self.byte(&parts[0], &parts[1], span),
            ExpressionKind::Length(of) if of.ty == Type::STRING => self.string_length(of),
            ExpressionKind::Length(of) => self.length(of, span),
            ExpressionKind::Address(place) => self.address(place),
            ExpressionKind::Unary(op, operand) => self.unary(*op, operand),
            ExpressionKind::Binary(first, rest) => self.binary(first, rest),
            ExpressionKind::Call(callee, arguments) => self.call(*callee, arguments, span),
            ExpressionKind::Alloc(count) => self.alloc(ty, count, span),
            _ => {
                let place = self.place(expression, !self.layout.types.is_aggregate(ty));
                self.load(place, ty);
            }
        }
    }

    fn unary(&mut self, op: UnaryOp, operand: &Expression<'s>) {
        if op == UnaryOp::Negate && operand.ty == Type::INT {
            self.code().i64_const(0);
        }
        self.value(operand);
        match op {
            UnaryOp::Negate if operand.ty == Type::FLOAT => self.code().f64_neg(),
            UnaryOp::Negate => self.code().i64_sub(),
            UnaryOp::Not => self.code().i32_eqz(),
            UnaryOp::Complement => self.code().i64_const(-1).i64_xor(),
        };
    }

    fn binary(&mut self, first: &Expression<'s>, rest: &[Operation<'s>]) {
        self.value(first);
        for operation in rest {
            self.operate(operation);
        }
    }

    /// Applies an operator to the value on the stack and its right operand.
    pub fn operate(&mut self, &(op, span, ref right): &Operation<'s>) {
        const BOOL: BlockType = BlockType::Result(ValType::I32);
        if op == BinaryOp::And {
            self.code().if_(BOOL);
            self.value(right);
            self.code().else_().i32_const(0).end();
        } else if op == BinaryOp::Or {
            self.code().if_(BOOL).i32_const(1).else_();
            self.value(right);
            self.code().end();
        } else if matches!(right.ty, Type::INT | Type::FLOAT | Type::STRING) {
            self.value(right);
            match right.ty {
                Type::INT => self.on_integers(op, span),
                Type::FLOAT => self.on_floats(op),
                _ => self.on_strings(op, span),
            }
        } else {
            self.equals_pointer(right);
            if op == BinaryOp::NotEqual {
                self.code().i32_eqz();
            }
        }
    }

    fn on_floats(&mut self, op: BinaryOp) {
        use BinaryOp::*;
        let mut code = self.code();
        match op {
            Equal => code.f64_eq(),
            NotEqual => code.f64_ne(),
            Less => code.f64_lt(),
            LessOrEqual => code.f64_le(),
            Greater => code.f64_gt(),
            GreaterOrEqual => code.f64_ge(),
            Add => code.f64_add(),
            Subtract => code.f64_sub(),
            Multiply => code.f64_mul(),
            Divide => code.f64_div(),
            _ => unreachable!("the others do not take floats"),
        };
    }

    pub fn on_integers(&mut self, op: BinaryOp, span: Span) {
        use BinaryOp::*;
        let mut code = if matches!(op, Divide | Remainder) { self.at(span) } else { self.code() };
        match op {
            BitOr => code.i64_or(),
            BitXor => code.i64_xor(),
            BitAnd => code.i64_and(),
            Equal => code.i64_eq(),
            NotEqual => code.i64_ne(),
            Less => code.i64_lt_s(),
            LessOrEqual => code.i64_le_s(),
            Greater => code.i64_gt_s(),
            GreaterOrEqual => code.i64_ge_s(),
            ShiftLeft => code.i64_shl(),
            ShiftRight => code.i64_shr_s(),
            Add => code.i64_add(),
            Subtract => code.i64_sub(),
            Multiply => code.i64_mul(),
            Divide => code.i64_div_s(),
            Remainder => code.i64_rem_s(),
            And | Or => unreachable!("these take booleans"),
        };
    }

    /// Compares the pointer on the stack with `right`.
    fn equals_pointer(&mut self, right: &Expression<'s>) {
        let Some(target) = self.layout.types.target(right.ty) else {
            // Both sides are `null`.
            self.code().i32_const(1);
            return;
        };
        let form = self.layout.form(target);
        if right.is_constant(0) {
            if form == Form::Fat {
                self.code().drop();
            }
            self.code().ref_is_null();
            return;
        }
        self.value(right);
        match form {
            Form::Start | Form::Fat if self.layout.is_object(target) => self.call_helper(Helper::Same(right.ty)),
            Form::Bare | Form::Start => _ = self.code().ref_eq(),
            Form::Fat => {
                let array = self.scratch(self.layout.reference(self.layout.holder(target), true), Scratch::Reference);
                let [first, second] = [Scratch::Index, Scratch::Position].map(|role| self.scratch(ValType::I64, role));
                let mut code = self.code();
                code.local_set(second).local_set(array).local_set(first).local_get(array).ref_eq();
                code.local_get(first).local_get(second).i64_eq().i32_and();
            }
        }
    }

    #[inline(never)]
    fn alloc(&mut self, pointer: Type, count: &Expression<'s>, span: Span) {
        let ty = self.layout.types.target(pointer).expect("`alloc` gives a pointer");
        let (form, most) = (self.layout.form(ty), (MOST_VALUES / self.layout.types.size(ty)) as i64);
        if count.is_constant(1) {
            self.at(span);
            if form != Form::Bare {
                self.code().i32_const(1);
            }
        } else {
            self.value(count);
            let count = self.scratch(ValType::I64, Scratch::Index);
            let mut code = self.at(span);
            code.local_set(count)
                .block(BlockType::Empty)
                .local_get(count)
                .i64_const(0)
                .i64_gt_s()
                .if_(BlockType::Empty);
            code.local_get(count).i64_const(most).i64_le_s().br_if(1).end();
            code.local_get(count).global_set(VALUE).i64_const(most).global_set(LIMIT);
            faults::fault(&mut code, Cause::Count);
            code.end();
            if form != Form::Bare {
                code.local_get(count).i32_wrap_i64();
            }
        }
        if form == Form::Bare {
            // No index reaches the values after the first.
            self.constant(ty, 0);
            return self.make_box(ty);
        }
        let (leaf, leaves) = self.layout.leaf(ty);
        if leaves > 1 {
            self.code().i32_const(leaves as i32).i32_mul();
        }
        self.new_elements(leaf);
        if form == Form::Fat {
            self.code().i64_const(0);
        }
    }
}
