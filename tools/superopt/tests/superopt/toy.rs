use std::time::Duration;

use superopt::domain::Domain;
use superopt::isa::{Cell, Inst, Isa, Kind, Opcode, Role, UNIT, parse_lines};
use superopt::machine::{Machine, Trap};
use superopt::search::{Options, Search, optimize};
use superopt::solver::Solver;

struct Toy {
    cells: Vec<Cell>,
    opcodes: Vec<Opcode>,
}

fn toy() -> Toy {
    let cell = |name: &str| Cell { name: name.into(), bits: 16, classes: 1, role: Role::Scratch };
    let (register, number) = (Kind::Cell(1), Kind::Immediate { bits: 16, encoded: 8 });
    let opcode = |name: &str, last, cost| Opcode {
        name: name.into(),
        operands: vec![register, register, last],
        cost,
        features: Some(0),
    };
    let opcodes = vec![
        opcode("add", register, UNIT),
        opcode("nand", register, UNIT),
        opcode("addi", number, UNIT),
        opcode("shl", Kind::Count(16), UNIT),
        opcode("div", register, 5 * UNIT),
    ];
    Toy { cells: ["a", "b", "c", "d"].map(cell).into(), opcodes }
}

fn execute<D: Domain>(opcode: usize, machine: &mut Machine<D>) {
    let (int, left) = (machine.int(16), machine.read(1));
    let result = match opcode {
        0 => int.add(left, machine.read(2)),
        1 => int.not(int.and(left, machine.read(2))),
        2 => int.add(left, machine.operands[2]),
        3 => int.shl(left, int.count(machine.operands[2])),
        _ => {
            machine.trap_if(int.is_zero(machine.read(2)), Trap::Division);
            int.divide(left, machine.read(2))
        }
    };
    machine.write(0, result);
}

fn read(toy: &Toy, line: &str) -> Option<Inst> {
    let [name, words @ ..] = <[&str; 4]>::try_from(Vec::from_iter(line.split_whitespace())).ok()?;
    let opcode = toy.opcodes.iter().position(|opcode| opcode.name == name)?;
    let operands = toy.opcodes[opcode].operands.iter().zip(words).map(|(kind, word)| match kind {
        Kind::Cell(_) => toy.place(word).map(|(cell, _)| cell as u64),
        _ => kind.encode(word.parse().ok()?),
    });
    Some(Inst::new(opcode, &operands.collect::<Option<Vec<_>>>()?))
}

fn write(toy: &Toy, inst: &Inst) -> String {
    let operands = inst.operands(toy).map(|(kind, operand)| match kind {
        Kind::Cell(_) => format!(" {}", toy.cells[operand as usize].name),
        _ => format!(" {}", operand as i16),
    });
    format!("{}{}\n", toy.opcodes[inst.opcode].name, String::from_iter(operands))
}

impl Isa for Toy {
    fn word_bits(&self) -> u32 {
        16
    }

    fn cells(&self) -> &[Cell] {
        &self.cells
    }

    fn opcodes(&self) -> &[Opcode] {
        &self.opcodes
    }

    fn execute<D: Domain>(&self, opcode: usize, machine: &mut Machine<D>) {
        execute(opcode, machine);
    }

    fn parse(&mut self, text: &str) -> superopt::Result<Vec<Inst>> {
        parse_lines(text, &["#"], |line| read(self, line).map(Some).ok_or(format!("`{line}` is no instruction")))
    }

    fn print(&self, program: &[Inst], _: &[u64]) -> String {
        program.iter().map(|inst| write(self, inst)).collect()
    }
}

#[test]
fn every_search_improves_a_toy_program() -> superopt::Result<()> {
    if crate::skips("the toy instruction set") {
        return Ok(());
    }
    let mut toy = toy();
    let times_eight = toy.parse("add b a a \n add c b b \n add a c c")?;
    let live_out = toy.live_out(["a"])?;
    for search in [Search::Symbolic, Search::Stochastic, Search::Enumerative, Search::Cooperative] {
        let options = Options { target: Some(1), ..Options::new(search, Duration::from_secs(120)) };
        let best = optimize(&toy, &times_eight, &live_out, options, &mut Solver::default())?;
        assert_eq!(toy.print(&best, &live_out), "shl a a 3\n", "{search:?}");
    }
    Ok(())
}
