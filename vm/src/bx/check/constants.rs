//! Constant expressions: the values of constants and of globals, and the lengths of arrays.

use std::cmp::Ordering;

use super::expressions::unknown;
use super::statements::Body;
use super::{Checker, Item, Origin, values};
use crate::bx::program::{Expression, ExpressionKind, Operation};
use crate::bx::source::{MOST_BYTES, Span};
use crate::bx::syntax::tree::{self, BinaryOp, Name, UnaryOp};
use crate::bx::types::Type;

/// Gives `name` each name in an expression that has only literals, names, operators and conversions. Otherwise gives where it has more.
fn names_in<'s>(
    written: &tree::Expression<'s>,
    allows_arrays: bool,
    name: &mut impl FnMut(Name<'s>) -> Result<(), Span>,
) -> Result<(), Span> {
    use tree::ExpressionKind::*;
    match written.kind {
        Number(_) | Float(_) | Text(_) | Bool(_) | Null => Ok(()),
        Name(text) => name(tree::Name { text, span: written.span }),
        Unary(_, operand) => names_in(operand, false, name),
        Binary(first, rest) => {
            names_in(first, false, name)?;
            rest.iter().try_for_each(|(_, _, right)| names_in(right, false, name))
        }
        Call(callee, [operand]) if ["toint", "tofloat"].contains(&callee.text) => {
            name(callee)?;
            names_in(operand, false, name)
        }
        Array(elements) if allows_arrays => elements.iter().try_for_each(|element| names_in(element, true, name)),
        _ => Err(written.span),
    }
}

