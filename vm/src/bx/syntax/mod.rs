//! From text to a tree.

mod expressions;
mod lexer;
mod literals;
mod parser;
mod statements;
pub mod tree;
mod types;

use bumpalo::Bump;

use super::diagnostics::Diagnostics;
use super::source::Text;

/// Adds the declarations in `text` to `script`, and says whether none was lost. Reports each mistake and goes on after it.
pub fn parse<'s>(text: Text<'s>, script: &mut tree::Script<'s>, arena: &'s Bump, errors: &mut Diagnostics) -> bool {
    let tokens = lexer::tokens(text, errors);
    parser::Parser::new(text, arena, tokens, errors).script(script)
}
