//! The folded form of the legacy `try`, which the specification's scripts use and the parser does not read.

use wast::lexer::{Lexer, TokenKind};

/// What a pair of parentheses holds.
#[derive(Clone, Copy, PartialEq)]
enum List {
    Try,
    /// A `try` that has its `delegate`, and so needs no `end`.
    Delegating,
    Clause,
    Other,
}

/// The text with each `(try … (do …) (catch …))` written as `try … catch … end`. Every line keeps its number.
pub fn unfold(text: &str) -> String {
    let mut lexer = Lexer::new(text);
    lexer.allow_confusing_unicode(true);
    let is_blank = |kind| matches!(kind, TokenKind::Whitespace | TokenKind::LineComment | TokenKind::BlockComment);
    let mut tokens = lexer.iter(0).map_while(Result::ok).filter(|token| !is_blank(token.kind)).peekable();
    let (mut unfolded, mut copied, mut open) = (String::new(), 0, Vec::new());
    let mut replace = |start: usize, length: usize, with: &str| {
        unfolded.extend([&text[copied..start], with]);
        copied = start + length;
    };
    while let Some(token) = tokens.next() {
        match (token.kind, tokens.peek()) {
            (TokenKind::LParen, Some(head)) => {
                let list = match (head.src(text), open.last_mut()) {
                    ("try", _) => List::Try,
                    ("do" | "catch" | "catch_all", Some(List::Try)) => List::Clause,
                    ("delegate", Some(outer @ List::Try)) => {
                        *outer = List::Delegating;
                        List::Clause
                    }
                    _ => List::Other,
                };
                if list != List::Other {
                    replace(token.offset, 1, " ");
                }
                if (list, head.src(text)) == (List::Clause, "do") {
                    replace(head.offset, 2, "  ");
                }
                open.push(list);
            }
            (TokenKind::RParen, _) => match open.pop() {
                Some(List::Try) => replace(token.offset, 1, " end "),
                Some(List::Delegating | List::Clause) => replace(token.offset, 1, " "),
                _ => {}
            },
            _ => {}
        }
    }
    unfolded + &text[copied..]
}
