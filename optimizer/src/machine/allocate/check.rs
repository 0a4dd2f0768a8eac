//! The allocation checker: proves by symbolic execution that each use reads the right value.
//!
//! The allocator claims what each place holds at the start of each block, and is not believed. Each block is run from
//! its claims, with values for contents, and each edge must then establish the claims of its target, a phi's from its
//! argument. Nothing is claimed at the entry, so by induction all claims hold on every path. No claim may be made about
//! a value in the block that defines it, so a copy from an earlier turn of a loop can never pass for the new one.
//!
//! A safepoint's roots must be where they are said to be, and any other reference is forgotten there, as its object may be.

use hashbrown::HashSet;

use super::roots::is_traced;
use super::{Allocation, Holder, Input, Move, Place};
use crate::ir::{Block, Id, Value};
use crate::machine::{Inst, Role};
use crate::processor::Reg;

pub fn check(
    input: Input,
    allocation: &Allocation,
    claims_of: impl Fn(Block, &mut Vec<(Place, Value)>),
) -> Result<(), String> {
    let _span = tracing::debug_span!("allocation checker").entered();
    let Input { processor, function, code, .. } = input;
    let mut machine =
        Machine { input, contents: vec![None; Reg::COUNT + allocation.slots as usize], history: Vec::new() };
    // For each value, the block that defines it; and for a phi, its position there.
    let mut definitions = function.values.table(None);
    for (block, data) in function.blocks.entries() {
        let operands = code.insts[code.range(block)].iter().flat_map(|inst| code.operands(inst));
        let results = operands.filter(|operand| !operand.role.is_use()).map(|operand| (operand.value, None));
        for (value, phi) in results.chain(data.phis.iter().enumerate().map(|(index, phi)| (phi.dest, Some(index)))) {
            if definitions[value].replace((block, phi)).is_some() {
                return Err(format!("{value} is defined twice"));
            }
        }
    }

    let mut claims = Vec::new();
    for (block, data) in function.blocks.entries() {
        claims.clear();
        claims_of(block, &mut claims);
        for &(place, value) in &claims {
            if block == Block::ENTRY || definitions[value] == Some((block, None)) {
                return Err(format!("{value} is claimed at the start of {block}, before it is defined"));
            }
            machine.write(place, Some(value))?;
        }
        for position in code.range(block) {
            let inst = &code.insts[position];
            machine
                .run(allocation.before(position))
                .and_then(|()| machine.execute(inst, &allocation.places[inst.operands()]))
                .and_then(|()| allocation.roots.at(position).map_or(Ok(()), |roots| machine.collect(inst, roots)))
                .map_err(|fault| format!("at instruction {position} ({}) in {block}: {fault}", inst.position))?;
        }
        for (index, edge) in data.succs.iter().enumerate() {
            let (target, moment) = (&function.blocks[edge.block], machine.history.len());
            let moves = allocation.on_edge(block, index);
            if target.is_landing {
                // The unwinder runs no moves and restores no registers.
                processor.allocated().try_for_each(|register| machine.write(Place::Reg(register), None))?;
            } else {
                machine.run(moves)?;
            }
            claims.clear();
            claims_of(edge.block, &mut claims);
            for &(place, value) in &claims {
                let expected = match definitions[value] {
                    Some((home, Some(phi))) if home == edge.block => target.phis[phi].args[edge.index as usize],
                    _ => value,
                };
                machine.expect(place, expected).map_err(|fault| format!("from {block} to {}: {fault}", edge.block))?;
            }
            machine.undo(moment);
        }
        machine.undo(0);
    }
    Ok(())
}

struct Machine<'m> {
    input: Input<'m>,
    /// The value in each register, then in each slot.
    contents: Vec<Option<Value>>,
    /// What each write replaced.
    history: Vec<(usize, Option<Value>)>,
}

