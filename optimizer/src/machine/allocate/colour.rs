//! Colouring: one walk over the blocks in reverse postorder, which keeps track of what each register holds.
//!
//! That order puts each definition before all the values that it interferes with later, so a register is free whenever
//! no more values are live than there are registers. Otherwise the value that is worth least is evicted, and comes back when it is
//! next needed, to whatever register is free then. Spills are thus optimistic, and a range splits wherever it pays.
//!
//! A loop's header has to choose its registers before its body is seen. If the backward edges then need many moves, the
//! function is walked again, knowing what the last walk had in registers there.

use super::groups::Groups;
use super::liveness::{Liveness, NextUse, Worth};
use super::merge::Votes;
use super::roots::is_traced;
use super::{Input, Policy};
use crate::ir::{Block, IdVec, Phi, Value};
use crate::machine::{Inst, Operand, Role};
use crate::processor::{Processor, Reg, RegMap, RegSet};

/// The moves on backward edges, for each instruction that runs, that are not worth a second walk.
const TOLERATED_MOVES: f32 = 0.005;

/// What the registers hold at some point.
#[derive(Clone, Copy, Default)]
pub struct State {
    pub values: RegMap<Option<Value>>,
    pub occupied: RegSet,
    /// The registers whose value is in its slot too, or is a constant.
    pub stored: RegSet,
}

impl State {
    /// Those of these registers that are occupied, with their values.
    #[inline]
    pub fn within(&self, registers: RegSet) -> impl Iterator<Item = (Reg, Value)> {
        (registers & self.occupied).filter_map(|register| Some((register, self.values[register]?)))
    }

    pub fn find(&self, value: Value) -> Option<Reg> {
        self.occupied.into_iter().find(|&register| self.values[register] == Some(value))
    }
}

/// What has to happen before an instruction.
#[derive(Clone, Copy, Debug)]
pub enum Edit {
    /// From here on the value is needed in its slot.
    Store {
        value: Value,
        from: Reg,
    },
    /// The copies before one instruction all happen at once.
    Copy {
        value: Value,
        to: Reg,
        from: Reg,
    },
    Load {
        value: Value,
        to: Reg,
    },
}

pub struct Colouring {
    /// The register of each operand; `None` for one that is read from its slot.
    pub registers: Vec<Option<Reg>>,
    /// The edits in order, each with the position of its instruction.
    pub edits: Vec<(u32, Edit)>,
    pub entries: IdVec<Block, State>,
    pub exits: IdVec<Block, State>,
    /// If roots are needed, the values among them that are only in a register at each safepoint, with its position.
    pub unstored: Vec<(u32, Reg, Value)>,
}

pub(super) fn colour(
    input: Input,
    liveness: &Liveness,
    groups: &Groups,
    policy: Policy,
    needs_roots: bool,
) -> Colouring {
    let _span = tracing::debug_span!("colouring").entered();
    let Input { function, code, .. } = input;
    let mut colourer = Colourer {
        input,
        processor: input.processor,
        liveness,
        groups,
        policy,
        result: Colouring {
            registers: vec![None; code.operands.len()],
            edits: Vec::with_capacity(code.insts.len()),
            entries: function.block_table(State::default()),
            exits: function.block_table(State::default()),
            unstored: Vec::new(),
        },
        needs_roots,
        knows_loops: false,
        block: Block::ENTRY,
        frequency: 1.0,
        position: 0,
        state: State::default(),
        next_uses: RegMap::default(),
        registers: function.values.table(None),
        last_registers: function.values.table(None),
        header: None,
        header_groups: RegMap::default(),
        header_registers: RegSet::EMPTY,
        votes: Votes::new(input),
        transfers: RegMap::default(),
    };
    // What comes before the first loop would be the same in a second walk.
    let first_header = input.loops.ids().next_back().map(|id| input.loops[id].header);
    let is_ahead = |&block: &Block| first_header.is_none_or(|header| block < header);
    function.blocks.ids().take_while(is_ahead).for_each(|block| colourer.colour_block(block));
    if first_header.is_none() {
        return colourer.result;
    }
    let rest = function.blocks.ids().skip_while(is_ahead);
    let (last_registers, edits, unstored) =
        (colourer.last_registers.clone(), colourer.result.edits.len(), colourer.result.unstored.len());
    rest.clone().for_each(|block| colourer.colour_block(block));
    if policy.keeps_registers && !is_settled(input, &colourer.result) {
        (colourer.last_registers, colourer.knows_loops) = (last_registers, true);
        colourer.result.edits.truncate(edits);
        colourer.result.unstored.truncate(unstored);
        rest.for_each(|block| colourer.colour_block(block));
    }
    colourer.result
}

