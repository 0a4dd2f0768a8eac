//! Turns the decisions of the other steps into moves, before instructions and on edges.

use super::colour::{Colouring, Edit};
use super::liveness::Liveness;
use super::stores::{Stores, When, evicted_on_edge};
use super::{Allocation, Input, Move, Place, Slot};
use crate::ir::{Block, Id, Value, Values};
use crate::processor::{Processor, Reg};
use crate::wasm::Type;

pub fn write(input: Input, liveness: &Liveness, colouring: &Colouring, stores: &Stores) -> Allocation {
    let _span = tracing::debug_span!("moves").entered();
    let Input { function, code, .. } = input;
    let mut writer = Writer {
        input,
        liveness,
        colouring,
        stores,
        moves: Vec::with_capacity(2 * colouring.edits.len()),
        starts: Vec::with_capacity(code.insts.len() + 2 * function.blocks.len()),
        parallel: Parallel::new(input.processor, stores.slot_count),
    };
    let mut edits = &colouring.edits[..];
    for block in function.blocks.ids() {
        writer.write_block(block, &mut edits);
    }
    let mut first_edges = function.block_table(0);
    for (block, data) in function.blocks.entries() {
        first_edges[block] = writer.starts.len() as u32;
        for edge in &data.succs {
            writer.starts.push(writer.moves.len() as u32);
            writer.write_edge(block, edge.block, edge.index as usize);
        }
    }
    writer.starts.push(writer.moves.len() as u32);

    let places = code.operands.iter().zip(&colouring.registers);
    Allocation {
        places: places
            .map(|(operand, register)| register.map_or_else(|| stores.home(operand.value), Place::Reg))
            .collect(),
        slots: stores.slot_count,
        spills: stores.slots.iter().flatten().count() as u32,
        roots: Default::default(),
        moves: writer.moves,
        starts: writer.starts,
        first_edges,
    }
}

struct Writer<'w> {
    input: Input<'w>,
    liveness: &'w Liveness,
    colouring: &'w Colouring,
    stores: &'w Stores,
    moves: Vec<Move>,
    starts: Vec<u32>,
    parallel: Parallel<'w>,
}

impl Writer<'_> {
    fn write_block(&mut self, block: Block, edits: &mut &[(u32, Edit)]) {
        let Input { function, code, .. } = self.input;
        let range = code.range(block);
        for position in range.clone() {
            self.starts.push(self.moves.len() as u32);
            if position == range.start {
                for phi in &function.blocks[block].phis {
                    self.store_definition(phi.dest, || self.colouring.entries[block].find(phi.dest));
                }
            } else {
                let previous = &code.insts[position - 1];
                for (index, operand) in previous.operands().zip(code.operands(previous)) {
                    if !operand.role.is_use() {
                        let is_used = |_: &Reg| !self.liveness.after[index].is_dead();
                        self.store_definition(operand.value, || self.colouring.registers[index].filter(is_used));
                    }
                }
            }
            while let Some(&(_, edit)) = edits.first().filter(|(before, _)| *before as usize == position) {
                *edits = &edits[1..];
                if !matches!(edit, Edit::Copy { .. }) {
                    self.parallel.flush(&mut self.moves);
                }
                match edit {
                    Edit::Store { value, .. } if self.stores.when[value] != When::Evicted => {}
                    Edit::Store { value, from } => self.copy(value, self.stores.home(value), Place::Reg(from)),
                    Edit::Load { value, to } => self.copy(value, Place::Reg(to), self.stores.home(value)),
                    Edit::Copy { value, to, from } => {
                        self.parallel.add(&function.values, value, Place::Reg(to), Place::Reg(from));
                    }
                }
            }
            self.parallel.flush(&mut self.moves);
        }
    }

    #[inline]
    fn store_definition(&mut self, value: Value, register: impl FnOnce() -> Option<Reg>) {
        if self.stores.when[value] == When::Defined
            && let Some(register) = register()
        {
            self.copy(value, self.stores.home(value), Place::Reg(register));
        }
    }

    fn copy(&mut self, value: Value, to: Place, from: Place) {
        self.moves.push(Move::Copy { to, from, ty: self.input.function.values[value].ty });
    }

    /// The moves on the edge from `from` to `to`, which is at `index` among the latter's predecessors.
    fn write_edge(&mut self, from: Block, to: Block, index: usize) {
        let Self { input, liveness, colouring, stores, .. } = *self;
        let (data, values) = (&input.function.blocks[to], &input.function.values);
        if data.preds.len() < 2 && data.phis.is_empty() {
            return;
        }
        let (exit, entry) = (&colouring.exits[from], &colouring.entries[to]);
        let place = |value| exit.find(value).map_or_else(|| stores.home(value), Place::Reg);
        for (register, value) in evicted_on_edge(input, liveness, colouring, from, to) {
            if stores.when[value] == When::Evicted {
                self.parallel.add(values, value, stores.home(value), Place::Reg(register));
            }
        }
        for (register, value) in entry.within(entry.occupied) {
            if exit.values[register] != Some(value) && liveness.homes[value] != to {
                self.parallel.add(values, value, Place::Reg(register), place(value));
            }
        }
        for (phi, _) in data.phis.iter().zip(liveness.live_in(to)).filter(|(_, live)| !live.next_use.is_dead()) {
            let arg = phi.args[index];
            let source = place(arg);
            if let Some(register) = entry.find(phi.dest) {
                self.parallel.add(values, arg, Place::Reg(register), source);
            }
            if stores.when[phi.dest] == When::Merged {
                let is_stored = stores.when[arg] != When::Evicted
                    || matches!(source, Place::Reg(register) if exit.stored.contains(register));
                if !(is_stored && stores.slots[arg] == stores.slots[phi.dest]) {
                    self.parallel.add(values, arg, stores.home(phi.dest), source);
                }
            }
        }
        self.parallel.spare = (input.processor.integers - entry.occupied).first();
        self.parallel.flush(&mut self.moves);
        self.parallel.spare = None;
    }
}

