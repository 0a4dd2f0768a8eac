//! A component instance's table of handles, and the rules of owning and borrowing.
//!
//! Passing an owned handle moves it to the other side's table. Passing a borrow *lends* the handle, which then cannot be moved or
//! dropped until the call ends, and gives the callee a handle of its own that it must drop before it returns.

use std::rc::Rc;

use super::concurrent::{Waitable, WaitableSet};
use super::plan::ResourceIndex;
use super::{CanonicalTrap, ResourceType};
use crate::Result;
use crate::runtime::Runtime;

const MOST_HANDLES: usize = (1 << 28) - 1;

#[derive(Clone, Copy)]
pub struct Handle {
    pub resource: ResourceIndex,
    pub representation: u32,
    /// For a borrow, the number of the call that it is for.
    pub scope: Option<u32>,
    pub lends: u32,
}

pub enum Entry {
    Resource(Handle),
    Waitable(Rc<Waitable>),
    Set(Rc<WaitableSet>),
}

/// The first handle has the index 1.
#[derive(Default)]
pub struct Handles {
    entries: Vec<Option<Entry>>,
    /// The last that was freed is used first.
    free: Vec<u32>,
}

impl Handles {
    pub fn add(&mut self, runtime: &Runtime, entry: Entry) -> Result<u32> {
        if let Some(index) = self.free.pop() {
            self.entries[index as usize - 1] = Some(entry);
            return Ok(index);
        }
        if self.entries.len() == MOST_HANDLES {
            return Err(CanonicalTrap::TooManyHandles.into());
        }
        runtime.limiter.count_bytes(2 * size_of::<(Option<Entry>, u32)>() as u64)?;
        self.entries.push(Some(entry));
        Ok(self.entries.len() as u32)
    }

    pub fn any(&mut self, index: u32) -> Option<&mut Handle> {
        let entry = self.entries.get_mut((index as usize).wrapping_sub(1))?;
        if let Some(Entry::Resource(handle)) = entry { Some(handle) } else { None }
    }

    fn entry(&self, index: u32) -> Result<&Entry, CanonicalTrap> {
        self.entries
            .get((index as usize).wrapping_sub(1))
            .and_then(Option::as_ref)
            .ok_or(CanonicalTrap::UnknownHandle(index))
    }

    /// One that `fits`.
    pub fn waitable(&self, index: u32, fits: impl FnOnce(&Waitable) -> bool) -> Result<Rc<Waitable>, CanonicalTrap> {
        match self.entry(index)? {
            Entry::Waitable(waitable) if fits(waitable) => Ok(waitable.clone()),
            _ => Err(CanonicalTrap::WrongHandleType(index)),
        }
    }

    pub fn set(&self, index: u32) -> Result<Rc<WaitableSet>, CanonicalTrap> {
        if let Entry::Set(set) = self.entry(index)? {
            Ok(set.clone())
        } else {
            Err(CanonicalTrap::WrongHandleType(index))
        }
    }

    /// Removes one that is there.
    pub fn free(&mut self, index: u32) {
        self.entries[index as usize - 1] = None;
        self.free.push(index);
    }

    /// A handle for this resource, among those of the instance.
    pub fn get(
        &mut self,
        index: u32,
        resource: ResourceIndex,
        all: &[ResourceType],
    ) -> Result<&mut Handle, CanonicalTrap> {
        self.entry(index)?;
        let handle = self.any(index).ok_or(CanonicalTrap::WrongHandleType(index))?;
        let is_same = all[handle.resource.0 as usize] == all[resource.0 as usize];
        if is_same { Ok(handle) } else { Err(CanonicalTrap::WrongHandleType(index)) }
    }

    pub fn remove(
        &mut self,
        index: u32,
        resource: ResourceIndex,
        all: &[ResourceType],
    ) -> Result<Handle, CanonicalTrap> {
        let handle = *self.get(index, resource, all)?;
        if handle.lends > 0 {
            return Err(CanonicalTrap::StillLent);
        }
        self.free(index);
        Ok(handle)
    }
}