/// Whether the backward edges find their headers' registers so nearly right that another walk could gain little.
fn is_settled(Input { function, code, loops, frequencies, .. }: Input, colouring: &Colouring) -> bool {
    let mut moves = 0.0;
    for header in loops.ids().map(|id| loops[id].header) {
        let (data, entry) = (&function.blocks[header], &colouring.entries[header]);
        let mut phis: RegMap<Option<&Phi>> = RegMap::default();
        for phi in &data.phis {
            entry.find(phi.dest).into_iter().for_each(|register| phis[register] = Some(phi));
        }
        for (index, edge) in data.preds.iter().enumerate().filter(|(_, edge)| edge.block >= header) {
            let is_misplaced = |&(register, value): &(Reg, Value)| {
                let wanted = phis[register].map_or(value, |phi| phi.args[index]);
                colouring.exits[edge.block].values[register] != Some(wanted) && !function.values.is_constant(wanted)
            };
            let misplaced = entry.within(entry.occupied).filter(is_misplaced).count();
            moves += misplaced as f32 * frequencies.edge(function, edge.block, edge.index as usize);
        }
    }
    let work: f32 = code.blocks.entries().map(|(block, range)| frequencies.block(block) * range.len() as f32).sum();
    moves <= TOLERATED_MOVES * work
}

pub(super) struct Colourer<'c> {
    pub input: Input<'c>,
    pub processor: &'c Processor,
    pub liveness: &'c Liveness,
    pub groups: &'c Groups,
    pub policy: Policy,
    pub result: Colouring,
    needs_roots: bool,
    /// Whether the blocks that are still to come have their exits from an earlier walk.
    pub knows_loops: bool,
    pub block: Block,
    pub frequency: f32,
    /// The position of the instruction at hand.
    pub position: usize,
    pub state: State,
    /// The next use of each register's value.
    pub next_uses: RegMap<NextUse>,
    /// The inverse of `state.values`.
    pub registers: IdVec<Value, Option<Reg>>,
    /// For a group's leader, the register in which the group was last defined or merged.
    pub last_registers: IdVec<Value, Option<Reg>>,
    /// The header of the innermost loop here.
    pub header: Option<Block>,
    /// The group that this header expects in each register.
    pub header_groups: RegMap<Option<Value>>,
    pub header_registers: RegSet,
    pub votes: Votes,
    /// Room for what [`Self::make_way`] brings to each register, and from where.
    transfers: RegMap<Option<(Value, Option<Reg>)>>,
}

