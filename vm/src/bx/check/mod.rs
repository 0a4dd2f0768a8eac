//! Resolves names, and checks types, returns and exceptions. This file has the declarations.

mod built_in;
mod calls;
mod constants;
mod exceptions;
mod expressions;
mod library;
mod mismatches;
mod operators;
mod places;
mod statements;
mod types;

use bumpalo::Bump;
use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use library::Linker;
use statements::Body;

use super::diagnostics::Diagnostics;
use super::library::Library;
use super::program::{Expression, Program, Variable};
use super::source::Span;
use super::syntax::tree::{self, Name, Script, TypeKind};
use super::types::{Type, Types};

/// A parameter may take two of a Wasm function's 1,000.
const MOST_PARAMETERS: usize = 500;

/// The program, if no error has been reported by now.
pub fn check<'s>(
    mut script: Script<'s>,
    library: Library<'s>,
    arena: &'s Bump,
    errors: &mut Diagnostics,
) -> Option<Program<'s>> {
    let program = Program {
        types: Types::basic(),
        globals: Vec::new(),
        procedures: Vec::new(),
        library: HashMap::new(),
        imports: Vec::new(),
        exceptions: script.exceptions.iter().map(|name| name.text).collect(),
        main: 0,
        has_strings: false,
        handles_built_in: false,
        pointers: HashMap::new(),
        addressed_fields: Default::default(),
        addressed_rows: Default::default(),
    };
    let (aliases, names, constants, folded_bytes, exceptions, built_in_exceptions, signatures) = Default::default();
    let linker = Linker::new(library);
    let mut checker = Checker {
        program,
        arena,
        errors,
        linker,
        aliases,
        names,
        constants,
        folded_bytes,
        exceptions,
        built_in_exceptions,
        signatures,
    };
    checker.declare_names(&script);
    // An alias may need a constant's value, and a constant's type may be an alias.
    checker.evaluate_constants(&script.constants);
    script.aliases.iter().for_each(|(_, ty)| checker.outside(Origin::Script).measure(ty));
    (checker.program.types, checker.aliases) = types::declare_aliases(&script.aliases, checker.errors);
    checker.type_constants(&script.constants);
    script.procedures.iter().for_each(|procedure| checker.declare_signature(procedure, Origin::Script));
    script.globals.iter().for_each(|globals| checker.declare_globals(globals, Origin::Script));
    checker.find_main(&script);
    script.procedures.drain(..).for_each(|procedure| checker.add_procedure(procedure, Origin::Script));
    while let Some(procedure) = checker.linker.unchecked.pop_front() {
        checker.add_procedure(procedure, Origin::Library);
    }
    checker.errors.is_empty().then_some(checker.program)
}

/// What is visible everywhere.
struct Checker<'s, 'e> {
    program: Program<'s>,
    arena: &'s Bump,
    errors: &'e mut Diagnostics,
    linker: Linker<'s>,
    aliases: types::Aliases<'s>,
    names: HashMap<&'s str, (Item, Span)>,
    /// The value of each constant, those at the top of the script first.
    constants: Vec<Expression<'s>>,
    /// The length of all the strings that constant expressions have joined.
    folded_bytes: usize,
    exceptions: HashMap<&'s str, (u32, Span)>,
    /// The index of each that is in use.
    built_in_exceptions: [Option<u32>; 2],
    signatures: Vec<Signature<'s>>,
}

/// Whose code it is. Neither sees the other's names.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Script,
    Library,
}

/// What a name stands for.
#[derive(Clone, Copy)]
enum Item {
    Local(u32),
    Global(u32),
    Constant(u32),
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

/// Each name that some declarations give a value.
fn values<'a, 's>(
    declarations: &'a [tree::Variables<'s>],
) -> impl Iterator<Item = &'s (Name<'s>, tree::Expression<'s>)> + 'a {
    declarations.iter().flat_map(|declaration| declaration.values)
}

impl<'s, 'e> Checker<'s, 'e> {
    /// For checking what stands in no procedure.
    fn outside(&mut self, origin: Origin) -> Body<'_, 's, 'e> {
        Body::new(self, origin)
    }

    fn add_procedure(&mut self, written: tree::Procedure<'s>, origin: Origin) {
        let checked = Body::new(self, origin).procedure(written);
        self.program.procedures.push(checked);
    }

    fn declare_names(&mut self, script: &Script<'s>) {
        for (&name, index) in script.exceptions.iter().zip(0..) {
            declare(&mut self.exceptions, name, index, "exception", self.errors);
        }
        for (procedure, index) in script.procedures.iter().zip(0..) {
            declare(&mut self.names, procedure.name, Item::Procedure(index), "name", self.errors);
        }
        for ((name, _), index) in values(&script.globals).zip(0..) {
            declare(&mut self.names, *name, Item::Global(index), "name", self.errors);
        }
        for ((name, _), index) in values(&script.constants).zip(0..) {
            declare(&mut self.names, *name, Item::Constant(index), "name", self.errors);
        }
    }

    fn declare_signature(&mut self, procedure: &tree::Procedure<'s>, origin: Origin) {
        let (mut parameters, mut seen) = (Vec::new(), HashMap::new());
        for (names, ty) in procedure.parameters {
            let ty = self.passed_type(ty, "parameter", origin);
            names.iter().for_each(|&name| declare(&mut seen, name, (), "parameter", self.errors));
            parameters.extend(names.iter().map(|&name| Variable { name, ty, is_addressed: false }));
        }
        if let Some(extra) = parameters.get(MOST_PARAMETERS) {
            self.errors.error(extra.name.span, format!("a procedure has at most {MOST_PARAMETERS} parameters"));
        }
        let written = procedure.result.as_ref().filter(|ty| !matches!(ty.kind, TypeKind::Void));
        let result = written.map_or(Type::VOID, |ty| self.passed_type(ty, "result", origin));
        let (mut raises, mut seen) = (Vec::new(), HashMap::new());
        for &name in procedure.raises {
            match seen.insert(name.text, name.span) {
                None => raises.extend(self.exception(name, origin)),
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

    fn declare_globals(&mut self, globals: &tree::Variables<'s>, origin: Origin) {
        let ty = self.outside(origin).resolve(&globals.ty);
        for &(name, ref value) in globals.values {
            let value = self.outside(origin).value_of_global(value, ty, globals.ty.span);
            let text =
                if origin == Origin::Script { name.text } else { self.arena.alloc_str(&format!("bx.{}", name.text)) };
            self.program.globals.push((Variable { name: Name { text, ..name }, ty, is_addressed: false }, value));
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

    fn passed_type(&mut self, written: &tree::Type<'s>, role: &str, origin: Origin) -> Type {
        let ty = self.outside(origin).resolve(written);
        if !self.program.types.is_aggregate(ty) {
            return ty;
        }
        let help = format!("pass a pointer: `{}*`", self.program.types.show(ty));
        self.errors.error(written.span, format!("an array or a struct cannot be a {role}")).help(help);
        Type::UNKNOWN
    }
}
