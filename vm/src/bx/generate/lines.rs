//! The script's lines, as DWARF. Any engine can read that, and a module that `vm build` wrote keeps it.

use gimli::write::{Address, AttributeValue, DwarfUnit, EndianVec, LineProgram, LineString, Sections};
use gimli::{Encoding, Format, LineEncoding, LittleEndian};
use wasm_encoder::{CustomSection, Module};

use crate::bx::source::Sources;

/// Adds the sections. Each of `marks` is an offset in the code section and the offset in the script that the code from
/// there on came from, up to `end`.
pub fn write(module: &mut Module, sources: &Sources, marks: &[(u32, u32)], end: u32) {
    let encoding = Encoding { format: Format::Dwarf32, version: 4, address_size: 4 };
    let name = |file: usize| LineString::String(sources.files[file].name.clone().into());
    let mut program =
        LineProgram::new(encoding, LineEncoding::default(), LineString::String(".".into()), None, name(0), None);
    let mut files = vec![None; sources.files.len()];
    let start = marks.first().map_or(end, |&(offset, _)| offset);
    program.begin_sequence(Some(Address::Constant(start.into())));
    for &(offset, place) in marks {
        let source = sources.file_of(place);
        let file =
            *files[source].get_or_insert_with(|| program.add_file(name(source), program.default_directory(), None));
        let row = program.row();
        (row.address_offset, row.file) = ((offset - start).into(), file);
        (row.line, row.column) = sources.files[source].position(place);
        program.generate_row();
    }
    program.end_sequence((end - start).into());

    let mut dwarf = DwarfUnit::new(encoding);
    dwarf.unit.line_program = program;
    let root = dwarf.unit.get_mut(dwarf.unit.root());
    root.set(gimli::DW_AT_name, AttributeValue::String(sources.files[0].name.clone().into()));
    root.set(gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(start.into())));
    root.set(gimli::DW_AT_high_pc, AttributeValue::Udata((end - start).into()));
    let mut sections = Sections::new(EndianVec::new(LittleEndian));
    let written = dwarf.write(&mut sections).and_then(|()| {
        sections.for_each(|id, data| {
            if !data.slice().is_empty() {
                module.section(&CustomSection { name: id.name().into(), data: data.slice().into() });
            }
            Ok(())
        })
    });
    written.expect("every address and line fits its field");
}
