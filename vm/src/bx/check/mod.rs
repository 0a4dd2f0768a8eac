//! Resolves names, and checks types, returns and exceptions. This file has the declarations.

mod expressions;
mod places;
mod statements;
mod types;

use bumpalo::Bump;
use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use statements::Body;

use super::diagnostics::Diagnostics;
use super::program::{ExpressionKind, Program, Variable};
use super::source::Span;
use super::syntax::tree::{self, Name, Script, TypeKind};
use super::types::Type;

/// A parameter may take two of a Wasm function's 1,000.
const MOST_PARAMETERS: usize = 500;

/// The program, if no error has been reported by now.
pub fn check<'s>(script: Script<'s>, arena: &'s Bump, errors: &mut Diagnostics) -> Option<Program<'s>> {
    let (types, aliases) = types::declare_aliases(&script.aliases, errors);
    let program = Program {
        types,
        globals: Vec::new(),
        procedures: Vec::new(),
        exceptions: script.exceptions.iter().map(|name| name.text).collect(),
        main: 0,
        pointers: HashMap::new(),
        addressed_fields: Default::default(),
    };
    let (names, exceptions) = Default::default();
    let mut checker = Checker { program, arena, errors, aliases, names, exceptions, signatures: Vec::new() };
    checker.declare_names(&script);
    script.procedures.iter().for_each(|procedure| checker.declare_signature(procedure));
    checker.declare_globals(&script.globals);
    checker.find_main(&script);
    for (procedure, index) in script.procedures.into_iter().zip(0..) {
        let checked = Body::new(&mut checker, index).procedure(procedure);
        checker.program.procedures.push(checked);
    }
    checker.errors.is_empty().then_some(checker.program)
}

/// What is visible everywhere.
struct Checker<'s, 'e> {
    program: Program<'s>,
    arena: &'s Bump,
    errors: &'e mut Diagnostics,
    aliases: types::Aliases<'s>,
    names: HashMap<&'s str, (Item, Span)>,
    exceptions: HashMap<&'s str, (u32, Span)>,
    signatures: Vec<Signature<'s>>,
}

#[derive(Clone, Copy)]
enum Item {
    Global(u32),
    Procedure(u32),
}

struct Signature<'s> {
    name: Name<'s>,
    parameters: Vec<Variable<'s>>,
    result: Type,
    /// Where the result's type is written.
    result_span: Option<Span>,
    raises: Vec<u32>,
}

/// Adds a name to a namespace, unless it is there already.
fn declare<'s, T>(
    names: &mut HashMap<&'s str, (T, Span)>,
    name: Name<'s>,
    meaning: T,
    kind: &str,
    errors: &mut Diagnostics,
) {
    match names.entry(name.text) {
        Entry::Vacant(entry) => _ = entry.insert((meaning, name.span)),
        Entry::Occupied(entry) => declared_twice(name, entry.get().1, kind, errors),
    }
}

fn declared_twice(name: Name, other: Span, kind: &str, errors: &mut Diagnostics) {
    let (first, second) = if other.start < name.span.start { (other, name.span) } else { (name.span, other) };
    errors.error(second, format!("the {kind} `{}` is declared twice", name.text)).context(first, "first here");
}

