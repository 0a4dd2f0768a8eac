//! The instructions that an enumeration uses, at its scale. Those that behave alike there are one letter.

use std::hash::{BuildHasher, Hasher};

use fastrand::Rng;
use hashbrown::{DefaultHashBuilder, HashMap};

use crate::domain::{Concrete, mask};
use crate::effects::Effects;
use crate::isa::{Inst, Isa, Role};
use crate::machine::{Scale, State, run};
use crate::random::Choices;
use crate::search::problem::Problem;

/// On how many random states two instructions must agree to be taken as alike.
const PROBES: usize = 48;

pub(super) struct Letter {
    /// At the alphabet's scale.
    pub inst: Inst,
    /// The real instructions, the cheapest first.
    pub members: Vec<Inst>,
    /// The cells that it reads, as a set of places in [`Alphabet::cells`].
    pub reads: u64,
    /// Those of them without which it makes no sense. One that it only partly keeps is not among them.
    pub needs: u64,
    pub writes: u64,
}

pub(super) struct Alphabet {
    pub scale: Scale,
    pub letters: Vec<Letter>,
    /// The cells that letters use.
    pub cells: Vec<usize>,
    /// Those that hold something of use at the start, and those that matter at the end.
    pub inputs: u64,
    pub results: u64,
    /// Each cell that matters at the end, with its bits at this scale.
    pub goal: Vec<(usize, u64)>,
}

impl Alphabet {
    /// For programs of `length` instructions, with at most so many constants.
    pub fn new<I: Isa>(
        problem: &Problem<I>,
        scale: Scale,
        constants: usize,
        length: usize,
        random: &mut Rng,
    ) -> Option<Self> {
        let (isa, space, all) = (problem.isa, &problem.space, problem.isa.cells());
        let flags = (0..all.len()).filter(|&cell| all[cell].role == Role::Flag);
        let cells: Vec<usize> = space.cells[..space.essential].iter().copied().chain(flags).collect();
        if cells.len() > 16 {
            return None;
        }
        let goal = space.goal.iter().map(|&(cell, bits)| (cell, scale.mask(&all[cell], bits))).collect();
        let set =
            |has: &dyn Fn(usize) -> bool| (0..).zip(&cells).map(|(place, &cell)| u64::from(has(cell)) << place).sum();
        let (inputs, results) = (set(&|cell| space.inputs[cell] != 0), set(&|cell| problem.live[cell] != 0));
        let mut alphabet = Self { scale, letters: Vec::new(), cells: cells.clone(), inputs, results, goal };

        let mut insts = space.instructions(isa, constants);
        let cheapest = insts.iter().map(|inst| isa.cost(&[*inst])).min()?;
        insts.retain(|inst| isa.cost(&[*inst]) + (length as u32 - 1) * cheapest < problem.cost);
        insts.sort_by_key(|inst| isa.cost(&[*inst]));
        if length == 1 {
            // Nothing is gained by knowing more of them.
            let letter = |inst| Letter { inst, members: vec![inst], reads: 0, needs: 0, writes: u64::MAX };
            return Some(Self { letters: insts.into_iter().map(letter).collect(), ..alphabet });
        }

        let (probes, hasher, mut known) =
            (alphabet.probes(isa, PROBES, random), DefaultHashBuilder::default(), HashMap::new());
        let whole: Vec<_> = cells.iter().map(|&cell| (cell, u64::MAX)).collect();
        for member in insts {
            let inst = scale.inst(isa, &member);
            let behaviour = alphabet.behaviour(isa, &[inst], &probes, &whole, &hasher);
            let letter = *known.entry(behaviour).or_insert(alphabet.letters.len());
            if letter == alphabet.letters.len() {
                let effects = Effects::of(isa, &member);
                let read = effects.reads();
                let (reads, needs) = (set(&|cell| read[cell] != 0), set(&|cell| read[cell] & 1 != 0));
                alphabet.letters.push(Letter {
                    inst,
                    members: Vec::new(),
                    reads,
                    needs,
                    writes: set(&|cell| effects.writes(cell)),
                });
            }
            alphabet.letters[letter].members.push(member);
        }
        Some(alphabet)
    }

    /// Random states of this scale.
    pub fn probes(&self, isa: &impl Isa, count: usize, random: &mut Rng) -> Vec<State<u64>> {
        let mut word = |role, bits| match role {
            Role::Flag => random.u64(..) & 1,
            _ if self.scale == Scale::FULL => random.integer(bits),
            _ => random.u64(..) & mask(self.scale.bits(bits)),
        };
        (0..count)
            .map(|_| State::new(&Concrete::PURE, isa.cells().iter().map(|cell| word(cell.role, cell.bits))))
            .collect()
    }

    /// A hash of what a program leaves in some bits of some cells, from each of the states.
    pub fn behaviour(
        &self,
        isa: &impl Isa,
        program: &[Inst],
        probes: &[State<u64>],
        seen: &[(usize, u64)],
        hasher: &DefaultHashBuilder,
    ) -> u64 {
        let (mut hash, mut state) = (hasher.build_hasher(), probes[0].clone());
        for probe in probes {
            state.reset(probe);
            run(isa, &Concrete::PURE, self.scale, program, &mut state);
            seen.iter().for_each(|&(cell, bits)| hash.write_u64(state.cells[cell] & bits));
            hash.write_u64(state.trap);
        }
        hash.finish()
    }

    /// Whether a state is the one wanted, as far as that matters.
    #[inline]
    pub fn agree(&self, state: &State<u64>, wanted: &State<u64>) -> bool {
        state.trap == 0 && self.goal.iter().all(|&(cell, bits)| (state.cells[cell] ^ wanted.cells[cell]) & bits == 0)
    }
}
