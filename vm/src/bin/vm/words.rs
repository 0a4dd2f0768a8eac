//! Numbers, lists and names, as people read them.

use std::fmt::Display;

use crate::terminal;

/// With a comma between thousands.
pub fn grouped(number: u64) -> String {
    let digits = number.to_string();
    digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect::<Vec<_>>().join(",")
}

/// `1 block` or `2 blocks`.
pub fn counted(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number as u64), if number == 1 { "" } else { "s" })
}

/// `a, b and c`, or the first `most` of them `and 2 more`.
pub fn listed(items: impl IntoIterator<Item = impl Display>, most: usize) -> String {
    let mut items = items.into_iter();
    let mut shown: Vec<String> = items.by_ref().take(most).map(|item| item.to_string()).collect();
    shown.extend(Some(items.count()).filter(|&more| more > 0).map(|more| format!("{more} more")));
    match shown.split_last() {
        Some((last, before @ [_, ..])) => format!("{} and {last}", before.join(", ")),
        _ => shown.concat(),
    }
}

/// Plain text of at most `width` characters.
pub fn cut(text: &str, width: usize) -> String {
    let text = terminal::plain(text);
    if text.chars().count() <= width {
        text
    } else {
        text.chars().take(width.saturating_sub(1)).chain(['…']).collect()
    }
}

/// A function's name in at most `width` characters. It loses first what is in brackets, and then its middle.
pub fn shortened(name: &str, width: usize) -> String {
    let name = terminal::plain(name);
    if name.chars().count() <= width {
        return name;
    }
    let (mut bare, mut depth) = (Vec::new(), 0usize);
    for letter in name.chars() {
        // Rust's `<Type as Trait>::method` starts with a bracket that holds no arguments.
        depth += usize::from(matches!(letter, '<' | '(') && !bare.is_empty());
        bare.extend((depth == 0).then_some(letter));
        depth = depth.saturating_sub(usize::from(matches!(letter, '>' | ')')));
    }
    if bare.len() > width {
        let head = width / 3;
        bare.splice(head..bare.len() - (width - head).saturating_sub(1), ['…']);
    }
    bare.into_iter().collect()
}

/// Shortens the names of some functions. Those that would be alike end in their indices.
pub fn distinct(functions: &[(u32, &str)], width: usize) -> Vec<String> {
    let short: Vec<String> = functions.iter().map(|(_, name)| shortened(name, width)).collect();
    let mut sorted: Vec<&String> = short.iter().collect();
    sorted.sort();
    let choose = |(own, (index, name)): (&String, &(u32, &str))| {
        let (next, number) = (sorted.partition_point(|other| *other < own) + 1, format!(" #{index}"));
        match sorted.get(next) == Some(&own) {
            true => shortened(name, width.saturating_sub(number.len())) + &number,
            false => own.clone(),
        }
    };
    short.iter().zip(functions).map(choose).collect()
}

/// The candidate that `word` is most likely a misspelling of, if any is near.
pub fn closest<'a>(word: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let distances = candidates.map(|candidate| (strsim::osa_distance(word, candidate), candidate));
    distances.min().filter(|&(distance, _)| distance <= word.len().div_ceil(4)).map(|(_, found)| found)
}
