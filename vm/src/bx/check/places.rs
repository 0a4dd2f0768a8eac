//! Checks variables, fields, elements and addresses, and notes what the script does with each type of pointer.

use super::Item;
use super::built_in::BUILT_IN;
use super::expressions::{Typed, UNKNOWN};
use super::statements::Body;
use crate::bx::program::{Expression, ExpressionKind};
use crate::bx::syntax::tree::{self, Name};
use crate::bx::types::{Shape, Type};

impl<'s> Body<'_, 's, '_> {
    #[inline(never)]
    pub fn variable(&mut self, name: Name<'s>) -> Typed<'s> {
        let is_procedure = match self.item(name.text) {
            Some((Item::Local(local), _)) => return (ExpressionKind::Local(local), self.locals[local as usize].ty),
            Some((Item::Global(global), _)) => {
                return (ExpressionKind::Global(global), self.script.program.globals[global as usize].0.ty);
            }
            Some((Item::Constant(constant), _)) => {
                let Expression { kind, ty, .. } = self.script.constants[constant as usize];
                return (kind, ty);
            }
            Some((Item::Procedure(_), _)) => true,
            None => BUILT_IN.iter().any(|(own, _)| *own == name.text),
        };
        let outside = self.script.names.iter().filter(|(_, (item, _))| !matches!(item, Item::Procedure(_)));
        let variables = self.visible.keys().chain(outside.map(|(name, _)| name)).copied();
        let meant = self.script.errors.closest(name.text, variables.chain(["true", "false", "null"]));
        if is_procedure {
            let error = self.script.errors.error(name.span, format!("`{}` is a procedure, not a variable", name.text));
            error.help(format!("call it: `{}(…)`", name.text)).suggest(meant);
        } else {
            self.script
                .errors
                .error(name.span, format!("there is no variable named `{}` here", name.text))
                .suggest(meant);
        }
        UNKNOWN
    }

    /// An expression that must be a place, so that it can be `used` somehow.
    pub fn place(&mut self, written: &tree::Expression<'s>, used: &str) -> Expression<'s> {
        let place = self.expression(written);
        if place.is_place() || place.ty == Type::UNKNOWN {
            return place;
        }
        let help = match (&written.kind, place.kind) {
            (tree::ExpressionKind::Name(_), _) => "it is a constant; a variable is declared with `var`",
            (_, ExpressionKind::Byte(_)) => "a string never changes: make another with `slice`, `chr` and `+`",
            _ => "a place is a variable, `*p`, `a[i]`, `s.f` or `p->f`",
        };
        self.script.errors.error(place.span, format!("this cannot be {used}")).help(help);
        Expression { ty: Type::UNKNOWN, ..place }
    }

    #[inline(never)]
    pub fn dereference(&mut self, written: &tree::Expression<'s>) -> Typed<'s> {
        let pointer = self.expression(written);
        match self.script.program.types.target(pointer.ty) {
            Some(target) => (ExpressionKind::Dereference(self.script.arena.alloc(pointer)), target),
            None => self.wrong_base(&pointer, "`*` needs a pointer to a value", None),
        }
    }

    #[inline(never)]
    pub fn index(&mut self, base: &tree::Expression<'s>, index: &tree::Expression<'s>) -> Typed<'s> {
        let base = self.expression(base);
        self.element(base, index)
    }

    pub fn element(&mut self, base: Expression<'s>, index: &tree::Expression<'s>) -> Typed<'s> {
        let index = self.expression(index);
        self.checked_element(base, index)
    }

    #[inline(never)]
    fn checked_element(&mut self, base: Expression<'s>, index: Expression<'s>) -> Typed<'s> {
        let index = self.fit(index, Type::INT, None);
        let element = match self.script.program.types[base.ty] {
            Shape::Array(element, _) => element,
            Shape::Pointer(target) => {
                self.script.program.pointers.entry(base.ty).or_default().indexed |= !index.is_constant(0);
                target
            }
            _ if base.ty == Type::STRING => {
                return (ExpressionKind::Byte(self.script.arena.alloc([base, index])), Type::INT);
            }
            _ => return self.wrong_base(&base, "only an array, a pointer or a string can be indexed", None),
        };
        (ExpressionKind::Index(self.script.arena.alloc([base, index])), element)
    }

    #[inline(never)]
    pub fn field(&mut self, base: &tree::Expression<'s>, name: Name<'s>, is_arrow: bool) -> Typed<'s> {
        let base = self.expression(base);
        self.select(base, name, is_arrow)
    }

    #[inline(never)]
    fn select(&mut self, mut base: Expression<'s>, name: Name<'s>, is_arrow: bool) -> Typed<'s> {
        let types = &self.script.program.types;
        let target = types.target(base.ty);
        let ty = target.unwrap_or(base.ty);
        let needs = if is_arrow { "`->` needs a pointer to a struct" } else { "`.` needs a struct" };
        let Shape::Struct(fields) = &types[ty] else {
            let is_length = ["len", "length", "size"].contains(&name.text);
            return self.wrong_base(&base, needs, is_length.then(|| "write `len(x)`".into()));
        };
        if is_arrow != target.is_some() {
            let help = format!("write `{}{}`", if is_arrow { "." } else { "->" }, name.text);
            return self.wrong_base(&base, needs, Some(help));
        }
        let Some(position) = fields.iter().position(|&(own, _)| own == name.text) else {
            const LISTED: usize = 10;
            let names = fields.iter().map(|&(own, _)| own);
            let meant = self.script.errors.closest(name.text, names.clone());
            let error =
                self.script.errors.error(name.span, format!("`{}` has no field `{}`", types.show(ty), name.text));
            if (1..=LISTED).contains(&fields.len()) {
                error.help(format!("it has `{}`", names.collect::<Vec<_>>().join("`, `")));
            }
            error.suggest(meant);
            return UNKNOWN;
        };
        if is_arrow {
            base = Expression { span: base.span, kind: ExpressionKind::Dereference(self.script.arena.alloc(base)), ty };
        }
        (ExpressionKind::Field(self.script.arena.alloc(base), position as u32), fields[position].1)
    }

    #[inline(never)]
    fn wrong_base(&mut self, base: &Expression<'s>, message: &str, help: Option<String>) -> Typed<'s> {
        if base.ty != Type::UNKNOWN {
            let label = format!("this is `{}`", self.show(base.ty));
            self.script.errors.error(base.span, message).label(label).help_if(help);
        }
        UNKNOWN
    }

    #[inline(never)]
    pub fn address(&mut self, written: &tree::Expression<'s>) -> Typed<'s> {
        let place = self.place(written, "given an address");
        let program = &mut self.script.program;
        let pointer = program.types.intern(Shape::Pointer(place.ty));
        match &place.kind {
            ExpressionKind::Local(local) => self.locals[*local as usize].is_addressed = true,
            ExpressionKind::Global(global) => program.globals[*global as usize].0.is_addressed = true,
            ExpressionKind::Field(base, field) => _ = program.addressed_fields.insert((base.ty, *field)),
            ExpressionKind::Index(parts) => {
                let uses = program.pointers.entry(pointer).or_default();
                uses.into_many |= program.types.is_aggregate(parts[0].ty);
                uses.offset |= !parts[1].is_constant(0);
                if matches!(parts[0].kind, ExpressionKind::Index(_) | ExpressionKind::Dereference(_)) {
                    program.addressed_rows.insert(parts[0].ty);
                }
            }
            _ => {}
        }
        (ExpressionKind::Address(self.script.arena.alloc(place)), pointer)
    }
}
