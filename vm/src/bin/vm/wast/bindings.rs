//! A script's modules or instances, by name.

use std::collections::HashMap;

use wast::token::Id;

use super::Miss;

/// No name means the latest. One that could not be made is bound to the reason, so that whatever uses it meets the same
/// fate and not an older one.
pub struct Bindings<'a, T> {
    values: Vec<Result<T, Miss>>,
    names: HashMap<Option<&'a str>, Slot>,
}

/// One binding, which outlasts its name.
#[derive(Clone, Copy)]
pub struct Slot(usize);

impl<'a, T: Clone> Bindings<'a, T> {
    pub fn new() -> Self {
        Self { values: Vec::new(), names: HashMap::new() }
    }

    /// Returns the outcome of the directive that made `value`.
    pub fn bind(&mut self, name: Option<Id<'a>>, value: Result<T, Miss>) -> Result<(), Miss> {
        let slot = Slot(self.values.len());
        self.values.push(value);
        self.names.extend([(name.map(|name| name.name()), slot), (None, slot)]);
        self.at(slot).map(drop)
    }

    pub fn find(&self, name: Option<Id<'a>>) -> Result<Slot, Miss> {
        let name = name.map(|name| name.name());
        let absent = || name.map_or("there is no module yet".into(), |name| format!("there is no module ${name}"));
        self.names.get(&name).copied().ok_or_else(|| Miss::Failed(absent()))
    }

    pub fn at(&self, slot: Slot) -> Result<T, Miss> {
        self.values[slot.0].clone()
    }

    pub fn get(&self, name: Option<Id<'a>>) -> Result<T, Miss> {
        self.at(self.find(name)?)
    }

    /// Makes all later uses meet `miss`.
    pub fn withdraw(&mut self, slot: Slot, miss: Miss) {
        self.values[slot.0] = Err(miss);
    }
}
