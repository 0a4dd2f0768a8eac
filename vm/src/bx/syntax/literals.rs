//! The values of numbers, strings and characters. One that is wrong is reported, and read as some other.

use super::lexer::not_text;
use super::parser::Parser;
use crate::bx::source::{Span, Text};

impl<'s> Parser<'s, '_> {
    /// One that is written after a minus may be the lowest integer.
    pub fn number(&mut self, is_negative: bool) -> i64 {
        let (written, span) = (self.spelling(), self.advance());
        let hexadecimal = written.strip_prefix("0x").or(written.strip_prefix("0X"));
        let (digits, sign) = (hexadecimal.unwrap_or(written), if is_negative { -1 } else { 1 });
        let value = match hexadecimal {
            Some(digits) => u64::from_str_radix(digits, 16).ok().map(|bits| (bits as i64).wrapping_mul(sign)),
            None => digits.parse::<i128>().ok().and_then(|value| i64::try_from(i128::from(sign) * value).ok()),
        };
        value.unwrap_or_else(|| {
            let radix = if hexadecimal.is_some() { 16 } else { 10 };
            if digits.is_empty() || !digits.chars().all(|digit| digit.is_digit(radix)) {
                self.no_number(span);
            } else if hexadecimal.is_some() {
                self.errors.error(span, "this number is too large").help("an `int` has 16 hexadecimal digits");
            } else {
                let range = format!("an `int` is between {} and {}", i64::MIN, i64::MAX);
                self.errors.error(span, "this number is too large").help(range);
            }
            1
        })
    }

    pub fn float(&mut self) -> f64 {
        let (written, span) = (self.spelling(), self.advance());
        let is_digit = |byte: char| byte.is_ascii_digit();
        let lacks_digit = |(whole, rest): (&str, &str)| whole.is_empty() || !rest.starts_with(is_digit);
        match written.parse::<f64>() {
            Err(_) => self.no_number(span),
            Ok(value) if value.is_infinite() => {
                self.errors
                    .error(span, "this number is too large")
                    .help(format!("a `float` is at most {:e}", f64::MAX));
            }
            Ok(value) if written.split_once('.').is_some_and(lacks_digit) => {
                self.errors.error(span, "a point has a digit on each side").help(format!("write `{value:?}`"));
            }
            Ok(value) => return value,
        }
        1.0
    }

    fn no_number(&mut self, span: Span) {
        let help = "numbers look like `42`, `0x2a`, `1.5` or `2e-3`, and a name does not start with a digit";
        self.errors.error(span, "this is neither a number nor a name").help(help);
    }

    pub fn character(&mut self) -> i64 {
        let (written, span, text) = (self.spelling(), self.span(), self.text());
        if let [byte] = *text.as_bytes() {
            return byte.into();
        }
        let error = self.errors.error(span, format!("a character is one byte, and this has {}", text.len()));
        error.help(format!("a string has double quotes: `\"{}\"`", &written[1..written.len() - 1]));
        1
    }

    /// What is between the quotes, with its escapes replaced.
    pub fn text(&mut self) -> &'s str {
        let (written, span) = (self.spelling(), self.advance());
        let inside = Text { text: &written[1..written.len() - 1], start: span.start + 1 };
        if let Some((at, found)) = inside.text.match_indices(char::REPLACEMENT_CHARACTER).next() {
            not_text(inside.span(at..at + found.len()), self.errors);
            return "?";
        }
        let (mut value, mut rest) = (String::new(), inside.text);
        while let Some((plain, escaped)) = rest.split_once('\\') {
            let Some((character, after)) = escape(escaped) else {
                let (at, letter) = (inside.text.len() - escaped.len(), escaped.chars().next().unwrap_or_default());
                let help = match letter {
                    'u' => r"write a Unicode character in hexadecimal, as in `\u{e9}`",
                    _ => r#"the escapes are `\n`, `\r`, `\t`, `\\`, `\"`, `\'`, and Unicode characters as in `\u{1b}`"#,
                };
                self.errors.error(inside.span(at - 1..at + letter.len_utf8()), "this is no escape").help(help);
                return "?";
            };
            value += plain;
            value.push(character);
            rest = after;
        }
        if value.is_empty() { rest } else { self.arena.alloc_str(&(value + rest)) }
    }
}

/// The character that what follows a backslash stands for, and the rest.
fn escape(text: &str) -> Option<(char, &str)> {
    if let Some((digits, rest)) = text.strip_prefix("u{").and_then(|rest| rest.split_once('}')) {
        let code = u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))?;
        return Some((char::from_u32(code)?, rest));
    }
    let character = match text.bytes().next()? {
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        same @ (b'\\' | b'"' | b'\'') => same.into(),
        _ => return None,
    };
    Some((character, &text[1..]))
}
