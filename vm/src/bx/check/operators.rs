//! Checks operators.

use super::expressions::Typed;
use super::statements::Body;
use crate::bx::program::{Expression, ExpressionKind, Operation, string_operator};
use crate::bx::syntax::tree::{self, BinaryOp, UnaryOp};
use crate::bx::types::Type;

/// Whether an operator takes two floats, or two strings.
fn applies_to(op: BinaryOp, ty: Type) -> bool {
    use BinaryOp::*;
    op.compares() || op == Add || ty == Type::FLOAT && matches!(op, Subtract | Multiply | Divide)
}

impl<'s> Body<'_, 's, '_> {
    #[inline(never)]
    pub fn unary(&mut self, op: UnaryOp, operand: &tree::Expression<'s>) -> Typed<'s> {
        let operand = self.expression(operand);
        let ty = match (op, operand.ty) {
            (UnaryOp::Not, _) => Type::BOOL,
            (UnaryOp::Negate, Type::FLOAT | Type::UNKNOWN) => operand.ty,
            _ => Type::INT,
        };
        (ExpressionKind::Unary(op, self.script.arena.alloc(self.fit(operand, ty, None))), ty)
    }

    #[inline(never)]
    pub fn binary(&mut self, first: &tree::Expression<'s>, written: &[tree::Operation<'s>]) -> Typed<'s> {
        let first = self.script.arena.alloc(self.expression(first));
        let (mut left, mut rest) = (*first, Vec::with_capacity(written.len()));
        for &(op, span, ref right) in written {
            let right = self.expression(right);
            if left.ty == Type::NULL && self.is_pointer(right.ty) {
                (first.ty, left.ty) = (right.ty, right.ty);
            }
            let mut operation = (op, span, right);
            left.ty = self.operation(&left, &mut operation);
            rest.push(operation);
            // From here on it is no literal, and only its type and its span are read.
            (left.kind, left.span) = (ExpressionKind::Array(&[]), left.span.to(right.span));
        }
        (ExpressionKind::Binary(first, self.keep(rest)), left.ty)
    }

    /// `place += value`, and its kin.
    pub fn update(
        &mut self,
        place: &Expression<'s>,
        &(op, span, ref value): &tree::Operation<'s>,
    ) -> &'s Operation<'s> {
        let value = self.expression(value);
        let operation = self.script.arena.alloc((op, span, value));
        if place.ty == Type::INT && matches!(value.ty, Type::FLOAT | Type::STRING) {
            self.require(&value, Type::INT, Some((place.span, "it goes here")));
        } else {
            self.operation(place, operation);
        }
        operation
    }

    /// The type of the result.
    #[inline(never)]
    fn operation(&mut self, left: &Expression<'s>, &mut (op, span, ref mut right): &mut Operation<'s>) -> Type {
        let is_equality = matches!(op, BinaryOp::Equal | BinaryOp::NotEqual);
        let types = [left.ty, right.ty];
        // A byte is compared with a character, not with a string.
        let is_byte_first = op.compares() && left.ty == Type::INT;
        let wanted = match op {
            BinaryOp::And | BinaryOp::Or => Type::BOOL,
            _ if types.contains(&Type::UNKNOWN) => Type::UNKNOWN,
            _ if types.contains(&Type::STRING) && !is_byte_first => Type::STRING,
            _ if types.contains(&Type::FLOAT) => Type::FLOAT,
            _ => Type::INT,
        };
        let result = if op.compares() { Type::BOOL } else { wanted };
        match types {
            [Type::UNKNOWN, _] | [_, Type::UNKNOWN] => {}
            _ if is_equality && self.is_pointer(left.ty) => {
                *right = self.fit(*right, left.ty, Some((left.span, "it is compared with this")));
            }
            [Type::BOOL, Type::BOOL] if is_equality => {
                let error = self.script.errors.error(span, "only numbers, strings and pointers can be compared");
                error.label("both sides are `bool`").help("write it with `&&`, `||` and `!`");
            }
            _ if self.is_pointer(left.ty) && wanted == Type::INT => {
                let error = self.script.errors.error(span, "there is no arithmetic on pointers");
                error.context(left.span, "this is a pointer").help("`*p` is its value, and `&p[1]` the next place");
            }
            _ if matches!(wanted, Type::FLOAT | Type::STRING) && !applies_to(op, wanted) => {
                let help = match (op, wanted) {
                    (BinaryOp::Remainder, Type::FLOAT) => "write `x - y * floor(x / y)`",
                    (BinaryOp::BitXor, Type::FLOAT) => "a power is `pow(x, y)`",
                    (_, Type::FLOAT) => "convert with `toint(x)`",
                    (BinaryOp::Remainder, _) => "join the parts with `+` and `str(x)`, or give them to `write`",
                    _ => "strings are joined with `+`, and compared",
                };
                let message = format!("this operator does not take a `{}`", self.show(wanted));
                self.script.errors.error(span, message).help(help);
                return Type::UNKNOWN;
            }
            _ => match [left, right].into_iter().find(|operand| operand.ty != wanted) {
                Some(wrong) => {
                    self.require(wrong, wanted, Some((span, "for this operator")));
                    return if op.compares() { result } else { Type::UNKNOWN };
                }
                None if wanted == Type::STRING && !self.is_constant => {
                    _ = self.script.library_procedure(string_operator(op))
                }
                None => {}
            },
        }
        result
    }
}
