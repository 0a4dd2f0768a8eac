//! Makes a text of nested lists smaller, for as long as it keeps some property.

use std::ops::Range;
use std::time::Instant;

const CONSTANTS: [&str; 5] =
    ["(i32.const 0)", "(i64.const 0)", "(f32.const 0)", "(f64.const 0)", "(v128.const i64x2 0 0)"];

/// Each list, outermost first, is dropped, or gives way to a constant or to one of the lists in it.
pub fn shrink(text: &str, deadline: Instant, mut holds: impl FnMut(&str) -> bool) -> String {
    let mut text = text.to_string();
    loop {
        let (before, mut from) = (text.len(), 1);
        while let Some(list) = next_list(&text, from).filter(|_| Instant::now() < deadline) {
            let inner = std::iter::successors(next_list(&text, list.start + 1), |last| next_list(&text, last.end));
            let inner = inner.take_while(|inner| inner.end < list.end).map(|inner| &text[inner]);
            let replacements = [""].into_iter().chain(CONSTANTS).chain(inner).filter(|new| new.len() < list.len());
            let smaller =
                replacements.map(|new| [&text[..list.start], new, &text[list.end..]].concat()).find(|text| holds(text));
            match smaller {
                Some(smaller) => (text, from) = (smaller, list.start),
                None => from = list.start + 1,
            }
        }
        if text.len() == before {
            return text.lines().filter(|line| !line.trim().is_empty()).map(|line| format!("{line}\n")).collect();
        }
    }
}

/// The first list that starts at `from` or later. `from` is not within a string.
fn next_list(text: &str, from: usize) -> Option<Range<usize>> {
    let (mut start, mut depth, mut in_string) = (None, 0, false);
    let mut bytes = text.bytes().enumerate().skip(from);
    while let Some((at, byte)) = bytes.next() {
        match (byte, in_string, start) {
            (b'\\', true, _) => _ = bytes.next(),
            (b'"', ..) => in_string = !in_string,
            (b'(', false, _) => (start, depth) = (start.or(Some(at)), depth + 1),
            (b')', false, Some(start)) if depth == 1 => return Some(start..at + 1),
            (b')', false, Some(_)) => depth -= 1,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn only_what_is_needed_stays() {
        let text = r#"(top (a (b ")\"(" (c)) (d (needed (e)))) (f))"#;
        let shrunk = shrink(text, Instant::now() + Duration::from_secs(600), |text| text.contains("(needed"));
        assert_eq!(shrunk, "(top (needed ) )\n");
    }
}
