//! Checks variables, fields, elements and addresses, and notes what the script does with each type of pointer.

use super::Item;
use super::expressions::{BUILT_IN, Typed, UNKNOWN};
use super::statements::Body;
use crate::bx::program::{Expression, ExpressionKind};
use crate::bx::syntax::tree::{self, Name};
use crate::bx::types::{Shape, Type};

impl<'s> Body<'_, 's, '_> {
    #[inline(never)]
    pub fn variable(&mut self, name: Name<'s>) -> Typed<'s> {
        if let Some(&local) = self.visible.get(name.text) {
            return (ExpressionKind::Local(local), self.locals[local as usize].ty);
        }
        let (item, globals) = (self.script.names.get(name.text), &self.script.program.globals);
        if let Some(&(Item::Global(global), _)) = item {
            return (ExpressionKind::Global(global), globals[global as usize].0.ty);
        }
        if item.is_some() || BUILT_IN.iter().any(|(own, ..)| *own == name.text) {
            let error = self.script.errors.error(name.span, format!("`{}` is a procedure, not a variable", name.text));
            error.help(format!("call it: `{}(…)`", name.text));
            return UNKNOWN;
        }
        let variables = self.visible.keys().copied().chain(globals.iter().map(|(global, _)| global.name.text));
        let meant = self.script.errors.closest(name.text, variables.chain(["true", "false", "null"]));
        self.script.errors.error(name.span, format!("there is no variable named `{}` here", name.text)).suggest(meant);
        UNKNOWN
    }

    /// An expression that must be a place, so that it can be `used` somehow.
    pub fn place(&mut self, written: &tree::Expression<'s>, used: &str) -> Expression<'s> {
        let place = self.expression(written);
        if place.is_place() || place.ty == Type::UNKNOWN {
            return place;
        }
        let error = self.script.errors.error(place.span, format!("this cannot be {used}"));
        error.help("a place is a variable, `*p`, `a[i]`, `s.f` or `p->f`");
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
        let (base, index) = (self.expression(base), self.expression(index));
        let index = self.fit(index, Type::INT, None);
        let element = match self.script.program.types[base.ty] {
            Shape::Array(element, _) => element,
            Shape::Pointer(target) => {
                self.script.program.pointers.entry(base.ty).or_default().indexed |= !index.is_constant(0);
                target
            }
            _ => return self.wrong_base(&base, "only an array or a pointer can be indexed", None),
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
        let Shape::Struct(fields) = &types[ty] else { return self.wrong_base(&base, needs, None) };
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
            let error = self.script.errors.error(base.span, message).label(label);
            help.map(|help| error.help(help));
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
            }
            _ => {}
        }
        (ExpressionKind::Address(self.script.arena.alloc(place)), pointer)
    }
}
