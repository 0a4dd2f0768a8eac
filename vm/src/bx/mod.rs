//! The compiler of BX, the scripting language.
//!
//! A script becomes a standard module that imports only WASI. Its code is plain, since optimizing is the virtual
//! machine's job; the only choices made here are about how data is laid out. The built-in procedures are
//! themselves BX, in `library`, and a module gets those that its script uses.
//!
//! ```
//! let module = patchpoint::bx::compile("answer.bx", b"def main() { print(6 * 7); }")?;
//! assert!(module.starts_with(b"\0asm"));
//!
//! let errors = patchpoint::bx::compile("typo.bx", b"def main() { prnt(1); }").unwrap_err();
//! assert!(errors.to_string().contains("typo.bx:1:14"));
//! # Ok::<(), patchpoint::Error>(())
//! ```

mod check;
mod diagnostics;
mod fault;
mod generate;
mod imports;
mod intrinsics;
mod library;
mod program;
mod source;
mod syntax;
mod types;

use std::path::Path;

use bumpalo::Bump;
use diagnostics::Diagnostics;
pub use diagnostics::InvalidScript;
pub use fault::{Fault, after_trap};
use library::Library;
use source::Sources;

/// Compiles a script to a binary module, whose `_start` runs it. Errors and backtraces call the file `name`.
///
/// It reads no file, so an `import` is an error.
pub fn compile(name: &str, contents: &[u8]) -> Result<Vec<u8>, InvalidScript> {
    compile_at(name, contents, None)
}

/// The same for the `contents` of the script at `path`, and reads the files that it imports. Those may be any `.bx`
/// files that this process can read. If there is no file at `path`, they are still found from its folder.
pub fn compile_with_imports(path: &Path, contents: &[u8]) -> Result<Vec<u8>, InvalidScript> {
    compile_at(&path.to_string_lossy(), contents, Some(path))
}

fn compile_at(name: &str, contents: &[u8], path: Option<&Path>) -> Result<Vec<u8>, InvalidScript> {
    let _span = tracing::debug_span!("compile script", bytes = contents.len()).entered();
    let arena = Bump::new();
    let (mut sources, mut errors) = (Sources::default(), Diagnostics::default());
    sources.read(name, contents, &arena).map_err(|limit| InvalidScript(format!("error: {limit}")))?;
    let module = imports::parse_all(&mut sources, path, &arena, &mut errors)
        .and_then(|script| check::check(script, Library::new(&mut sources), &arena, &mut errors))
        .and_then(|program| generate::generate(&program, &sources, &mut errors));
    module.ok_or_else(|| errors.render(&sources))
}
