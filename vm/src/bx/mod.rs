//! The compiler of BX, the scripting language.
//!
//! A script becomes a standard module that imports only WASI. Its code is plain, since optimizing is the virtual
//! machine's job; the only choices made here are about how data is laid out.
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
mod program;
mod source;
mod syntax;
mod types;

use bumpalo::Bump;
use diagnostics::Diagnostics;
pub use diagnostics::InvalidScript;
pub use fault::{Fault, after_trap};
use source::ScriptText;

/// Compiles a script to a binary module, whose `_start` runs it. Errors and backtraces call the file `name`.
pub fn compile(name: &str, contents: &[u8]) -> Result<Vec<u8>, InvalidScript> {
    let _span = tracing::debug_span!("compile script", bytes = contents.len()).entered();
    let source = ScriptText::new(name, contents)?;
    let (arena, mut errors) = (Bump::new(), Diagnostics::default());
    let module = syntax::parse(&source.text, &arena, &mut errors)
        .and_then(|script| check::check(script, &arena, &mut errors))
        .and_then(|program| generate::generate(&program, &source, &mut errors));
    module.ok_or_else(|| errors.render(&source))
}
