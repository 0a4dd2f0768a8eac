//! From text to tokens.

use super::tree::BinaryOp;
use crate::bx::diagnostics::Diagnostics;
use crate::bx::source::{Span, Text};
use crate::text::{lookalike, shebang_length};

macro_rules! tokens {
    (words { $($word:ident $word_text:literal)* } marks { $($mark:ident $mark_text:literal)* }) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum Token {
            $($word,)*
            $($mark,)*
            Operator(BinaryOp),
            /// `+=` and its kin.
            Update(BinaryOp),
            Name,
            Number,
            Float,
            /// These two have their quotes, and are closed.
            Text,
            Character,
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
                    _ => operator(text).map(Self::Operator).or_else(|| {
                        operator(text.strip_suffix('=')?).filter(|op| !op.compares()).map(Self::Update)
                    }),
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
pub fn tokens(source: Text, errors: &mut Diagnostics) -> Vec<(Token, Span)> {
    let text = source.text;
    let mut tokens: Vec<(Token, Span)> = Vec::with_capacity(text.len() / 4);
    let mut start = shebang_length(text);
    while start < text.len() {
        let (token, length) = next(&text[start..]).unwrap_or_else(|| stray(source, start, errors));
        tokens.extend(token.map(|token| (token, source.span(start..start + length))));
        start += length;
    }
    tokens.push((Token::End, tokens.last().map_or(source.span(0..0), |(_, span)| span.after())));
    tokens
}

/// The token or the gap that `rest` starts with, and its length.
fn next(rest: &str) -> Option<(Option<Token>, usize)> {
    let run = |belongs: fn(u8) -> bool| rest.bytes().position(|byte| !belongs(byte)).unwrap_or(rest.len());
    Some(match *rest.as_bytes() {
        [first, ..] if first.is_ascii_whitespace() => (None, run(|byte| byte.is_ascii_whitespace())),
        [b'/', b'/', ..] => (None, run(|byte| byte != b'\n')),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => number(rest.as_bytes()),
        [b'"', ..] => (Some(Token::Text), quoted(rest.as_bytes())?),
        [b'\'', ..] => (Some(Token::Character), quoted(rest.as_bytes())?),
        [first, ..] if in_word(first) => (Some(Token::of_word(&rest[..run(in_word)])), run(in_word)),
        [_, _, b'=', ..] if Token::of_mark(&rest[..3]).is_some() => (Token::of_mark(&rest[..3]), 3),
        _ => [2, 1].into_iter().find_map(|length| Some((Some(Token::of_mark(rest.get(..length)?)?), length)))?,
    })
}

fn in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// A number takes in all the letters and points after it, so that a wrong one is one mistake.
fn number(rest: &[u8]) -> (Option<Token>, usize) {
    let is_hexadecimal = matches!(rest, [b'0', b'x' | b'X', ..]);
    let is_exponent = |at: usize| !is_hexadecimal && rest[at].eq_ignore_ascii_case(&b'e');
    let belongs = |at: usize| in_word(rest[at]) || rest[at] == b'.' || b"+-".contains(&rest[at]) && is_exponent(at - 1);
    let length = (0..rest.len()).find(|&at| !belongs(at)).unwrap_or(rest.len());
    let is_float = (0..length).any(|at| rest[at] == b'.' || is_exponent(at));
    (Some(if is_float { Token::Float } else { Token::Number }), length)
}

/// The length of what is between two like quotes on one line, with those.
fn quoted(rest: &[u8]) -> Option<usize> {
    let mut at = 1;
    while *rest.get(at).filter(|&&byte| byte != b'\n')? != rest[0] {
        at += 1 + usize::from(rest[at] == b'\\' && rest.get(at + 1) != Some(&b'\n'));
    }
    Some(at + 1)
}

/// Reports what starts no token, and reads it as what was probably meant.
fn stray(source: Text, start: usize, errors: &mut Diagnostics) -> (Option<Token>, usize) {
    let rest = &source.text[start..];
    let span = |length: usize| source.span(start..start + length);
    let found = rest.chars().next().unwrap_or_default();
    let length = rest.len() - rest.trim_start_matches(found).len();
    let (line, code) = (|| rest.find('\n').unwrap_or(rest.len()), u32::from(found));
    match (found, lookalike(found)) {
        ('"' | '\'', _) => {
            let error = errors.error(span(line()), format!("this `{found}` is not closed on its line"));
            error.help("a line break in a string is written `\\n`, and a backslash `\\\\`");
            (Some(Token::Invalid), line())
        }
        (_, Some((name, '"'))) => {
            let body = &rest[found.len_utf8()..];
            let end = body.char_indices().find(|&(_, it)| matches!(it, '"' | '\'' | '\n' | '\u{2018}'..='\u{201f}'));
            let length = found.len_utf8() + end.map_or(body.len(), |(at, it)| at + it.len_utf8());
            let error = errors.error(span(found.len_utf8()), format!("this is {name} (U+{code:04X})"));
            error.help("type `\"` around a string, or `'` around a character");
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
            let help = match rest.split(' ').next() {
                Some("#include") => "another file is read with `import \"file.bx\";`",
                Some("#define") => "a constant is declared as in `const SIZE = 10 : int;`",
                _ => "a comment starts with `//`",
            };
            errors.error(span(1), "unexpected character `#`").help(help);
            (None, line())
        }
        (char::REPLACEMENT_CHARACTER | '\0', _) => {
            not_text(span(length), errors);
            (Some(Token::Invalid), rest.len())
        }
        _ => {
            let error = errors.error(span(length), format!("unexpected character `{}`", found.escape_debug()));
            if found.is_alphabetic() {
                error.help("a name is made of ASCII letters, digits and `_`");
            } else if found == '?' {
                error.help("BX has no `?:`: use `if`");
            }
            (Some(Token::Invalid), length)
        }
    }
}

pub fn not_text(span: Span, errors: &mut Diagnostics) {
    errors.error(span, "these bytes are not text").help("save the file as UTF-8, or as UTF-16 with a byte order mark");
}