#[derive(Clone, Copy)]
struct Transfer {
    to: Place,
    from: Place,
    ty: Type,
}

/// Moves that are to happen at once, each to a place of its own.
///
/// A move can be made when nothing else still reads its destination. What is left after that are cycles, each of which
/// is done by exchanges, or else opened by putting one value aside.
struct Parallel<'p> {
    processor: &'p Processor,
    transfers: Vec<Transfer>,
    /// An integer register that holds nothing once all but the cycles are done.
    spare: Option<Reg>,
    /// For each register and then each slot: how many transfers still read it, and the one that is still to write it.
    readers: Vec<u32>,
    writers: Vec<Option<u32>>,
}

impl<'p> Parallel<'p> {
    fn new(processor: &'p Processor, slots: u32) -> Self {
        let places = Self::number(Place::Slot(Slot::new(slots as usize))).unwrap_or_default();
        Self {
            processor,
            transfers: Vec::with_capacity(processor.allocated().len()),
            spare: None,
            readers: vec![0; places],
            writers: vec![None; places],
        }
    }

    fn number(place: Place) -> Option<usize> {
        match place {
            Place::Reg(register) => Some(register.index()),
            Place::Slot(slot) => Some(Reg::COUNT + slot.index()),
            Place::Constant(_) => None,
        }
    }

    #[inline]
    fn add(&mut self, values: &Values, value: Value, to: Place, from: Place) {
        if to != from {
            self.transfers.push(Transfer { to, from, ty: values[value].ty });
        }
    }

    #[inline]
    fn flush(&mut self, moves: &mut Vec<Move>) {
        if !self.transfers.is_empty() {
            self.sequence(moves);
        }
    }

    #[inline(never)]
    fn sequence(&mut self, moves: &mut Vec<Move>) {
        if let [Transfer { to, from, ty }] = self.transfers[..] {
            moves.push(Move::Copy { to, from, ty });
            return self.transfers.clear();
        }
        let written = |transfer: &Transfer| Self::number(transfer.to).expect("nothing is written to a constant");
        for (index, transfer) in self.transfers.iter().enumerate() {
            self.writers[written(transfer)] = Some(index as u32);
            if let Some(source) = Self::number(transfer.from) {
                self.readers[source] += 1;
            }
        }
        for index in 0..self.transfers.len() {
            let mut next = Some(written(&self.transfers[index]));
            while let Some(writer) =
                next.filter(|&place| self.readers[place] == 0).and_then(|place| self.writers[place].take())
            {
                let Transfer { to, from, ty } = self.transfers[writer as usize];
                moves.push(Move::Copy { to, from, ty });
                next = Self::number(from).inspect(|&source| self.readers[source] -= 1);
            }
        }
        let mut cycle = Vec::new();
        for index in 0..self.transfers.len() {
            let mut next = Some(written(&self.transfers[index]));
            while let Some(writer) = next.and_then(|place| self.writers[place].take()) {
                cycle.push(self.transfers[writer as usize]);
                next = Self::number(self.transfers[writer as usize].from).inspect(|&source| self.readers[source] = 0);
            }
            rotate(self.processor, self.spare, &cycle, moves);
            cycle.clear();
        }
        self.transfers.clear();
    }
}

/// Does a cycle in which each transfer reads what the next one writes. Each exchange waits for the one before, and moves do not.
fn rotate(processor: &Processor, spare: Option<Reg>, cycle: &[Transfer], moves: &mut Vec<Move>) {
    let Some((last, others)) = cycle.split_last() else { return };
    let exchange = |transfer: &Transfer| match (transfer.to, transfer.from) {
        (Place::Reg(to), Place::Reg(from)) if processor.swaps_integers && processor.integers.contains(to) => {
            Some(Move::Swap(to, from))
        }
        _ => None,
    };
    if (others.len() == 1 || spare.is_none()) && cycle.iter().all(|transfer| exchange(transfer).is_some()) {
        return moves.extend(others.iter().filter_map(exchange));
    }
    let aside = spare.filter(|_| !last.ty.is_float());
    let aside = Place::Reg(aside.unwrap_or(processor.cycle_breakers[usize::from(last.ty.is_float())]));
    moves.push(Move::Copy { to: aside, from: last.from, ty: last.ty });
    moves.extend(others.iter().map(|&Transfer { to, from, ty }| Move::Copy { to, from, ty }));
    moves.push(Move::Copy { to: last.to, from: aside, ty: last.ty });
}
