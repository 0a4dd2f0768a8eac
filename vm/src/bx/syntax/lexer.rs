//! From text to tokens.

use super::tree::BinaryOp;
use crate::bx::diagnostics::Diagnostics;
use crate::bx::source::Span;
use crate::text::{lookalike, shebang_length};

macro_rules! tokens {
    (words { $($word:ident $word_text:literal)* } marks { $($mark:ident $mark_text:literal)* }) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum Token {
            $($word,)*
            $($mark,)*
            Operator(BinaryOp),
            Name,
            Number,
            /// Something that has been reported already.
            Invalid,
            End,
        }

        pub const RESERVED: &[&str] = &[$($word_text),*];

        impl Token {
            /// How a word or a mark is written.
            pub fn spelling(self) -> &'static str {
                match self {
                    $(Self::$word => $word_text,)*
                    $(Self::$mark => $mark_text,)*
                    _ => "",
                }
            }

            fn of_word(text: &str) -> Self {
                match text {
                    $($word_text => Self::$word,)*
                    _ => Self::Name,
                }
            }

            fn of_mark(text: &str) -> Option<Self> {
                match text {
                    $($mark_text => Some(Self::$mark),)*
                    _ => operator(text).map(Self::Operator),
                }
            }
        }
    };
}

tokens! {
    words {
        Def "def" Var "var" Int "int" Bool "bool" Void "void" True "true" False "false" If "if" Else "else"
        While "while" Break "break" Continue "continue" Return "return" Alloc "alloc" Null "null" Struct "struct"
        Type "type" Exception "exception" Raise "raise" Raises "raises" Try "try" Except "except"
    }
    marks {
        OpenParen "(" CloseParen ")" OpenBrace "{" CloseBrace "}" OpenBracket "[" CloseBracket "]" Comma "," Colon ":"
        Semicolon ";" Dot "." Arrow "->" Assign "=" Bang "!" Tilde "~"
    }
}

fn operator(text: &str) -> Option<BinaryOp> {
    use BinaryOp::*;
    Some(match text {
        "||" => Or,
        "&&" => And,
        "|" => BitOr,
        "^" => BitXor,
        "&" => BitAnd,
        "==" => Equal,
        "!=" => NotEqual,
        "<" => Less,
        "<=" => LessOrEqual,
        ">" => Greater,
        ">=" => GreaterOrEqual,
        "<<" => ShiftLeft,
        ">>" => ShiftRight,
        "+" => Add,
        "-" => Subtract,
        "*" => Multiply,
        "/" => Divide,
        "%" => Remainder,
        _ => return None,
    })
}

/// The last token is `End`, which stands just after the one before it.
pub fn tokens(text: &str, errors: &mut Diagnostics) -> Vec<(Token, Span)> {
    let mut tokens: Vec<(Token, Span)> = Vec::with_capacity(text.len() / 4);
    let mut start = shebang_length(text);
    while start < text.len() {
        let (token, length) = next(&text[start..]).unwrap_or_else(|| stray(text, start, errors));
        tokens.extend(token.map(|token| (token, Span { start: start as u32, end: (start + length) as u32 })));
        start += length;
    }
    tokens.push((Token::End, tokens.last().map(|(_, span)| span.after()).unwrap_or_default()));
    tokens
}

/// The token or the gap that `rest` starts with, and its length.
fn next(rest: &str) -> Option<(Option<Token>, usize)> {
    let run = |belongs: fn(u8) -> bool| rest.bytes().position(|byte| !belongs(byte)).unwrap_or(rest.len());
    let in_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    Some(match *rest.as_bytes() {
        [first, ..] if first.is_ascii_whitespace() => (None, run(|byte| byte.is_ascii_whitespace())),
        [b'/', b'/', ..] => (None, run(|byte| byte != b'\n')),
        [b'0'..=b'9', ..] => (Some(Token::Number), run(in_word)),
        [first, ..] if in_word(first) => (Some(Token::of_word(&rest[..run(in_word)])), run(in_word)),
        _ => [2, 1].into_iter().find_map(|length| Some((Some(Token::of_mark(rest.get(..length)?)?), length)))?,
    })
}

/// Reports what starts no token, and reads it as what was probably meant.
fn stray(text: &str, start: usize, errors: &mut Diagnostics) -> (Option<Token>, usize) {
    let rest = &text[start..];
    let span = |length: usize| Span { start: start as u32, end: (start + length) as u32 };
    let found = rest.chars().next().unwrap_or_default();
    let length = rest.len() - rest.trim_start_matches(found).len();
    let (line, code) = (|| rest.find('\n').unwrap_or(rest.len()), u32::from(found));
    match (found, lookalike(found)) {
        ('"' | '\'', _) | (_, Some((_, '"'))) => {
            let body = &rest[found.len_utf8()..];
            let end = body.char_indices().find(|&(_, it)| matches!(it, '"' | '\'' | '\n' | '\u{2018}'..='\u{201f}'));
            let length = found.len_utf8() + end.map_or(body.len(), |(at, it)| at + it.len_utf8());
            errors.error(span(length), "BX has no strings or characters").help("a value is a number or a `bool`");
            (Some(Token::Invalid), length)
        }
        (_, Some((name, plain))) => {
            let help = if plain == ' ' { "type a plain space".into() } else { format!("type `{plain}` instead") };
            errors.error(span(length), format!("this is {name} (U+{code:04X})")).help(help);
            if plain == '-' && rest[length..].starts_with('>') {
                return (Some(Token::Arrow), length + 1);
            }
            (Token::of_mark(&plain.to_string()), length)
        }
        ('#', _) => {
            errors.error(span(1), "unexpected character `#`").help("a comment starts with `//`");
            (None, line())
        }
        (char::REPLACEMENT_CHARACTER | '\0', _) => {
            let help = "save the file as UTF-8, or as UTF-16 with a byte order mark";
            errors.error(span(length), "these bytes are not text").help(help);
            (Some(Token::Invalid), rest.len())
        }
        _ => {
            let error = errors.error(span(length), format!("unexpected character `{}`", found.escape_debug()));
            if found.is_alphabetic() {
                error.help("a name is made of ASCII letters, digits and `_`");
            }
            (Some(Token::Invalid), length)
        }
    }
}