impl Machine<'_> {
    fn run(&mut self, moves: &[Move]) -> Result<(), String> {
        for &step in moves {
            match step {
                Move::Copy { to, from, ty } => {
                    let value = self.read(from);
                    if value.is_some_and(|value| self.input.function.values[value].ty != ty) {
                        return Err(format!("{step:?} has the wrong type"));
                    }
                    self.write(to, value)?;
                }
                Move::Swap(..) if !self.input.processor.swaps_integers => return Err(format!("there is no {step:?}")),
                Move::Swap(first, second) => {
                    let (first, second) = (Place::Reg(first), Place::Reg(second));
                    let values = (self.read(first), self.read(second));
                    self.write(first, values.1).and_then(|()| self.write(second, values.0))?;
                }
            }
        }
        Ok(())
    }

    fn execute(&mut self, inst: &Inst, places: &[Place]) -> Result<(), String> {
        let operands = self.input.code.operands(inst).iter().zip(places.iter().copied());
        for (operand, place) in operands.clone() {
            let allowed = self.input.processor.holding(self.input.function.values[operand.value].ty) - inst.clobbers;
            let fits = match (place, operand.role.fixed()) {
                (Place::Reg(register), fixed) => fixed.map_or(allowed.contains(register), |fixed| fixed == register),
                _ => operand.role.allows_slot(),
            };
            if !fits {
                return Err(format!("{place:?} does not suit {operand:?}"));
            }
        }
        // The order of these steps is what the roles promise each other.
        let with_role = |wanted: fn(Role) -> bool| operands.clone().filter(move |(operand, _)| wanted(operand.role));
        with_role(|role| role == Role::Scratch)
            .try_for_each(|(operand, place)| self.write(place, Some(operand.value)))?;
        with_role(Role::is_use).try_for_each(|(operand, place)| self.expect(place, operand.value))?;
        (inst.clobbers | self.input.processor.scratch)
            .try_for_each(|register| self.write(Place::Reg(register), None))?;
        with_role(|role| !role.is_use()).try_for_each(|(operand, place)| self.write(place, Some(operand.value)))?;
        with_role(|role| role.is_late() || !role.is_use())
            .try_for_each(|(operand, place)| self.expect(place, operand.value))
    }

    fn collect(&mut self, inst: &Inst, roots: &[Holder]) -> Result<(), String> {
        let results = self.input.code.operands(inst).iter().filter(|operand| !operand.role.is_use());
        let mut kept: HashSet<Value> = results.map(|result| result.value).collect();
        for &root in roots {
            if let Holder::Value(place, value) = root {
                self.expect(place, value)?;
                kept.insert(value);
            }
        }
        for index in 0..self.contents.len() {
            if self.contents[index].is_some_and(|value| is_traced(self.input, value) && !kept.contains(&value)) {
                self.history.push((index, self.contents[index].take()));
            }
        }
        Ok(())
    }

    fn expect(&self, place: Place, value: Value) -> Result<(), String> {
        match self.read(place) {
            Some(found) if found == value => Ok(()),
            Some(found) => Err(format!("{place:?} holds {found}, not {value}")),
            None => Err(format!("{place:?} does not hold {value}")),
        }
    }

    fn read(&self, place: Place) -> Option<Value> {
        match place {
            Place::Reg(register) => self.contents[register.index()],
            Place::Slot(slot) => self.contents[Reg::COUNT + slot.index()],
            Place::Constant(value) => Some(value).filter(|&value| self.input.function.values.is_constant(value)),
        }
    }

    fn write(&mut self, place: Place, value: Option<Value>) -> Result<(), String> {
        let index = match place {
            Place::Reg(register) => register.index(),
            Place::Slot(slot) => Reg::COUNT + slot.index(),
            Place::Constant(value) => return Err(format!("{value} is stored but has no slot")),
        };
        self.history.push((index, std::mem::replace(&mut self.contents[index], value)));
        Ok(())
    }

    fn undo(&mut self, moment: usize) {
        for (index, value) in self.history.drain(moment..).rev() {
            self.contents[index] = value;
        }
    }
}
