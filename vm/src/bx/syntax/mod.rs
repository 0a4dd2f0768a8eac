//! From text to a tree.

mod expressions;
mod lexer;
mod parser;
mod statements;
pub mod tree;

use bumpalo::Bump;

use super::diagnostics::Diagnostics;

/// Reports each mistake and goes on after it. There is no tree if a declaration was lost, since every use of its name
/// would then be an error too.
pub fn parse<'s>(text: &'s str, arena: &'s Bump, errors: &mut Diagnostics) -> Option<tree::Script<'s>> {
    let tokens = lexer::tokens(text, errors);
    parser::Parser::new(text, arena, tokens, errors).script()
}
