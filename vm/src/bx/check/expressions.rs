//! Checks expressions: literals, allocations, and whether a value has the type that is wanted.

use super::statements::Body;
use crate::bx::diagnostics::counted;
use crate::bx::program::{Expression, ExpressionKind};
use crate::bx::source::Span;
use crate::bx::syntax::tree::{self, Length, Name, TypeKind};
use crate::bx::types::{Shape, Type};

/// An expression but for its span.
pub type Typed<'s> = (ExpressionKind<'s>, Type);

/// Another place that explains why a type is wanted.
pub type Reason<'a> = Option<(Span, &'a str)>;

/// What stands for an expression that has an error.
pub const UNKNOWN: Typed = (ExpressionKind::Constant(0), Type::UNKNOWN);

pub fn unknown<'s>(span: Span) -> Expression<'s> {
    Expression { kind: UNKNOWN.0, ty: UNKNOWN.1, span }
}

impl<'s> Body<'_, 's, '_> {
    pub fn expression(&mut self, written: &tree::Expression<'s>) -> Expression<'s> {
        use tree::ExpressionKind as Written;
        let span = written.span;
        let (kind, ty) = match written.kind {
            Written::Number(value) => (ExpressionKind::Constant(value), Type::INT),
            Written::Float(value) => (ExpressionKind::Constant(value.to_bits() as i64), Type::FLOAT),
            Written::Text(text) => (ExpressionKind::Text(text), Type::STRING),
            Written::Bool(value) => (ExpressionKind::Constant(value.into()), Type::BOOL),
            Written::Null => (ExpressionKind::Constant(0), Type::NULL),
            Written::Array(elements) => self.array(elements, span),
            Written::Name(text) => self.variable(Name { text, span }),
            Written::Unary(op, operand) => self.unary(op, operand),
            Written::Dereference(pointer) => self.dereference(pointer),
            Written::Address(place) => self.address(place),
            Written::Binary(first, rest) => self.binary(first, rest),
            Written::Index(parts) => self.index(&parts[0], &parts[1]),
            Written::Field(base, name) => self.field(base, name, false),
            Written::Arrow(base, name) => self.field(base, name, true),
            Written::Call(name, arguments) => self.call(name, arguments, span),
            Written::Alloc(ty) => self.alloc(ty, span),
        };
        self.script.program.has_strings |= ty == Type::STRING;
        Expression { kind, ty, span }
    }

    pub fn show(&self, ty: Type) -> String {
        self.script.program.types.show(ty).to_string()
    }

    pub fn is_pointer(&self, ty: Type) -> bool {
        ty == Type::NULL || self.script.program.types.target(ty).is_some()
    }

    /// `value` as one of the type that is wanted.
    pub fn fit(&mut self, value: Expression<'s>, wanted: Type, reason: Reason) -> Expression<'s> {
        if !(value.ty == Type::NULL && self.is_pointer(wanted)) {
            self.require(&value, wanted, reason);
        }
        Expression { ty: if value.ty == Type::UNKNOWN && self.is_constant { value.ty } else { wanted }, ..value }
    }

    /// An expression of the type that is wanted, which also says what the elements of an array literal are.
    pub fn expecting(&mut self, written: &tree::Expression<'s>, wanted: Type, reason: Reason) -> Expression<'s> {
        self.given(written, wanted, reason, false)
    }

    /// The value that a variable starts with.
    pub fn first_value(&mut self, written: &tree::Expression<'s>, ty: Type, declared: Span) -> Expression<'s> {
        self.given(written, ty, Some((declared, "it is declared so")), true)
    }

    /// If `allows_zero`, 0 stands for an array or a struct of zeros.
    fn given(&mut self, written: &tree::Expression<'s>, ty: Type, reason: Reason, allows_zero: bool) -> Expression<'s> {
        if let (tree::ExpressionKind::Array(elements), &Shape::Array(element, length)) =
            (&written.kind, &self.script.program.types[ty])
        {
            self.count_elements(elements.len(), length, written.span, reason);
            let elements = elements.iter().map(|written| self.given(written, element, reason, true)).collect();
            return Expression { kind: ExpressionKind::Array(self.keep(elements)), ty, span: written.span };
        }
        let value = self.expression(written);
        if allows_zero && self.script.program.types.is_aggregate(ty) && value.ty == Type::INT && value.is_constant(0) {
            return Expression { ty, ..value };
        }
        self.fit(value, ty, reason)
    }

    #[inline(never)]
    fn count_elements(&mut self, found: usize, wanted: u32, span: Span, reason: Reason) {
        if found != wanted as usize {
            let message = format!("expected {}, found {found}", counted(wanted as usize, "element"));
            let error = self.script.errors.error(span, message);
            reason.map(|(span, label)| error.context(span, label));
        }
    }

    /// A literal of which no type is wanted. Its first element tells.
    #[inline(never)]
    fn array(&mut self, written: &[tree::Expression<'s>], span: Span) -> Typed<'s> {
        let first = self.expression(&written[0]);
        self.array_like(first, &written[1..], span)
    }

    #[inline(never)]
    fn array_like(&mut self, first: Expression<'s>, rest: &[tree::Expression<'s>], span: Span) -> Typed<'s> {
        if matches!(first.ty, Type::NULL | Type::VOID) {
            let error = self.script.errors.error(first.span, "this does not tell the type of the array's elements");
            error.help("declare a variable with the array");
            return UNKNOWN;
        }
        let reason = Some((first.span, "the first element tells their type"));
        let mut elements = vec![first];
        elements.extend(rest.iter().map(|element| self.given(element, first.ty, reason, true)));
        let types = &mut self.script.program.types;
        let ty = types.intern(Shape::Array(first.ty, elements.len() as u32));
        if !super::types::check_size(types, ty, span, self.script.errors) {
            return UNKNOWN;
        }
        (ExpressionKind::Array(self.keep(elements)), ty)
    }

    /// The count is the first of the last brackets that cannot be a length, or else the very last. Those after it index the
    /// allocation. So `alloc int[3][n]` makes n arrays, and `alloc int[n][3]` is an element of one.
    #[inline(never)]
    fn alloc(&mut self, written: &tree::Type<'s>, span: Span) -> Typed<'s> {
        let (mut brackets, mut ty): (Vec<(&tree::Type, &Length, Span)>, _) = (Vec::new(), written);
        while let TypeKind::Array(element, length) = ty.kind {
            brackets.push((element, length, span.to(ty.span)));
            ty = element;
        }
        while let [_, .., (_, length, _)] = brackets[..]
            && (length.is_number || self.is_made_of_constants(&length.written))
        {
            brackets.pop();
        }
        let (element, count, span) = brackets.pop().expect("the parser has found a bracket");
        let (element, count) = (self.resolve(element), self.expecting(&count.written, Type::INT, None));
        let pointer = self.script.program.types.intern(Shape::Pointer(element));
        self.script.program.pointers.entry(pointer).or_default().into_many |= !count.is_constant(1);
        let mut whole = Expression { kind: ExpressionKind::Alloc(self.script.arena.alloc(count)), ty: pointer, span };
        for (_, index, span) in brackets.into_iter().rev() {
            let (kind, ty) = self.element(whole, &index.written);
            whole = Expression { kind, ty, span };
        }
        (whole.kind, whole.ty)
    }
}
