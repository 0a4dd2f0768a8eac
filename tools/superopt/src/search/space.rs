//! What a replacement may be made of: a few cells, the opcodes that suit the window, and constants that it suggests.

use hashbrown::HashSet;

use crate::domain::{Concrete, mask, signed};
use crate::effects::{Effects, liveness};
use crate::isa::{Inst, Isa, Kind, Role};
use crate::machine::{State, after};

/// Dead cells are added until each class has this many, and one that is neither read nor a result.
const LEAST_CELLS: usize = 3;

pub(super) struct Space {
    /// The cells that may be operands: inputs and results first.
    pub cells: Vec<usize>,
    /// How many of those the enumerative search uses.
    pub essential: usize,
    /// The bits of each cell that the window reads.
    pub inputs: Vec<u64>,
    /// The cells that a replacement may write, with their bits that matter if they have any.
    pub goal: Vec<(usize, u64)>,
    /// Each with the cells that it uses besides its operands.
    pub opcodes: Vec<(usize, Vec<usize>)>,
    /// Those of the opcodes that load or store.
    accesses: HashSet<usize>,
    /// Whether the window does.
    pub touches_memory: bool,
    /// The likeliest first.
    numbers: Vec<i64>,
    counts: Vec<i64>,
    classes: Vec<u8>,
}

impl Space {
    /// `examples` are instructions whose opcodes and constants may be of use.
    pub fn new(
        isa: &impl Isa,
        window: &[Inst],
        examples: &[Inst],
        live: &[u64],
        allows: &dyn Fn(usize) -> bool,
    ) -> Self {
        let all = isa.cells();
        let effects: Vec<_> = window.iter().map(|inst| Effects::of(isa, inst)).collect();
        let is_written = |cell: usize| effects.iter().any(|effects| effects.writes(cell));
        let results: Vec<_> = (0..all.len()).map(|cell| if is_written(cell) { live[cell] } else { 0 }).collect();
        let inputs = liveness(isa, window, &results).swap_remove(0);

        let operands = || (0..all.len()).filter(|&cell| all[cell].role != Role::Flag);
        let mut cells: Vec<_> =
            operands().filter(|&cell| inputs[cell] | results[cell] != 0 || all[cell].bits == 0).collect();
        let mut spare: Vec<_> = operands().filter(|cell| live[*cell] == 0 && !cells.contains(cell)).collect();
        spare.retain(|&cell| is_written(cell) || all[cell].role == Role::Scratch);
        spare.sort_by_key(|&cell| !is_written(cell));
        let kin =
            |cells: &[usize], cell: usize| cells.iter().filter(|&&other| all[other].bits == all[cell].bits).count();
        let used: Vec<_> = cells.iter().copied().chain(operands().filter(|&cell| is_written(cell))).collect();
        let mut extra = Vec::new();
        for cell in spare.into_iter().filter(|&cell| kin(&used, cell) > 0) {
            if kin(&cells, cell) < LEAST_CELLS {
                cells.push(cell);
            } else if kin(&extra, cell) == 0 {
                extra.push(cell);
            }
        }
        let essential = cells.len();
        cells.extend(extra);

        let flags = (0..all.len()).filter(|&cell| all[cell].role == Role::Flag);
        let goal =
            cells.iter().copied().chain(flags).map(|cell| (cell, live[cell])).filter(|&(_, bits)| bits != 0).collect();
        let (numbers, counts) = constants(isa, window, examples, &results);
        let classes = all.iter().map(|cell| cell.classes).collect();
        let (opcodes, accesses) = Default::default();
        let touches_memory = effects.iter().any(Effects::touches_memory);
        let mut space =
            Self { cells, essential, inputs, goal, opcodes, accesses, touches_memory, numbers, counts, classes };
        space.add_opcodes(isa, examples, allows);
        space
    }

    fn add_opcodes(&mut self, isa: &impl Isa, examples: &[Inst], allows: &dyn Fn(usize) -> bool) {
        let features =
            examples.iter().filter_map(|inst| isa.opcodes()[inst.opcode].features).fold(0, |all, own| all | own);
        for (index, opcode) in isa.opcodes().iter().enumerate() {
            let suits = opcode.features.is_some_and(|own| own & !features == 0);
            if !(allows(index) && (suits || examples.iter().any(|inst| inst.opcode == index))) {
                continue;
            }
            // What it uses with either of two sets of operands, it uses by itself.
            let used_with = |last: bool| {
                let ends = opcode.operands.iter().map(|&kind| {
                    let choices = self.choices(kind, &self.cells, 2);
                    if last { choices.last() } else { choices.first() }.copied()
                });
                let inst = Inst::new(index, &ends.collect::<Option<Vec<_>>>()?);
                let effects = Effects::of(isa, &inst);
                let is_operand =
                    |cell| inst.operands(isa).any(|(kind, it)| matches!(kind, Kind::Cell(_)) && it == cell as u64);
                let reads = effects.reads();
                let used = (0..reads.len()).filter(|&cell| effects.writes(cell) || reads[cell] != 0);
                let used = used.filter(|&cell| isa.cells()[cell].role != Role::Flag && !is_operand(cell));
                Some((used.collect::<Vec<_>>(), effects.touches_memory()))
            };
            let Some(((first, touches_memory), (last, _))) = used_with(false).zip(used_with(true)) else { continue };
            let implied = [first, last].concat();
            if implied.iter().all(|cell| self.cells.contains(cell)) {
                self.opcodes.push((index, implied));
                self.accesses.extend(touches_memory.then_some(index));
            }
        }
    }