impl Colourer<'_> {
    fn colour_block(&mut self, block: Block) {
        let range = self.input.code.range(block);
        (self.block, self.frequency, self.position) = (block, self.input.frequencies.block(block), range.start);
        self.enter(block);
        for (position, inst) in range.clone().zip(&self.input.code.insts[range]) {
            self.position = position;
            self.colour_inst(inst);
        }
        self.result.exits[block] = self.state;
        for register in self.state.occupied {
            self.state.values[register].take().into_iter().for_each(|value| self.registers[value] = None);
        }
        (self.state.occupied, self.state.stored) = (RegSet::EMPTY, RegSet::EMPTY);
    }

    fn colour_inst(&mut self, inst: &Inst) {
        let Input { function, code, .. } = self.input;
        if !self.policy.keeps_registers {
            for register in self.state.occupied {
                if !self.holds_caller_value(register) {
                    self.evict(register);
                }
            }
        }
        if !inst.clobbers.is_empty() {
            self.make_way(inst);
        }
        let first = inst.operands().start;
        let (operands, after) = (code.operands(inst), &self.liveness.after[inst.operands()]);

        // The registers that hold inputs, and those of them that no result may take.
        let (mut inputs, mut late) = (RegSet::EMPTY, inst.clobbers);
        let mut is_complete = true;
        for operand in operands.iter().filter(|operand| operand.role.is_use()) {
            match self.registers[operand.value] {
                Some(register) => inputs |= register,
                None => is_complete &= operand.role.fixed().is_some(),
            }
        }
        if !is_complete {
            inputs = self.load_inputs(inst, inputs);
        }

        let (mut dying, mut overwritable, mut first_result) = (RegSet::EMPTY, RegSet::EMPTY, operands.len());
        for (index, (&Operand { value, role }, &next_use)) in operands.iter().zip(after).enumerate() {
            self.result.registers[first + index] = match role {
                Role::FixedUse(register) => Some(register),
                Role::Scratch => {
                    let allowed = self.processor.holding(function.values[value].ty) - inputs - inst.clobbers;
                    let register = self.choose(value, next_use, allowed, RegSet::EMPTY);
                    (inputs, late) = (inputs | register, late | register);
                    Some(register)
                }
                Role::Def | Role::DefInPlace | Role::FixedDef(_) => {
                    first_result = first_result.min(index);
                    continue;
                }
                _ => self.registers[value].inspect(|&register| {
                    self.next_uses[register] = next_use;
                    late |= role.is_late().then_some(register);
                    if next_use.is_dead() {
                        dying |= register;
                        overwritable |= (role.allows_slot() && index < 2).then_some(register);
                    }
                }),
            };
        }
        (dying - late).for_each(|register| self.release(register));

        let mut unused = dying & late;
        for index in first_result..operands.len() {
            let (Operand { value, role }, next_use) = (operands[index], after[index]);
            let allowed = self.processor.holding(function.values[value].ty) - late;
            let register = match role {
                Role::FixedDef(register) => register,
                Role::Def => self.choose_for_result(value, next_use, allowed, RegSet::EMPTY),
                Role::DefInPlace => self.choose_for_result(value, next_use, allowed, overwritable),
                _ => continue,
            };
            self.result.registers[first + index] = Some(register);
            self.occupy(register, value, next_use, false);
            // A second result must not evict the first.
            late |= register;
            self.last_registers[self.groups.leaders[value]] = Some(register);
            unused |= next_use.is_dead().then_some(register);
        }
        unused.for_each(|register| self.release(register));
        if self.needs_roots && inst.is_safepoint() {
            let unstored = self.state.within(self.state.occupied - self.state.stored);
            let traced = unstored.filter(|&(_, value)| is_traced(self.input, value));
            self.result.unstored.extend(traced.map(|(register, value)| (self.position as u32, register, value)));
        }
    }

    /// Loads the inputs that need a register or deserve one, besides the `inputs` that have one. Gives the registers of all.
    fn load_inputs(&mut self, inst: &Inst, mut inputs: RegSet) -> RegSet {
        let Input { function, code, .. } = self.input;
        for (&Operand { value, role }, &next_use) in
            code.operands(inst).iter().zip(&self.liveness.after[inst.operands()])
        {
            if role.is_use() && role.fixed().is_none() && self.registers[value].is_none() {
                let allowed = self.processor.holding(function.values[value].ty) - inputs - inst.clobbers;
                if !role.allows_slot() || self.is_worth_loading(value, next_use, allowed) {
                    let to = self.choose(value, next_use, allowed, RegSet::EMPTY);
                    self.edit(Edit::Load { value, to });
                    self.occupy(to, value, next_use, true);
                    inputs |= to;
                }
            }
        }
        inputs
    }

    /// Puts the fixed operands in place, and empties the other registers that the instruction destroys.
    fn make_way(&mut self, inst: &Inst) {
        let Input { function, code, .. } = self.input;
        let operands = code.operands(inst).iter().zip(&self.liveness.after[inst.operands()]);
        if self.position + 1 == code.range(self.block).end {
            for edge in function.blocks[self.block].succs.iter().filter(|edge| function.blocks[edge.block].is_landing) {
                self.store_for_landing(edge.block);
            }
        }

        let (mut fixed, mut flexible, mut dying) = (RegSet::EMPTY, RegSet::EMPTY, RegSet::EMPTY);
        for (operand, &next_use) in operands.filter(|(operand, _)| operand.role.is_use()) {
            let from = self.registers[operand.value];
            if let Some(from) = from {
                self.next_uses[from] = next_use;
                dying |= next_use.is_dead().then_some(from);
            }
            match operand.role.fixed() {
                Some(to) if from == Some(to) => {}
                Some(to) => (self.transfers[to], fixed) = (Some((operand.value, from)), fixed | to),
                None => flexible |= from,
            }
        }
        (dying - flexible).for_each(|register| self.release(register));

        // The values that are in the way and still needed look for another register, the most valuable first.
        let mut allowed = self.processor.allocated() - inst.clobbers - flexible;
        while let Some(from) = self.most_valuable(self.state.occupied & inst.clobbers, flexible) {
            let other = if inst.is_call() {
                self.callee_save_for(from, allowed)
            } else {
                self.other_register_for(from, allowed)
            };
            let (Some(to), Some(value)) = (other, self.state.values[from]) else {
                self.evict(from);
                continue;
            };
            let (next_use, is_stored) = (self.next_uses[from], self.state.stored.contains(from));
            self.release(from);
            self.occupy(to, value, next_use, is_stored);
            (self.transfers[to], fixed) = (Some((value, Some(from))), fixed | to);
            allowed -= to;
        }
        for to in fixed {
            if let Some((value, Some(from))) = self.transfers[to] {
                self.edit(Edit::Copy { value, to, from });
            }
        }
        for to in fixed {
            if let Some((value, None)) = self.transfers[to] {
                self.edit(Edit::Load { value, to });
            }
        }
    }

    fn store_for_landing(&mut self, landing: Block) {
        for register in self.state.occupied - self.state.stored {
            if self.state.values[register].is_some_and(|value| self.liveness.enters(self.input, landing, value)) {
                self.store(register);
            }
        }
    }

    #[inline]
    pub fn worth(&self, next_use: NextUse) -> Worth {
        self.liveness.worth(next_use, self.position)
    }

    /// Whether a register still holds what the caller left in it.
    #[inline]
    pub fn holds_caller_value(&self, register: Reg) -> bool {
        self.state.values[register] == self.input.code.caller_values[register]
    }

    #[inline]
    pub fn occupy(&mut self, register: Reg, value: Value, next_use: NextUse, is_stored: bool) {
        debug_assert!(!self.state.occupied.contains(register) && self.registers[value].is_none());
        self.state.values[register] = Some(value);
        self.state.occupied |= register;
        self.state.stored |= is_stored.then_some(register);
        self.next_uses[register] = next_use;
        self.registers[value] = Some(register);
    }

    /// Frees a register whose value is not needed from it any more.
    #[inline]
    pub fn release(&mut self, register: Reg) {
        if let Some(value) = self.state.values[register].take() {
            self.registers[value] = None;
        }
        self.state.occupied -= register;
        self.state.stored -= register;
    }

    /// Frees a register whose value lives on in its slot.
    pub fn evict(&mut self, register: Reg) {
        self.store(register);
        self.release(register);
    }

    fn store(&mut self, from: Reg) {
        if let (Some(value), false) = (self.state.values[from], self.state.stored.contains(from)) {
            self.edit(Edit::Store { value, from });
            self.state.stored |= from;
        }
    }

    #[inline]
    fn edit(&mut self, edit: Edit) {
        self.result.edits.push((self.position as u32, edit));
    }
}
