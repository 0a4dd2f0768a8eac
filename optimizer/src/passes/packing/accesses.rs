//! Which loads and stores within a stretch of a block may become one access of a vector. Instructions are known by their indices there.
//!
//! An access is *safe* at some point if it cannot trap there: it lies within the size that the memory starts with, or an earlier one
//! from the same base has reached as far. A vector's access traps just if that of its highest lane does.

use super::float_store;
use crate::analysis::Addresses;
use crate::ir::{Effects, Inst, Location, Op, Value, Values};
use crate::wasm::Type;

const VECTOR: u32 = 16;

pub struct Accesses<'s, 'a> {
    pub insts: &'s [Inst<'a>],
    pub values: &'s Values,
    pub addresses: &'s Addresses,
    pub least_bytes: u64,
    /// Whether other threads may write to the memory.
    pub is_shared: bool,
}

impl Accesses<'_, '_> {
    /// The groups of stores, by lane, that begin with this one and may all be made in the place of their last.
    pub fn stores_with(&self, first: usize) -> impl Iterator<Item = Vec<usize>> {
        let (ty, _) = float_store(&self.insts[first]).expect("it is a store");
        let (base, offset, width) = self.place(first).expect("it is a store");
        (0..VECTOR).step_by(width as usize).filter_map(move |lane| {
            let start = offset.checked_sub(lane).filter(|start| start.checked_add(VECTOR).is_some())?;
            let store_at = |offset: u32| {
                let is_there = |&index: &usize| self.place(index) == Some((base, offset, width));
                (first..self.insts.len())
                    .filter(|&index| float_store(&self.insts[index]).is_some_and(|it| it.0 == ty))
                    .find(is_there)
            };
            let stores = (start..start + VECTOR).step_by(width as usize).map(store_at).collect::<Option<Vec<_>>>()?;
            self.may_wait(first, &stores).then_some(stores)
        })
    }

    /// Nothing on the way may trap or see that a store is late. If the vector's may trap, so would the first have, and then no other
    /// store may get ahead of it.
    fn may_wait(&self, first: usize, stores: &[usize]) -> bool {
        let (highest, last) = (stores[stores.len() - 1], *stores.iter().max().expect("there are lanes"));
        let is_safe = self.is_safe(highest, first);
        let is_harmless = |index: usize| {
            let effects = self.insts[index].effects(self.values);
            let is_apart = || stores.iter().all(|&store| store > index || self.are_apart(store, index));
            match self.location(index) {
                Some(_) => {
                    self.is_safe(index, first) && is_apart() && (is_safe || !effects.contains(Effects::WRITES_MEMORY))
                }
                None => effects.is_empty(),
            }
        };
        let has_variable =
            stores.iter().flat_map(|&store| &*self.insts[store].args).any(|&arg| self.values.is_variable(arg));
        (is_safe || highest == first)
            && !has_variable
            && (first..last).all(|index| stores.contains(&index) || is_harmless(index))
    }

    /// Whether these are loads of this type, side by side, that give the same if all are made in the place of the highest.
    pub fn are_loads(&self, loads: &[usize], ty: Type) -> bool {
        let highest = loads[loads.len() - 1];
        let Some((base, start, width)) = self.place(loads[0]) else { return false };
        let is_lane = |(lane, &load): (u32, &usize)| {
            let writes = |&index: &usize| self.insts[index].op.effects().contains(Effects::WRITES_MEMORY);
            matches!(self.insts[load].op, Op::Load(op, _) if op.ty() == ty)
                && start.checked_add(lane * width).is_some_and(|offset| self.place(load) == Some((base, offset, width)))
                && (load.min(highest)..load.max(highest)).filter(writes).all(|index| self.are_apart(index, load))
        };
        !self.values.is_variable(self.insts[loads[0]].args[0]) && (0..).zip(loads).all(is_lane)
    }

    /// Whether an access would be safe just before the instruction at `before`.
    pub fn is_safe(&self, access: usize, before: usize) -> bool {
        let (Some(location), Some((base, offset, width))) = (self.location(access), self.place(access)) else {
            return false;
        };
        let end = |offset: u32, width: u32| u64::from(offset) + u64::from(width);
        let reaches = |index| {
            self.place(index).is_some_and(|other| other.0 == base && end(other.1, other.2) >= end(offset, width))
        };
        self.addresses.is_below(location, self.least_bytes, self.values) || (0..before).any(reaches)
    }

    fn are_apart(&self, first: usize, second: usize) -> bool {
        let both = self.location(first).zip(self.location(second));
        both.is_some_and(|(first, second)| self.addresses.are_apart(first, second, self.values))
    }

    /// The base, the offset and the width of an access.
    pub fn place(&self, index: usize) -> Option<(Option<Value>, u32, u32)> {
        let Location::Memory { base, offset, width } = self.location(index)? else { return None };
        Some((base, offset, width.into()))
    }

    /// `None` for what is no plain access to memory, or has a variable as its address.
    fn location(&self, index: usize) -> Option<Location> {
        let inst = &self.insts[index];
        let location = match inst.op {
            Op::Load(..) | Op::Store(..) => inst.location(self.values)?,
            Op::VectorLoad(offset) | Op::VectorStore(offset) => {
                Location::in_memory(inst.args[0], offset, VECTOR as u8, self.values)
            }
            _ => return None,
        };
        (!self.values.is_variable(inst.args[0])).then_some(location)
    }
}
