//! The folded form of the legacy `try`, which Binaryen prints and the parser does not read.
//!
//! `(try … (do …) (catch …))` becomes `(end try … catch …)`, since a folded instruction comes after what it holds.

use std::borrow::Cow;

use wast::lexer::{Lexer, TokenKind};

/// What is put before each `try`. One that delegates has no `end`.
const END: &str = "end ";
const NO_END: &str = "nop ";

/// What a pair of parentheses holds.
#[derive(Clone, Copy, PartialEq)]
enum List {
    /// With the offset of its [`END`].
    Try(usize),
    Clause,
    Other,
}

/// A text without that form.
pub struct Unfolded<'t> {
    pub text: Cow<'t, str>,
    /// Where it has each word that was added, in order. All else that differs became spaces.
    added: Vec<usize>,
}

impl<'t> Unfolded<'t> {
    pub fn new(text: &'t str) -> Self {
        if !text.contains("try") {
            return Self { text: text.into(), added: Vec::new() };
        }
        let mut lexer = Lexer::new(text);
        lexer.allow_confusing_unicode(true);
        let is_blank = |kind| matches!(kind, TokenKind::Whitespace | TokenKind::LineComment | TokenKind::BlockComment);
        let mut tokens = lexer.iter(0).map_while(Result::ok).filter(|token| !is_blank(token.kind)).peekable();
        let (mut unfolded, mut added, mut copied, mut open) = (String::new(), Vec::new(), 0, Vec::new());
        let mut replace = |unfolded: &mut String, start: usize, length: usize, with: &str| {
            unfolded.extend([&text[copied..start], with]);
            copied = start + length;
        };
        while let Some(token) = tokens.next() {
            match (token.kind, tokens.peek()) {
                (TokenKind::LParen, Some(head)) => open.push(match (head.src(text), open.last()) {
                    ("try", _) => {
                        replace(&mut unfolded, head.offset, 0, END);
                        added.push(unfolded.len() - END.len());
                        List::Try(unfolded.len() - END.len())
                    }
                    (clause @ ("do" | "catch" | "catch_all" | "delegate"), Some(&List::Try(end))) => {
                        replace(&mut unfolded, token.offset, 1, " ");
                        match clause {
                            "do" => replace(&mut unfolded, head.offset, 2, "  "),
                            "delegate" => unfolded.replace_range(end..end + END.len(), NO_END),
                            _ => {}
                        }
                        List::Clause
                    }
                    _ => List::Other,
                }),
                (TokenKind::RParen, _) if open.pop() == Some(List::Clause) => {
                    replace(&mut unfolded, token.offset, 1, " ")
                }
                _ => {}
            }
        }
        Self { text: (unfolded + &text[copied..]).into(), added }
    }

    /// Where the original has what is at `offset`. An added word stands for its `try`.
    pub fn original_offset(&self, offset: usize) -> usize {
        offset - END.len() * self.added.partition_point(|&start| start + END.len() <= offset)
    }
}