impl<'s> Checker<'s, '_> {
    fn declare_names(&mut self, script: &Script<'s>) {
        for (&name, index) in script.exceptions.iter().zip(0..) {
            declare(&mut self.exceptions, name, index, "exception", self.errors);
        }
        for (procedure, index) in script.procedures.iter().zip(0..) {
            declare(&mut self.names, procedure.name, Item::Procedure(index), "name", self.errors);
        }
        for ((name, _), index) in script.globals.iter().flat_map(|globals| globals.values).zip(0..) {
            declare(&mut self.names, *name, Item::Global(index), "name", self.errors);
        }
    }

    fn declare_signature(&mut self, procedure: &tree::Procedure<'s>) {
        let (mut parameters, mut seen) = (Vec::new(), HashMap::new());
        for (names, ty) in procedure.parameters {
            let ty = self.passed_type(ty, "parameter");
            names.iter().for_each(|&name| declare(&mut seen, name, (), "parameter", self.errors));
            parameters.extend(names.iter().map(|&name| Variable { name, ty, is_addressed: false }));
        }
        if let Some(extra) = parameters.get(MOST_PARAMETERS) {
            self.errors.error(extra.name.span, format!("a procedure has at most {MOST_PARAMETERS} parameters"));
        }
        let written = procedure.result.as_ref().filter(|ty| !matches!(ty.kind, TypeKind::Void));
        let result = written.map_or(Type::VOID, |ty| self.passed_type(ty, "result"));
        let (mut raises, mut seen) = (Vec::new(), HashMap::new());
        for &name in procedure.raises {
            match seen.insert(name.text, name.span) {
                None => raises.extend(self.exception(name)),
                Some(first) => {
                    let error = self.errors.error(name.span, format!("`{}` is listed twice", name.text));
                    error.context(first, "first here");
                }
            }
        }
        raises.sort_unstable();
        let result_span = written.map(|ty| ty.span);
        self.signatures.push(Signature { name: procedure.name, parameters, result, result_span, raises });
    }

    fn declare_globals(&mut self, globals: &[tree::Variables<'s>]) {
        for globals in globals {
            let ty = self.resolve(&globals.ty);
            for (name, value) in globals.values {
                use tree::ExpressionKind::{Bool, Null, Number};
                let mut first = 0;
                if !matches!(value.kind, Number(_) | Bool(_) | Null) {
                    let error = self.errors.error(value.span, "a global's value must be a literal");
                    error.help("give it a number, `true`, `false` or `null`, and assign the rest in `main`");
                } else if let ExpressionKind::Constant(bits) =
                    Body::new(self, 0).first_value(value, ty, globals.ty.span).kind
                {
                    first = bits;
                }
                self.program.globals.push((Variable { name: *name, ty, is_addressed: false }, first));
            }
        }
    }

    fn find_main(&mut self, script: &Script<'s>) {
        let Some(&(Item::Procedure(main), span)) = self.names.get("main") else {
            let names = script.procedures.iter().map(|procedure| procedure.name.text);
            let near = self.errors.closest("main", names).map(|name| self.names[name].1);
            let span = self.names.get("main").map(|&(_, span)| span).or(near).unwrap_or_default();
            self.errors.error(span, "the script has no procedure `main`").help("a script starts at `def main() { … }`");
            return;
        };
        self.program.main = main;
        let signature = &self.signatures[main as usize];
        if !signature.parameters.is_empty() || signature.result != Type::VOID || !signature.raises.is_empty() {
            let error = self.errors.error(span, "`main` has no parameters, no result and no `raises`");
            error.help("declare it as `def main() { … }`");
        }
    }

    fn resolve(&mut self, written: &tree::Type<'s>) -> Type {
        let (types, mut largest) = (&mut self.program.types, Type::INT);
        let ty = types::resolve(written, &self.aliases, self.errors, &mut |shape| {
            let ty = types.intern(shape);
            largest = std::cmp::max_by_key(largest, ty, |&ty| types.size(ty));
            ty
        });
        if types::check_size(types, largest, written.span, self.errors) { ty } else { Type::UNKNOWN }
    }

    fn passed_type(&mut self, written: &tree::Type<'s>, role: &str) -> Type {
        let ty = self.resolve(written);
        if !self.program.types.is_aggregate(ty) {
            return ty;
        }
        let help = format!("pass a pointer: `{}*`", self.program.types.show(ty));
        self.errors.error(written.span, format!("an array or a struct cannot be a {role}")).help(help);
        Type::UNKNOWN
    }

    fn exception(&mut self, name: Name<'s>) -> Option<u32> {
        let found = self.exceptions.get(name.text).map(|&(index, _)| index);
        if found.is_none() {
            let meant = self.errors.closest(name.text, self.exceptions.keys().copied());
            let error = self.errors.error(name.span, format!("there is no exception named `{}`", name.text));
            error.help(format!("declare it with `exception {};`", name.text)).suggest(meant);
        }
        found
    }
}
