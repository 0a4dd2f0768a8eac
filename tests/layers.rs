//! The imports of both crates point one way. This reads their source, since within a crate the compiler allows any.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};

/// Each module may import only from those before it.
const OPTIMIZER: &[&str] = &[
    "wasm",
    "layout",
    "stack_maps",
    "processor",
    "ir",
    "job",
    "analysis",
    "ssa",
    "decode",
    "passes",
    "bytecode",
    "machine",
    "isa",
];
const VM: &[&str] = &[
    "sys",
    "error",
    "config",
    "engine",
    "types",
    "text",
    "module",
    "code",
    "runtime",
    "execute",
    "image",
    "cache",
    "tiering",
    "api",
    "component",
    "inspect",
    "bx",
    "wasi",
];

/// The places in `vm/src` that may call the operating system. WASI is a system interface itself.
const KNOW_THE_SYSTEM: &[&str] = &["sys", "wasi", "bin"];

struct SourceFile {
    /// Below the crate's `src`.
    path: PathBuf,
    text: String,
}

impl SourceFile {
    fn all_of(package: &str) -> Vec<Self> {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(package).join("src");
        let (mut pending, mut files) = (vec![root.clone()], Vec::new());
        while let Some(path) = pending.pop() {
            if path.is_dir() {
                pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                files.push(Self {
                    text: fs::read_to_string(&path).unwrap(),
                    path: path.strip_prefix(&root).unwrap().into(),
                });
            }
        }
        files
    }

    /// The module of the crate's root that it is part of.
    fn layer(&self) -> &str {
        Path::new(self.path.iter().next().unwrap()).file_stem().unwrap().to_str().unwrap()
    }

    /// Its tokens. Comments are gone, and documentation is a literal.
    fn tokens(&self) -> Vec<String> {
        fn flatten(stream: TokenStream) -> Vec<String> {
            let parts = |tree| match tree {
                TokenTree::Group(group) => [vec!["{".into()], flatten(group.stream()), vec!["}".into()]].concat(),
                other => vec![other.to_string()],
            };
            stream.into_iter().flat_map(parts).collect()
        }
        flatten(self.text.parse().unwrap())
    }

    /// The first name of each path from the crate's root, be that reached by `crate` or by `super`.
    fn imports(&self) -> Vec<String> {
        let depth = self.path.iter().count() - usize::from(self.path.ends_with("mod.rs"));
        let up = ["super", ":", ":"].repeat(depth);
        let tokens = self.tokens();
        let mut names = Vec::new();
        for start in 0..tokens.len() {
            let prefixes = [&["crate", ":", ":"][..], &up].into_iter();
            for prefix in prefixes.filter(|prefix| tokens[start..].iter().take(prefix.len()).eq(prefix.iter())) {
                names.extend(first_names(&tokens[start + prefix.len()..]));
            }
        }
        names
    }
}

/// The name that these tokens start with, or the first of each path in the list that they start with.
fn first_names(tokens: &[String]) -> Vec<String> {
    if tokens[0] != "{" {
        return vec![tokens[0].clone()];
    }
    let (mut names, mut depth) = (Vec::new(), 0);
    for [token, next] in tokens.array_windows() {
        depth += i32::from(token == "{") - i32::from(token == "}");
        match depth {
            0 => break,
            1 if (token == "{" || token == ",") && next != "}" => names.push(next.clone()),
            _ => {}
        }
    }
    names
}

/// What each file takes from a later layer than its own.
fn breaches(files: &[SourceFile], order: &[&str]) -> Vec<String> {
    let root = files.iter().find(|file| file.layer() == "lib").unwrap().tokens();
    let mut homes: BTreeMap<String, String> = order.iter().map(|&layer| (layer.into(), layer.into())).collect();
    for start in (0..root.len()).filter(|&start| root[start] == "use") {
        homes.extend(first_names(&root[start + 4..]).into_iter().map(|name| (name, root[start + 1].clone())));
    }
    let rank =
        |layer: &str| order.iter().position(|&own| own == layer).unwrap_or_else(|| panic!("{layer} has no place"));
    let mut breaches = Vec::new();
    for file in files.iter().filter(|file| !["lib", "bin"].contains(&file.layer())) {
        let own = rank(file.layer());
        let is_later = |name: &String| homes.get(name).is_some_and(|home| rank(home) > own);
        breaches
            .extend(file.imports().into_iter().filter(is_later).map(|name| format!("{}: {name}", file.path.display())));
    }
    breaches
}

#[test]
fn the_optimizer_imports_one_way() {
    assert_eq!(breaches(&SourceFile::all_of("optimizer"), OPTIMIZER), [""; 0]);
}

#[test]
fn the_vm_imports_one_way() {
    assert_eq!(breaches(&SourceFile::all_of("vm"), VM), [""; 0]);
}

#[test]
fn an_import_from_a_later_layer_is_found_however_it_is_written() {
    let file = |path: &str, text: &str| SourceFile { path: path.into(), text: text.into() };
    let files = [
        file("lib.rs", "pub use high::{Shown, Other};"),
        file("low/a.rs", "use crate::{low::{high, b}, high::Thing}; // crate::high"),
        file("low/b.rs", "fn f(_: crate::Shown, _: super::high) {}"),
        file("low/mod.rs", "use super::high;"),
        file("high.rs", "use crate::low;"),
    ];
    assert_eq!(breaches(&files, &["low", "high"]), ["low/a.rs: high", "low/b.rs: Shown", "low/mod.rs: high"]);
}

#[test]
fn only_a_few_places_know_the_operating_system() {
    let names_it = |three: &[String]| ["libc", "rustix", "os"].contains(&&*three[0]) && three[1..] == [":", ":"];
    let files = SourceFile::all_of("vm").into_iter().filter(|file| file.tokens().windows(3).any(names_it));
    let strays =
        files.map(|file| file.path).filter(|path| !KNOW_THE_SYSTEM.iter().any(|place| path.starts_with(place)));
    assert_eq!(strays.collect::<Vec<_>>(), Vec::<PathBuf>::new());
}
