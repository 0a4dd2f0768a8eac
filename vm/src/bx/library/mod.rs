//! The built-in procedures, which are written in BX.
//!
//! They are a script like any other, but that they can also call [intrinsics and WASI](super::intrinsics), name the type
//! `bytes`, and use the [causes of faults](super::fault::Cause) as constants. Each declaration starts a line and declares one
//! name, so that it can be found without parsing the others. None has a pointer, which would change the forms of the script's.

use hashbrown::HashMap;

use super::source::{Sources, Text};

const TEXT: &str = concat!(
    include_str!("memory.bx"),
    include_str!("strings.bx"),
    include_str!("search.bx"),
    include_str!("integers.bx"),
    include_str!("naturals.bx"),
    include_str!("print_float.bx"),
    include_str!("parse_float.bx"),
    include_str!("exponentials.bx"),
    include_str!("trigonometry.bx"),
    include_str!("output.bx"),
    include_str!("input.bx"),
    include_str!("process.bx"),
    include_str!("files.bx"),
    include_str!("errors.bx"),
);

pub struct Library<'s> {
    declarations: HashMap<&'s str, Text<'s>>,
}

impl<'s> Library<'s> {
    pub fn new(sources: &mut Sources<'s>) -> Self {
        let whole = sources.add("<library>".into(), TEXT);
        let (mut declarations, mut end) = (HashMap::with_capacity(256), TEXT.len());
        for start in TEXT.rmatch_indices('\n').map(|(at, _)| at + 1) {
            let text = &TEXT[start..end];
            if let Some(rest) = ["def ", "var ", "const "].iter().find_map(|word| text.strip_prefix(word)) {
                let name = rest.split(['(', ' ']).next().unwrap_or(rest);
                let earlier = declarations.insert(name, Text { text, start: whole.start + start as u32 });
                assert!(earlier.is_none(), "the library declares `{name}` twice");
                end = start;
            }
        }
        Self { declarations }
    }

    pub fn declaration(&self, name: &str) -> Option<Text<'s>> {
        self.declarations.get(name).copied()
    }
}
