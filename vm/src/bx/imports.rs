//! Finds and parses the files that a script imports, each once.

use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use bumpalo::Bump;
use hashbrown::HashSet;

use super::diagnostics::Diagnostics;
use super::source::{MOST_BYTES, Sources};
use super::syntax::{self, tree::Script};
use crate::text::Printable;

/// The declarations of the file in `sources`, which is at `path`, and of all that it imports. There are none if some were
/// lost, since every use of their names would then be an error too.
pub fn parse_all<'s>(
    sources: &mut Sources<'s>,
    path: Option<&Path>,
    arena: &'s Bump,
    errors: &mut Diagnostics,
) -> Option<Script<'s>> {
    let (mut script, mut is_whole) = (Script::default(), true);
    let (mut paths, mut seen): (Vec<PathBuf>, _) = (path.map(Into::into).into_iter().collect(), HashSet::new());
    let mut next = 0;
    while let Some(file) = sources.files.get(next) {
        is_whole &= syntax::parse(file.text, &mut script, arena, errors);
        for import in script.imports.drain(..) {
            let Some(importer) = paths.get(next) else {
                let error = errors.error(import.span, "this script cannot import files");
                error.help("the program that compiles it gives it none");
                return None;
            };
            if seen.is_empty() {
                seen.extend(importer.canonicalize());
            }
            let path = beside(importer, import.text);
            let name = path.to_string_lossy();
            let added = match read_once(&path, &mut seen) {
                Ok(None) => continue,
                Ok(Some(contents)) => sources.read(&name, &contents, arena),
                Err(error) => Err(format!("cannot import {}: {error}", Printable(&name))),
            };
            match added {
                Ok(_) => paths.push(path),
                Err(message) => {
                    errors.error(import.span, message).help("the path starts from the folder of the file that imports");
                    is_whole = false;
                }
            }
        }
        next += 1;
    }
    is_whole.then_some(script)
}

/// A script that is run through a link imports from the folder that it really is in.
fn beside(importer: &Path, path: &str) -> PathBuf {
    let real = importer.is_symlink().then(|| importer.canonicalize().ok()).flatten();
    let joined = real.as_deref().unwrap_or(importer).with_file_name(path);
    joined.components().filter(|&part| part != Component::CurDir).collect()
}

/// Errors quote a file's lines, so nothing is read but a script: no other file, by whatever link, and no pipe or device.
fn read_once(path: &Path, seen: &mut HashSet<PathBuf>) -> io::Result<Option<Vec<u8>>> {
    let real = path.canonicalize()?;
    if seen.contains(&real) {
        return Ok(None);
    }
    if !real.is_file() || !real.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("bx")) {
        return Err(io::Error::other("it is not a file whose name ends in `.bx`"));
    }
    let mut contents = Vec::new();
    std::fs::File::open(&real)?.take(MOST_BYTES as u64 + 1).read_to_end(&mut contents)?;
    seen.insert(real);
    Ok(Some(contents))
}
