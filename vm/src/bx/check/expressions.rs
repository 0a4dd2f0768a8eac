//! Checks operators, calls and allocations.

use super::Item;
use super::statements::Body;
use crate::bx::diagnostics::counted;
use crate::bx::program::{Callee, Expression, ExpressionKind};
use crate::bx::source::Span;
use crate::bx::syntax::tree::{self, BinaryOp, Name, UnaryOp};
use crate::bx::types::{Shape, Type};

/// An expression but for its span.
pub type Typed<'s> = (ExpressionKind<'s>, Type);

/// What stands for an expression that has an error.
pub const UNKNOWN: Typed = (ExpressionKind::Constant(0), Type::UNKNOWN);

/// The built-in procedures, with their numbers of parameters and their results.
pub const BUILT_IN: [(&str, Callee, usize, Type); 3] = [
    ("print", Callee::Print, 1, Type::VOID),
    ("readint", Callee::ReadInt, 0, Type::INT),
    ("gettime", Callee::GetTime, 0, Type::INT),
];

impl<'s> Body<'_, 's, '_> {
    pub fn expression(&mut self, written: &tree::Expression<'s>) -> Expression<'s> {
        use tree::ExpressionKind as Written;
        let span = written.span;
        let (kind, ty) = match &written.kind {
            Written::Number(value) => (ExpressionKind::Constant(*value), Type::INT),
            Written::Bool(value) => (ExpressionKind::Constant((*value).into()), Type::BOOL),
            Written::Null => (ExpressionKind::Constant(0), Type::NULL),
            Written::Name(text) => self.variable(Name { text, span }),
            Written::Unary(op, operand) => self.unary(*op, operand),
            Written::Dereference(pointer) => self.dereference(pointer),
            Written::Address(place) => self.address(place),
            Written::Binary(first, rest) => self.binary(first, rest),
            Written::Index(parts) => self.index(&parts[0], &parts[1]),
            Written::Field(base, name) => self.field(base, *name, false),
            Written::Arrow(base, name) => self.field(base, *name, true),
            Written::Call(name, arguments) => self.call(*name, arguments, span),
            Written::Alloc(parts) => self.alloc(&parts.0, &parts.1),
        };
        Expression { kind, ty, span }
    }

    pub fn show(&self, ty: Type) -> String {
        self.script.program.types.show(ty).to_string()
    }

    fn is_pointer(&self, ty: Type) -> bool {
        ty == Type::NULL || self.script.program.types.target(ty).is_some()
    }

    /// `value` as one of the type that is wanted, perhaps for a reason that stands elsewhere.
    pub fn fit(&mut self, value: Expression<'s>, wanted: Type, reason: Option<(Span, &str)>) -> Expression<'s> {
        if !(value.ty == Type::NULL && self.is_pointer(wanted)) {
            self.require(value.ty, value.span, wanted, reason);
        }
        Expression { ty: wanted, ..value }
    }

    #[inline(never)]
    fn require(&mut self, found: Type, span: Span, wanted: Type, reason: Option<(Span, &str)>) {
        if found == wanted || found == Type::UNKNOWN || wanted == Type::UNKNOWN {
            return;
        }
        let types = &self.script.program.types;
        let help = match (found, wanted) {
            (Type::INT, Type::BOOL) => Some("compare it, as in `x != 0`"),
            (_, Type::BOOL) if types.target(found).is_some() => Some("compare it, as in `p != null`"),
            _ if types.target(wanted) == Some(found) => Some("take its address with `&`"),
            _ if types.target(found) == Some(wanted) => Some("read what it points to with `*`"),
            _ if matches!(types[found], Shape::Array(element, _) if types.target(wanted) == Some(element)) => {
                Some("take the address of its first element, as in `&a[0]`")
            }
            (Type::INT, _) if types.target(wanted).is_some() => Some("a pointer to nothing is `null`"),
            (Type::INT, _) if types.is_aggregate(wanted) => Some("an array or a struct is declared with `= 0`"),
            _ => None,
        };
        let found =
            if found == Type::VOID { "a call with no result".into() } else { format!("`{}`", self.show(found)) };
        let message = format!("expected `{}`, found {found}", self.show(wanted));
        let error = self.script.errors.error(span, message);
        reason.map(|(span, label)| error.context(span, label));
        help.map(|help| error.help(help));
    }

    #[inline(never)]
    fn unary(&mut self, op: UnaryOp, operand: &tree::Expression<'s>) -> Typed<'s> {
        let (operand, ty) = (self.expression(operand), if op == UnaryOp::Not { Type::BOOL } else { Type::INT });
        (ExpressionKind::Unary(op, self.script.arena.alloc(self.fit(operand, ty, None))), ty)
    }

    #[inline(never)]
    fn binary(
        &mut self,
        first: &tree::Expression<'s>,
        written: &[(BinaryOp, Span, tree::Expression<'s>)],
    ) -> Typed<'s> {
        let mut first = self.expression(first);
        let (mut left, mut rest) = ((first.ty, first.span), Vec::with_capacity(written.len()));
        for &(op, span, ref right) in written {
            let mut right = self.expression(right);
            let is_equality = matches!(op, BinaryOp::Equal | BinaryOp::NotEqual);
            let operand = if matches!(op, BinaryOp::And | BinaryOp::Or) { Type::BOOL } else { Type::INT };
            if is_equality && left.0 == Type::NULL && self.is_pointer(right.ty) {
                first.ty = right.ty;
            } else if is_equality && self.is_pointer(left.0) {
                right = self.fit(right, left.0, Some((left.1, "it is compared with this")));
            } else {
                self.check_operands([left, (right.ty, right.span)], operand, is_equality, span);
            }
            left = (if op.compares() { Type::BOOL } else { operand }, left.1.to(right.span));
            rest.push((op, span, right));
        }
        (ExpressionKind::Binary(self.script.arena.alloc(first), self.keep(rest)), left.0)
    }

    #[inline(never)]
    fn check_operands(&mut self, operands: [(Type, Span); 2], wanted: Type, is_equality: bool, operator: Span) {
        match operands.map(|(ty, _)| ty) {
            [Type::UNKNOWN, _] | [_, Type::UNKNOWN] => {}
            [Type::BOOL, Type::BOOL] if is_equality => {
                let error = self.script.errors.error(operator, "only integers and pointers can be compared");
                error.label("both sides are `bool`").help("write it with `&&`, `||` and `!`");
            }
            [left, _] if self.is_pointer(left) && wanted == Type::INT => {
                let error = self.script.errors.error(operator, "there is no arithmetic on pointers");
                error.context(operands[0].1, "this is a pointer").help("`*p` is its value, and `&p[1]` the next place");
            }
            _ => {
                let wrong = operands.into_iter().filter(|&(ty, _)| ty != wanted).take(1);
                wrong.for_each(|(ty, span)| self.require(ty, span, wanted, Some((operator, "for this operator"))));
            }
        }
    }

    #[inline(never)]
    fn call(&mut self, name: Name<'s>, written: &[tree::Expression<'s>], span: Span) -> Typed<'s> {
        let mut arguments = Vec::with_capacity(written.len());
        for argument in written {
            arguments.push(self.expression(argument));
        }
        self.apply(name, arguments, span)
    }

    #[inline(never)]
    fn apply(&mut self, name: Name<'s>, mut arguments: Vec<Expression<'s>>, span: Span) -> Typed<'s> {
        let Some((callee, count, result)) = self.callee(name) else { return UNKNOWN };
        if arguments.len() != count {
            let message = format!("`{}` takes {}, not {}", name.text, counted(count, "argument"), arguments.len());
            let error = self.script.errors.error(span, message);
            if let Callee::Procedure(index) = callee {
                error.context(self.script.signatures[index as usize].name.span, "it is declared here");
            }
        } else if let Callee::Procedure(index) = callee {
            let fit = |(position, argument): (usize, Expression<'s>)| {
                let parameter = self.script.signatures[index as usize].parameters[position];
                self.fit(argument, parameter.ty, Some((parameter.name.span, "for this parameter")))
            };
            arguments = arguments.into_iter().enumerate().map(fit).collect();
        } else if let [value] = &arguments[..]
            && ![Type::INT, Type::BOOL, Type::UNKNOWN].contains(&value.ty)
        {
            let message = format!("`print` takes an `int` or a `bool`, not `{}`", self.show(value.ty));
            self.script.errors.error(value.span, message);
        }
        if let Callee::Procedure(index) = callee {
            self.script.signatures[index as usize].raises.clone().into_iter().for_each(|it| self.raise(it, span));
        }
        (ExpressionKind::Call(callee, self.keep(arguments)), result)
    }

    /// What a call calls, with its number of parameters and its result.
    fn callee(&mut self, name: Name<'s>) -> Option<(Callee, usize, Type)> {
        let local = self.visible.get(name.text).map(|&local| self.locals[local as usize].name.span);
        match (local, self.script.names.get(name.text)) {
            (Some(span), _) | (None, Some(&(Item::Global(_), span))) => {
                let message = format!("`{}` is a variable, not a procedure", name.text);
                self.script.errors.error(name.span, message).context(span, "it is declared here");
            }
            (None, Some(&(Item::Procedure(index), _))) => {
                let signature = &self.script.signatures[index as usize];
                return Some((Callee::Procedure(index), signature.parameters.len(), signature.result));
            }
            (None, None) => {
                if let Some(&(_, callee, count, result)) = BUILT_IN.iter().find(|(own, ..)| *own == name.text) {
                    return Some((callee, count, result));
                }
                let declared = self.script.signatures.iter().map(|signature| signature.name.text);
                let meant = self.script.errors.closest(name.text, declared.chain(BUILT_IN.map(|(own, ..)| own)));
                let message = format!("there is no procedure named `{}`", name.text);
                self.script.errors.error(name.span, message).suggest(meant);
            }
        }
        None
    }

    #[inline(never)]
    fn alloc(&mut self, element: &tree::Type<'s>, count: &tree::Expression<'s>) -> Typed<'s> {
        let (element, count) = (self.script.resolve(element), self.expression(count));
        let pointer = self.script.program.types.intern(Shape::Pointer(element));
        self.script.program.pointers.entry(pointer).or_default().into_many |= !count.is_constant(1);
        (ExpressionKind::Alloc(self.script.arena.alloc(self.fit(count, Type::INT, None))), pointer)
    }
}
