//! From written types to [`Types`].
//!
//! Aliases may refer to each other, so together they form a graph with cycles. Two of its nodes are one type if nothing
//! tells them apart, however far their parts are followed: the graph is minimized as an automaton is. After that, a new
//! type is equal to an old one exactly if their shapes are.

use hashbrown::HashMap;

use super::statements::Body;
use super::{Origin, declare};
use crate::bx::diagnostics::Diagnostics;
use crate::bx::source::Span;
use crate::bx::syntax::tree::{self, Name, TypeKind};
use crate::bx::types::{MOST_VALUES, Shape, Type, Types};

/// A field may take two of a Wasm struct's 10,000.
const MOST_FIELDS: usize = 5000;

/// The type of each alias, and where it is declared.
pub type Aliases<'s> = HashMap<&'s str, (Type, Span)>;

/// The types whose names are not reserved, so that an alias may take their place.
const UNRESERVED: [(&str, Type); 2] = [("float", Type::FLOAT), ("string", Type::STRING)];

impl<'s> Body<'_, 's, '_> {
    pub fn resolve(&mut self, written: &tree::Type<'s>) -> Type {
        self.measure(written);
        let script = &mut *self.script;
        let aliases = if self.origin == Origin::Script { &script.aliases } else { &script.linker.aliases };
        let (types, mut largest) = (&mut script.program.types, Type::INT);
        let ty = resolve(written, aliases, script.errors, &mut |shape| {
            let ty = types.intern(shape);
            largest = std::cmp::max_by_key(largest, ty, |&ty| types.size(ty));
            ty
        });
        script.program.has_strings |= matches!(ty, Type::STRING | Type::BYTES);
        if check_size(types, largest, written.span, script.errors) { ty } else { Type::UNKNOWN }
    }

    /// Works out the length of each array in a type.
    pub fn measure(&mut self, written: &tree::Type<'s>) {
        match written.kind {
            TypeKind::Pointer(target) => self.measure(target),
            TypeKind::Array(element, length) => {
                self.measure(element);
                length.value.set(self.length_of_array(&length.written, written.span));
            }
            TypeKind::Struct(fields) => fields.iter().for_each(|(_, ty)| self.measure(ty)),
            _ => {}
        }
    }
}

/// The type that `written` stands for, once it has been measured. `add` makes one that has parts.
fn resolve<'s>(
    written: &tree::Type<'s>,
    aliases: &Aliases<'s>,
    errors: &mut Diagnostics,
    add: &mut impl FnMut(Shape<'s>) -> Type,
) -> Type {
    let shape = match &written.kind {
        TypeKind::Int => return Type::INT,
        TypeKind::Bool => return Type::BOOL,
        TypeKind::Void => {
            errors.error(written.span, "no value has the type `void`");
            return Type::UNKNOWN;
        }
        TypeKind::Named(name) => {
            let built_in = || UNRESERVED.iter().find(|(own, _)| own == name).map(|&(_, ty)| ty);
            return aliases.get(name).map(|&(ty, _)| ty).or_else(built_in).unwrap_or_else(|| {
                let meant = match *name {
                    "double" | "real" => Some("float"),
                    "str" | "text" => Some("string"),
                    "char" | "byte" | "long" | "integer" => Some("int"),
                    _ => None,
                };
                let meant =
                    errors.closest(name, aliases.keys().copied().chain(["int", "bool", "float", "string"])).or(meant);
                errors.error(written.span, format!("there is no type named `{name}`")).suggest(meant);
                Type::UNKNOWN
            });
        }
        TypeKind::Pointer(target) => Shape::Pointer(resolve(target, aliases, errors, add)),
        TypeKind::Array(element, length) => Shape::Array(resolve(element, aliases, errors, add), length.value.get()),
        TypeKind::Struct(fields) => {
            if fields.len() > MOST_FIELDS {
                errors.error(written.span, format!("this struct has more than the limit of {MOST_FIELDS} fields"));
            }
            let mut seen = HashMap::new();
            let fields = fields.iter().map(|(name, ty)| {
                declare(&mut seen, *name, (), "field", errors);
                (name.text, resolve(ty, aliases, errors, add))
            });
            Shape::Struct(fields.collect())
        }
    };
    add(shape)
}

/// Whether a value of a type is within the limit, which is reported if not.
pub fn check_size(types: &Types, ty: Type, span: Span, errors: &mut Diagnostics) -> bool {
    let fits = types.size(ty) <= MOST_VALUES;
    if !fits {
        errors.error(span, format!("this type holds more than the limit of {MOST_VALUES} values"));
    }
    fits
}

