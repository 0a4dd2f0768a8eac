//! What a compiler left in a module for people: mangled names and DWARF. It is read only when it is shown.

use addr2line::gimli::{Dwarf, EndianSlice, LittleEndian, SectionId};

use super::Decoded;

/// A name as its Rust or C++ source has it, if it is mangled.
pub fn demangle(name: &str) -> Option<String> {
    /// A short name can refer to its own parts over and over.
    const LONGEST: usize = 4096;
    let mut text = Bounded(String::new(), LONGEST);
    match rustc_demangle::try_demangle(name) {
        Ok(rust) => std::fmt::write(&mut text, format_args!("{rust:#}")).ok()?,
        // Without this prefix, `f` would be read as the type `float`.
        Err(_) if name.starts_with("_Z") => {
            cpp_demangle::Symbol::new(name).ok()?.structured_demangle(&mut text, &Default::default()).ok()?;
        }
        Err(_) => return None,
    }
    Some(text.0)
}

/// Text that fails to grow past a length.
struct Bounded(String, usize);

impl std::fmt::Write for Bounded {
    fn write_str(&mut self, part: &str) -> std::fmt::Result {
        self.0.push_str(part);
        if self.0.len() > self.1 { Err(std::fmt::Error) } else { Ok(()) }
    }
}

/// Finds the source of a module's instructions.
pub struct Lines<'m> {
    context: addr2line::Context<EndianSlice<'m, LittleEndian>>,
    code_start: u32,
}

impl<'m> Lines<'m> {
    /// `None` if the module has no DWARF that can be read.
    pub fn new(module: &'m Decoded) -> Option<Self> {
        let section = |id: SectionId| {
            let found = module.debug_sections.iter().find(|(name, _)| **name == *id.name());
            Ok::<_, ()>(EndianSlice::new(found.map_or(&[], |(_, range)| module.custom_section(range)), LittleEndian))
        };
        let context = addr2line::Context::from_dwarf(Dwarf::load(section).ok()?).ok()?;
        Some(Self { context, code_start: module.code_section.start })
    }

    /// `file:line:column` for the instruction at an offset in the module.
    pub fn find(&self, offset: u32) -> Option<String> {
        let location = self.location(offset)?;
        let column = location.column.filter(|&column| column > 0).map(|column| format!(":{column}"));
        Some(format!("{}:{}{}", location.file?, location.line?, column.unwrap_or_default()))
    }

    /// The file and the line alone.
    #[cfg(feature = "inspect")]
    pub fn line(&self, offset: u32) -> Option<(&str, u32)> {
        let location = self.location(offset)?;
        location.file.zip(location.line)
    }

    /// DWARF counts from the start of the code.
    fn location(&self, offset: u32) -> Option<addr2line::Location<'_>> {
        self.context.find_location(offset.checked_sub(self.code_start)?.into()).ok()?
    }
}
