//! What `vm` itself prints. Names and messages come from modules, so each line is made plain text on its way out.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use crate::failure::Failure;

/// Prints one line on standard output.
pub fn print(line: impl Display) -> Result<(), Failure> {
    write_line(io::stdout(), line).map_err(|error| match error.kind() {
        ErrorKind::BrokenPipe => Failure::CLOSED_PIPE,
        _ => Failure::input(format!("cannot write to standard output: {error}")),
    })
}

/// How many columns standard output has, if that is known.
pub fn width() -> Option<usize> {
    let stated = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    stated.or_else(|| Some(terminal_size::terminal_size_of(io::stdout())?.0.0.into())).filter(|&width| width > 0)
}

/// Some sentences as lines that fit.
pub fn paragraph(text: &str) -> Vec<String> {
    const WIDEST: usize = 120;
    textwrap::wrap(&plain(text), width().unwrap_or(WIDEST).min(WIDEST)).into_iter().map(String::from).collect()
}

/// Prints one line on standard error. If that fails, there is nowhere left to say so.
pub fn complain(line: impl Display) {
    let _ = write_line(io::stderr(), line);
}

fn write_line(mut stream: impl Write, line: impl Display) -> io::Result<()> {
    stream.write_all((plain(line) + "\n").as_bytes())
}

/// Text with an escape for each character that a terminal would act on.
pub fn plain(line: impl Display) -> String {
    let mut text = String::new();
    for character in line.to_string().chars() {
        if character.is_control() || changes_direction(character) {
            text.extend(character.escape_default());
        } else {
            text.push(character);
        }
    }
    text
}

/// Such a character would make a terminal show the rest of the line in another order.
fn changes_direction(character: char) -> bool {
    matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