/// The types that a script's aliases name.
pub fn declare_aliases<'s>(
    written: &[(Name<'s>, tree::Type<'s>)],
    errors: &mut Diagnostics,
) -> (Types<'s>, Aliases<'s>) {
    // Until the graph is minimal a `Type` is one of its nodes: the basic types, the aliases, and what those are made of.
    let first_alias = Types::BASIC.len();
    let mut aliases = Aliases::new();
    for (index, (name, _)) in written.iter().enumerate() {
        declare(&mut aliases, *name, Type((first_alias + index) as u32), "type", errors);
    }
    let mut nodes = Types::BASIC.map(Shape::Basic).to_vec();
    nodes.resize(first_alias + written.len(), nodes[Type::UNKNOWN.index()].clone());
    let mut add = |shape| {
        nodes.push(shape);
        Type(nodes.len() as u32 - 1)
    };
    let meanings: Vec<Type> = written.iter().map(|(_, ty)| resolve(ty, &aliases, errors, &mut add)).collect();

    let mut sizes = vec![1; nodes.len()];
    let (order, endless) = parts_first(&nodes, &meanings);
    for node in order {
        match meanings.get(node.wrapping_sub(first_alias)) {
            Some(_) if endless[node] => {
                let name = written[node - first_alias].0;
                let error = errors.error(name.span, format!("the type `{}` contains itself", name.text));
                error.help(format!("a cycle must pass through a pointer, such as `{}*`", name.text));
            }
            Some(meaning) => (nodes[node], sizes[node]) = (nodes[meaning.index()].clone(), sizes[meaning.index()]),
            None => sizes[node] = nodes[node].size(|part| sizes[part.index()]),
        }
    }

    let classes = minimize(&nodes);
    let mut representatives = vec![0; classes.iter().max().map_or(0, |&last| last as usize + 1)];
    classes.iter().enumerate().for_each(|(node, &class)| representatives[class as usize] = node);
    let class_of = |node: Type| Type(classes[node.index()]);
    let mut types = Types::new(representatives.iter().map(|&node| (nodes[node].map(class_of), sizes[node])));
    aliases.values_mut().for_each(|(ty, _)| *ty = class_of(*ty));
    for (name, ty) in written {
        let (alias, _) = aliases.get_mut(name.text).expect("every alias was declared");
        types.name(*alias, name.text);
        if !check_size(&types, *alias, ty.span, errors) {
            *alias = Type::UNKNOWN;
        }
    }
    (types, aliases)
}

/// The nodes, each after those that it holds by value, and which aliases are met again among their own parts.
fn parts_first(nodes: &[Shape], meanings: &[Type]) -> (Vec<usize>, Vec<bool>) {
    let first_alias = Types::BASIC.len();
    let [mut entered, mut done, mut endless] = [(); 3].map(|()| vec![false; nodes.len()]);
    let mut order = Vec::with_capacity(nodes.len());
    let mut stack: Vec<_> = (0..nodes.len()).rev().map(|node| (node, false)).collect();
    while let Some((node, is_leaving)) = stack.pop() {
        if is_leaving {
            done[node] = true;
            order.push(node);
        } else if std::mem::replace(&mut entered[node], true) {
            endless[node] |= !done[node];
        } else {
            let parts = nodes[node].parts().filter(|_| !matches!(nodes[node], Shape::Pointer(_)));
            let parts = parts.chain(meanings.get(node.wrapping_sub(first_alias)).copied());
            stack.push((node, true));
            stack.extend(parts.map(|part| (part.index(), false)));
        }
    }
    (order, endless)
}

/// Numbers the classes of equal nodes, with the basic types in their places. It starts from the nodes' own shapes, and
/// looks again only at those whose parts have moved to another class.
fn minimize(nodes: &[Shape]) -> Vec<u32> {
    let mut users = vec![Vec::new(); nodes.len()];
    let (mut outlines, mut members) = (HashMap::new(), Vec::new());
    let mut classes = Vec::with_capacity(nodes.len());
    for (node, shape) in nodes.iter().enumerate() {
        shape.parts().for_each(|part| users[part.index()].push(node));
        let count = outlines.len() as u32;
        classes.push(*outlines.entry(shape.map(|_| Type::INT)).or_insert(count));
        members.resize(outlines.len(), 0);
        members[classes[node] as usize] += 1;
    }
    let mut suspects: Vec<usize> = (0..nodes.len()).collect();
    while !suspects.is_empty() {
        let key = |node: usize| [node].into_iter().chain(nodes[node].parts().map(Type::index)).map(|it| classes[it]);
        let mut keyed: Vec<(Vec<u32>, usize)> = suspects.drain(..).map(|node| (key(node).collect(), node)).collect();
        keyed.sort_unstable();
        keyed.dedup();
        for class in keyed.chunk_by(|a, b| a.0[0] == b.0[0]) {
            let old = class[0].0[0] as usize;
            let mut groups: Vec<_> = class.chunk_by(|a, b| a.0 == b.0).collect();
            // The members that are not suspects keep the number. If there are none, the largest group does.
            if class.len() == members[old] {
                groups.sort_by_key(|group| group.len());
                groups.pop();
            }
            for group in groups {
                for &(_, node) in group {
                    classes[node] = members.len() as u32;
                    suspects.extend(&users[node]);
                }
                members[old] -= group.len();
                members.push(group.len());
            }
        }
    }
    classes
}
