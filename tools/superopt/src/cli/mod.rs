//! The commands, and what they have in common.

pub mod rules;
pub mod sequences;

use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;
use std::time::Duration;

use superopt::{Error, Result};

/// The longest file that is read.
const MOST_BYTES: u64 = 1 << 26;

/// Reads a text file, or standard input for `-`.
fn read(path: &Path) -> Result<String> {
    let source: io::Result<Box<dyn Read>> = match path.to_str() {
        Some("-") => Ok(Box::new(io::stdin())),
        _ => std::fs::File::open(path).map(|file| Box::new(file) as _),
    };
    let mut bytes = Vec::new();
    source
        .and_then(|source| source.take(MOST_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| in_file(path, error))?;
    if bytes.len() as u64 > MOST_BYTES {
        return Err(in_file(path, format!("it is longer than {} MiB", MOST_BYTES >> 20)));
    }
    let wide = |unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes[2..].as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    Ok(match bytes[..] {
        [0xff, 0xfe, ..] => wide(u16::from_le_bytes),
        [0xfe, 0xff, ..] => wide(u16::from_be_bytes),
        _ => String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').into(),
    })
}

fn in_file(path: &Path, error: impl std::fmt::Display) -> Error {
    Error::new(format!("{}: {error}", path.display()))
}

/// Writes to standard output, whose reader may have gone.
fn print(text: impl AsRef<str>) -> Result<()> {
    match io::stdout().write_all(text.as_ref().as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Error::new(format!("cannot write: {error}"))),
        _ => Ok(()),
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.0..=1e9).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected a number of seconds")
}
