//! Damaged programs for the readers of both instruction sets. `SEEDS=A..B` tries other damage than the usual.

use patchpoint_tests::fuzz;
use superopt::isa::Isa;
use superopt::isa::ir::Ir;
use superopt::isa::x64::X64;

/// The programs in `examples` have `;` between their instructions.
fn is_refused_or_reads_back<I: Isa + Default>(examples: &str) {
    let programs = examples.lines().map(|line| line.replace("int.", "i64.").replace(';', "\n"));
    let is_program = |text: &String| I::default().parse(text).is_ok_and(|program| !program.is_empty());
    let sound: Vec<Vec<u8>> = programs.filter(is_program).map(String::into_bytes).collect();
    fuzz(0..2000, &sound, |input, _| {
        let mut isa = I::default();
        let Ok(program) = isa.parse(&String::from_utf8_lossy(input)) else { return false };
        // Printing may give values new names.
        let printed = isa.print(&program, &vec![0; isa.cells().len()]);
        let again = I::default().parse(&printed).unwrap_or_else(|error| panic!("{error}, in:\n{printed}"));
        assert!(again.iter().map(|inst| inst.opcode).eq(program.iter().map(|inst| inst.opcode)), "{printed}");
        true
    });
}

#[test]
fn the_ir() {
    is_refused_or_reads_back::<Ir>(include_str!("../../src/rules/code.txt"));
}

#[test]
fn x64() {
    is_refused_or_reads_back::<X64>(include_str!("../../examples/tricks.txt"));
}