impl<'s> Checker<'s, '_> {
    pub fn add_constant(&mut self, value: Expression<'s>) -> Item {
        self.constants.push(value);
        Item::Constant(self.constants.len() as u32 - 1)
    }

    /// Evaluates the constants at the top of the script, each after those that it names.
    pub fn evaluate_constants(&mut self, declarations: &[tree::Variables<'s>]) {
        let written: Vec<_> = values(declarations).collect();
        self.constants = written.iter().map(|(name, _)| unknown(name.span)).collect();
        let [mut entered, mut done] = [(); 2].map(|()| vec![false; written.len()]);
        let mut stack: Vec<_> = (0..written.len()).rev().map(|constant| (constant, false)).collect();
        while let Some((constant, is_leaving)) = stack.pop() {
            let (name, value) = written[constant];
            if is_leaving {
                self.constants[constant] = self.outside(Origin::Script).value_of_constant(value);
                done[constant] = true;
            } else if !std::mem::replace(&mut entered[constant], true) {
                stack.push((constant, true));
                let _ = names_in(value, false, &mut |used| {
                    if let Some(&(Item::Constant(used), _)) = self.names.get(used.text) {
                        stack.push((used as usize, false));
                    }
                    Ok(())
                });
            } else if !std::mem::replace(&mut done[constant], true) {
                self.errors.error(name.span, format!("the constant `{}` depends on itself", name.text));
            }
        }
    }

    /// Holds those constants to the types that they are declared with.
    pub fn type_constants(&mut self, declarations: &[tree::Variables<'s>]) {
        let mut indices = 0..;
        for declaration in declarations {
            let ty = self.outside(Origin::Script).type_of_constants(&declaration.ty);
            for (_, index) in declaration.values.iter().zip(&mut indices) {
                let value = self.constants[index];
                self.constants[index] = self.outside(Origin::Script).typed_constant(value, ty, declaration.ty.span);
            }
        }
    }
}

impl<'s> Body<'_, 's, '_> {
    pub fn type_of_constants(&mut self, written: &tree::Type<'s>) -> Type {
        let ty = self.resolve(written);
        if matches!(ty, Type::INT | Type::BOOL | Type::FLOAT | Type::STRING | Type::UNKNOWN) {
            return ty;
        }
        let error = self.script.errors.error(written.span, "a constant is an `int`, a `bool`, a `float` or a `string`");
        error.help("declare this with `var`");
        Type::UNKNOWN
    }

    /// A value that is not of the declared type is unknown, so that its uses are no errors.
    pub fn typed_constant(&mut self, value: Expression<'s>, ty: Type, declared: Span) -> Expression<'s> {
        self.require(&value, ty, Some((declared, "it is declared so")));
        if value.ty == ty { value } else { unknown(value.span) }
    }

    pub fn value_of_constant(&mut self, written: &tree::Expression<'s>) -> Expression<'s> {
        if matches!(written.kind, tree::ExpressionKind::Array(_)) {
            self.script.errors.error(written.span, "an array cannot be a constant").help("declare it with `var`");
            return unknown(written.span);
        }
        let wording = ("a constant's value must be known before the script runs", "or declare this with `var`");
        self.evaluate(written, false, wording, |body| body.expression(written))
    }

    pub fn value_of_global(&mut self, written: &tree::Expression<'s>, ty: Type, declared: Span) -> Expression<'s> {
        let wording = ("a global's value must be known before the script runs", "and assign the rest in `main`");
        self.evaluate(written, true, wording, |body| body.first_value(written, ty, declared))
    }

    #[inline(never)]
    pub fn length_of_array(&mut self, written: &tree::Expression<'s>, array: Span) -> u32 {
        let wording = ("an array's length must be known before the script runs", "or use a pointer and `alloc`");
        let length = self.evaluate(written, false, wording, |body| body.expecting(written, Type::INT, None));
        match length.kind {
            ExpressionKind::Constant(length @ 1..) => return u32::try_from(length).unwrap_or(u32::MAX),
            _ if length.ty == Type::INT => _ = self.script.errors.error(array, "an array has at least one element"),
            _ => {}
        }
        1
    }

    /// Whether an expression has nothing but literals, operators and constants, and at least one of the last.
    pub fn is_made_of_constants(&mut self, written: &tree::Expression<'s>) -> bool {
        let mut has_name = false;
        let outcome = names_in(written, false, &mut |name| {
            has_name = true;
            matches!(self.item(name.text), Some((Item::Constant(_), _))).then_some(()).ok_or(name.span)
        });
        outcome.is_ok() && has_name
    }

    /// The value of what `check` makes of `written`, if that is constant.
    fn evaluate(
        &mut self,
        written: &tree::Expression<'s>,
        allows_arrays: bool,
        (message, remedy): (&str, &str),
        check: impl FnOnce(&mut Self) -> Expression<'s>,
    ) -> Expression<'s> {
        let outcome = names_in(written, allows_arrays, &mut |name| match self.item(name.text) {
            None | Some((Item::Constant(_), _)) => Ok(()),
            Some(_) => Err(name.span),
        });
        if let Err(span) = outcome {
            self.script.errors.error(span, message).help(format!("use literals, constants and operators, {remedy}"));
            return unknown(written.span);
        }
        let (before, was_constant) = (self.script.errors.count(), std::mem::replace(&mut self.is_constant, true));
        let checked = check(self);
        self.is_constant = was_constant;
        (self.script.errors.count() == before).then(|| self.fold(&checked)).flatten().unwrap_or(unknown(written.span))
    }

    /// `None` if an error has been reported for it, now or before.
    fn fold(&mut self, expression: &Expression<'s>) -> Option<Expression<'s>> {
        let kind = match expression.kind {
            _ if expression.ty == Type::UNKNOWN => return None,
            ExpressionKind::Array(elements) => {
                let elements: Option<Vec<_>> = elements.iter().map(|element| self.fold(element)).collect();
                ExpressionKind::Array(self.keep(elements?))
            }
            ExpressionKind::Unary(op, operand) => {
                let ExpressionKind::Constant(bits) = self.fold(operand)?.kind else { return None };
                ExpressionKind::Constant(match op {
                    UnaryOp::Negate if operand.ty == Type::FLOAT => bits ^ i64::MIN,
                    UnaryOp::Negate => bits.wrapping_neg(),
                    UnaryOp::Not => bits ^ 1,
                    UnaryOp::Complement => !bits,
                })
            }
            ExpressionKind::Binary(first, rest) => self.fold_run(first, rest)?,
            ExpressionKind::Call(_, arguments) => self.fold_conversion(&arguments[0], expression)?,
            leaf => leaf,
        };
        Some(Expression { kind, ..*expression })
    }

    #[inline(never)]
    fn fold_run(&mut self, first: &Expression<'s>, mut rest: &[Operation<'s>]) -> Option<ExpressionKind<'s>> {
        use ExpressionKind::{Constant, Text};
        let mut left = self.fold(first)?.kind;
        if let Text(first) = left {
            let joined = rest.split_off(..rest.iter().take_while(|(op, ..)| *op == BinaryOp::Add).count())?;
            left = Text(self.join(first, joined)?);
        }
        for &(op, span, ref right) in rest {
            if matches!((op, left), (BinaryOp::And, Constant(0)) | (BinaryOp::Or, Constant(1))) {
                continue;
            }
            left = Constant(match (left, self.fold(right)?.kind) {
                (Text(left), Text(right)) => holds(op, Some(left.cmp(right))),
                (Constant(left), Constant(bits)) if right.ty == Type::FLOAT => on_floats(op, left, bits),
                (Constant(left), Constant(right)) => {
                    on_integers(op, left, right).map_err(|cause| _ = self.script.errors.error(span, cause)).ok()?
                }
                _ => return None,
            });
        }
        Some(left)
    }

    #[inline(never)]
    fn fold_conversion(&mut self, operand: &Expression<'s>, call: &Expression) -> Option<ExpressionKind<'s>> {
        let converted = match self.fold(operand)?.kind {
            ExpressionKind::Constant(bits) if operand.ty == call.ty => Ok(bits),
            ExpressionKind::Constant(integer) if operand.ty == Type::INT => Ok((integer as f64).to_bits() as i64),
            ExpressionKind::Constant(bits) => Some(f64::from_bits(bits as u64))
                .filter(|number| (i64::MIN as f64..i64::MAX as f64).contains(number))
                .map(|number| number as i64)
                .ok_or("`toint` has no integer for this"),
            _ => Err("a string is converted only while the script runs"),
        };
        converted.map(ExpressionKind::Constant).map_err(|message| _ = self.script.errors.error(call.span, message)).ok()
    }

    fn join(&mut self, first: &'s str, rest: &[Operation<'s>]) -> Option<&'s str> {
        let Some(&(_, span, _)) = rest.first() else { return Some(first) };
        let mut parts = vec![first];
        for (_, _, right) in rest {
            let ExpressionKind::Text(part) = self.fold(right)?.kind else { return None };
            parts.push(part);
        }
        let total = self.script.folded_bytes + parts.iter().map(|part| part.len()).sum::<usize>();
        if total > MOST_BYTES {
            let message = format!("the constants have more than the limit of {} MiB of text", MOST_BYTES >> 20);
            self.script.errors.error(span, message);
            return None;
        }
        self.script.folded_bytes = total;
        Some(self.script.arena.alloc_str(&parts.concat()))
    }
}

fn on_integers(op: BinaryOp, left: i64, right: i64) -> Result<i64, &'static str> {
    use BinaryOp::*;
    Ok(match op {
        Divide | Remainder if right == 0 => return Err("division by zero"),
        Divide => left.checked_div(right).ok_or("overflow: the lowest integer is divided by -1")?,
        Remainder => left.wrapping_rem(right),
        Add => left.wrapping_add(right),
        Subtract => left.wrapping_sub(right),
        Multiply => left.wrapping_mul(right),
        ShiftLeft => left.wrapping_shl(right as u32),
        ShiftRight => left.wrapping_shr(right as u32),
        And | BitAnd => left & right,
        Or | BitOr => left | right,
        BitXor => left ^ right,
        _ => holds(op, Some(left.cmp(&right))),
    })
}

fn on_floats(op: BinaryOp, left: i64, right: i64) -> i64 {
    let [left, right] = [left, right].map(|bits| f64::from_bits(bits as u64));
    let result = match op {
        BinaryOp::Add => left + right,
        BinaryOp::Subtract => left - right,
        BinaryOp::Multiply => left * right,
        BinaryOp::Divide => left / right,
        _ => return holds(op, left.partial_cmp(&right)),
    };
    result.to_bits() as i64
}

fn holds(comparison: BinaryOp, order: Option<Ordering>) -> i64 {
    i64::from(match comparison {
        BinaryOp::Equal => order.is_some_and(Ordering::is_eq),
        BinaryOp::Less => order.is_some_and(Ordering::is_lt),
        BinaryOp::LessOrEqual => order.is_some_and(Ordering::is_le),
        BinaryOp::Greater => order.is_some_and(Ordering::is_gt),
        BinaryOp::GreaterOrEqual => order.is_some_and(Ordering::is_ge),
        _ => order.is_none_or(Ordering::is_ne),
    })
}
