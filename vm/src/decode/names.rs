//! The names of functions, read only when one is shown.

use hashbrown::HashMap;
use wasmparser::{BinaryReader, Name, NameSectionReader};

use super::{Decoded, Item};

/// Each function's name from the name section, or else its first export. A fault in that section only ends it.
pub(super) fn read(module: &Decoded) -> HashMap<u32, Box<str>> {
    let mut names = HashMap::new();
    for (name, item) in module.exports.iter().rev() {
        if let Item::Function(function) = item {
            names.insert(*function, name.clone());
        }
    }
    if let Some(range) = &module.name_section {
        let section = NameSectionReader::new(BinaryReader::new(module.bytes(range), range.start.into()));
        for part in section.map_while(Result::ok) {
            if let Name::Function(map) = part {
                names.extend(map.into_iter().map_while(Result::ok).map(|entry| (entry.index, entry.name.into())));
            }
        }
    }
    names
}
