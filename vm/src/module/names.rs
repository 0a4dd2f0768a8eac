//! The names of functions and variables, read only when one is shown.

use hashbrown::HashMap;
use wasmparser::{BinaryReader, Name, NameMap, NameSectionReader};

use super::{Decoded, Item};

/// Each function's name from the name section, or else its first export.
pub(super) fn read(module: &Decoded) -> HashMap<u32, Box<str>> {
    let mut names = HashMap::new();
    for (name, item) in module.exports.iter().rev() {
        if let Item::Function(function) = item {
            names.insert(*function, name.clone());
        }
    }
    for part in parts(module) {
        if let Name::Function(map) = part {
            names.extend(entries(map).map(|(index, name)| (index, name.into())));
        }
    }
    names
}

impl Decoded {
    pub fn own_name(&self) -> Option<&str> {
        parts(self).find_map(|part| if let Name::Module { name, .. } = part { Some(name) } else { None })
    }
}

/// The names of a function's locals, and those of the globals.
#[cfg(feature = "inspect")]
pub(crate) fn variables(module: &Decoded, function: u32) -> [HashMap<u32, &str>; 2] {
    let [mut locals, mut globals] = [HashMap::new(), HashMap::new()];
    for part in parts(module) {
        match part {
            Name::Local(maps) => {
                let own = maps.into_iter().map_while(Result::ok).find(|map| map.index == function);
                locals.extend(own.into_iter().flat_map(|map| entries(map.names)));
            }
            Name::Global(map) => globals.extend(entries(map)),
            _ => {}
        }
    }
    [locals, globals]
}

/// A fault in the name section only ends it.
fn parts(module: &Decoded) -> impl Iterator<Item = Name<'_>> {
    let reader = |range| NameSectionReader::new(BinaryReader::new(module.custom_section(range), range.start.into()));
    module.name_section.iter().flat_map(move |range| reader(range).map_while(Result::ok))
}

fn entries(map: NameMap<'_>) -> impl Iterator<Item = (u32, &str)> {
    map.into_iter().map_while(Result::ok).map(|entry| (entry.index, entry.name))
}
