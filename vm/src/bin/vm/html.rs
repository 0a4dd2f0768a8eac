//! What the pages of `vm report` and `vm explain` share. Each is one file that loads nothing.

use std::fmt::{self, Display, Write};

use crate::terminal;

/// A whole page.
pub fn page(title: &str, body: impl Display) -> impl Display {
    fmt::from_fn(move |f| {
        write!(f, "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n")?;
        writeln!(f, "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">")?;
        writeln!(f, "<title>{0}</title>\n<style>\n{1}</style>\n<h1>{0}</h1>", text(title), include_str!("page.css"))?;
        write!(f, "{body}</html>")
    })
}

/// Text that stays text, in an element or in a quoted attribute.
pub fn text(source: &str) -> impl Display {
    fmt::from_fn(move |f| {
        for (number, line) in source.lines().enumerate() {
            if number > 0 {
                f.write_char('\n')?;
            }
            terminal::plain(line).chars().try_for_each(|character| match character {
                '<' | '>' | '&' | '"' | '\'' => write!(f, "&#{};", u32::from(character)),
                // XML has no way to write these.
                '\u{fffe}' | '\u{ffff}' => f.write_char(char::REPLACEMENT_CHARACTER),
                _ => f.write_char(character),
            })?;
        }
        Ok(())
    })
}