    /// What an operand may be, with these cells and at most `most` constants.
    pub fn choices(&self, kind: Kind, cells: &[usize], most: usize) -> Vec<u64> {
        let constants: Vec<u64> = match kind {
            Kind::Cell(class) => {
                return cells
                    .iter()
                    .filter(|&&cell| self.classes[cell] & class != 0)
                    .map(|&cell| cell as u64)
                    .collect();
            }
            Kind::OneOf(values) => return values.to_vec(),
            Kind::Immediate { bits, .. } => {
                self.numbers.iter().filter_map(|&it| kind.encode(signed(bits, it as u64).into())).collect()
            }
            Kind::Count(bits) => {
                self.counts.iter().map(|it| it.rem_euclid(bits.into()) as u64).filter(|&it| it != 0).collect()
            }
        };
        let mut seen = HashSet::new();
        constants.into_iter().filter(|&word| seen.insert(word)).take(most).collect()
    }

    /// Every instruction that the enumerative search uses, with at most `most` constants for each operand.
    pub fn instructions(&self, isa: &impl Isa, most: usize) -> Vec<Inst> {
        let (cells, mut all) = (&self.cells[..self.essential], Vec::new());
        for (opcode, implied) in &self.opcodes {
            if self.accesses.contains(opcode) || !implied.iter().all(|cell| cells.contains(cell)) {
                continue;
            }
            let mut insts = vec![Inst::new(*opcode, &[])];
            for (place, &kind) in isa.opcodes()[*opcode].operands.iter().enumerate() {
                let choices = self.choices(kind, cells, most);
                let with = |mut inst: Inst, choice: u64| {
                    inst.operands[place] = choice;
                    inst
                };
                insts = insts.iter().flat_map(|&inst| choices.iter().map(move |&choice| with(inst, choice))).collect();
            }
            all.extend(insts);
        }
        all
    }
}

/// Numbers and counts: the usual ones, those of the examples, the window's results for plain inputs, and their kin.
fn constants(isa: &impl Isa, window: &[Inst], examples: &[Inst], results: &[u64]) -> (Vec<i64>, Vec<i64>) {
    const MOST_COMBINED: usize = 6;
    let (mut numbers, mut counts) = (Vec::new(), Vec::new());
    for (kind, operand) in examples.iter().flat_map(|inst| inst.operands(isa)) {
        match kind {
            Kind::Immediate { bits, .. } if operand != 0 => numbers.extend([signed(bits, operand), operand as i64]),
            Kind::Count(_) => counts.push(operand as i64),
            _ => {}
        }
    }
    for list in [&mut numbers, &mut counts] {
        let mut seen = HashSet::new();
        list.retain(|&number| seen.insert(number));
    }
    let (own_numbers, own_counts) = (numbers[..numbers.len().min(MOST_COMBINED)].to_vec(), counts.clone());
    let own_counts = &own_counts[..own_counts.len().min(MOST_COMBINED)];
    numbers.splice(0..0, [0, 1, -1]);
    counts.splice(0..0, [1, -1]);

    let from = |word: u64| {
        let cells = isa.cells().iter().map(|cell| if cell.role == Role::Flag { 0 } else { word & mask(cell.bits) });
        after(isa, &Concrete::PURE, window, &State::new(&Concrete::PURE, cells)).cells
    };
    let [zero, one, ones] = [0, 1, u64::MAX].map(from);
    for cell in (0..results.len()).filter(|&cell| results[cell] != 0 && isa.cells()[cell].role != Role::Flag) {
        let words = [zero[cell], one[cell].wrapping_sub(zero[cell]), ones[cell], !ones[cell]];
        numbers.extend(words.map(|word| signed(64 - results[cell].leading_zeros(), word)));
    }
    for &a in &own_numbers {
        numbers.extend([a.wrapping_neg(), !a, a.wrapping_add(1), a.wrapping_sub(1)]);
        counts.extend([a, a.trailing_zeros().into()]);
    }
    for (&a, &b) in own_numbers.iter().flat_map(|a| own_numbers.iter().map(move |b| (a, b))) {
        numbers.extend([a.wrapping_add(b), a.wrapping_sub(b), a.wrapping_mul(b), a & b, a | b, a ^ b]);
    }
    for &count in own_counts {
        for &a in own_numbers.iter().chain(&[1, -1]) {
            let count = count as u32;
            numbers.extend([a.wrapping_shl(count), a.wrapping_shr(count), (a as u32).wrapping_shr(count).into()]);
            numbers.extend([
                !a.wrapping_shl(count),
                a.wrapping_add(1).wrapping_shl(count),
                (a as u64).wrapping_shr(count) as i64,
            ]);
        }
        counts.extend(own_counts.iter().flat_map(|&other| [count + other, count - other, -count]));
    }
    numbers.extend([2, -2, 31, 32, i32::MIN.into(), i32::MAX.into(), 0xff, 0xffff, 0xffff_ffff]);
    counts.extend(2..64);
    (numbers, counts)
}
