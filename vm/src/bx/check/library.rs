//! Takes from the library what a script needs. A declaration there is parsed and checked when its name is first used.

use std::collections::VecDeque;

use hashbrown::HashMap;

use super::exceptions::BUILT_IN_EXCEPTIONS;
use super::types::Aliases;
use super::{Checker, Item, Origin};
use crate::bx::fault::{Cause, LONGEST_SUBJECT};
use crate::bx::library::Library;
use crate::bx::program::{Expression, ExpressionKind};
use crate::bx::source::Span;
use crate::bx::syntax::{self, tree};
use crate::bx::types::Type;

pub struct Linker<'s> {
    library: Library<'s>,
    names: HashMap<&'s str, Item>,
    pub aliases: Aliases<'s>,
    /// The procedures that have an index and a signature, but no body yet, in the order of those indices.
    pub unchecked: VecDeque<tree::Procedure<'s>>,
}

impl<'s> Linker<'s> {
    pub fn new(library: Library<'s>) -> Self {
        let aliases = [("bytes", (Type::BYTES, Span::default()))].into_iter().collect();
        Self { library, names: HashMap::new(), aliases, unchecked: VecDeque::new() }
    }
}

/// The integers that the library shares with the compiler.
fn shared_constant(name: &str) -> Option<i64> {
    let causes = Cause::ALL.iter().map(|&(name, cause)| (name, cause as i64));
    let bits = BUILT_IN_EXCEPTIONS.iter().zip(0..).map(|(&(name, _), position)| (name, 1 << position));
    let mut all = causes.chain(bits).chain([("LONGEST_SUBJECT", LONGEST_SUBJECT as i64)]);
    all.find(|&(own, _)| own == name).map(|(_, value)| value)
}

impl<'s> Checker<'s, '_> {
    /// What a name means in the library.
    pub fn library_item(&mut self, name: &'s str) -> Option<Item> {
        if let Some(&item) = self.linker.names.get(name) {
            return Some(item);
        }
        let mut parsed = tree::Script::default();
        if let Some(text) = self.linker.library.declaration(name) {
            syntax::parse(text, &mut parsed, self.arena, self.errors);
        }
        let item = if let Some(procedure) = parsed.procedures.pop() {
            let index = self.signatures.len() as u32;
            self.declare_signature(&procedure, Origin::Library);
            self.linker.unchecked.push_back(procedure);
            self.program.library.insert(name, index);
            Item::Procedure(index)
        } else if let Some(global) = parsed.globals.pop() {
            self.declare_globals(&global, Origin::Library);
            Item::Global(self.program.globals.len() as u32 - 1)
        } else if let Some(constant) = parsed.constants.pop() {
            let mut body = self.outside(Origin::Library);
            let (value, ty) = (body.value_of_constant(&constant.values[0].1), body.type_of_constants(&constant.ty));
            let value = body.typed_constant(value, ty, constant.ty.span);
            self.add_constant(value)
        } else {
            let kind = ExpressionKind::Constant(shared_constant(name)?);
            self.add_constant(Expression { kind, ty: Type::INT, span: Span::default() })
        };
        self.linker.names.insert(name, item);
        Some(item)
    }

    /// The index of a procedure that the compiler knows the library to have.
    pub fn library_procedure(&mut self, name: &'s str) -> u32 {
        let Some(Item::Procedure(index)) = self.library_item(name) else { unreachable!("the library has no `{name}`") };
        index
    }
}
