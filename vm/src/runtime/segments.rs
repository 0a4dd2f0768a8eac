//! An instance's data and element segments.

use std::cell::{Cell, RefCell};

use super::{Context, address_of};
use crate::Trap;
use crate::module::{Decoded, Elements};

pub(super) struct Segments {
    dropped_data: Box<[Cell<bool>]>,
    dropped_elements: Box<[Cell<bool>]>,
    /// What the expressions of each element segment gave, until it is dropped. A list of functions needs no copy.
    values: Box<[RefCell<Vec<u64>>]>,
}

impl Segments {
    pub fn new(module: &Decoded) -> Self {
        Self {
            dropped_data: vec![Cell::new(false); module.data.len()].into(),
            dropped_elements: vec![Cell::new(false); module.elements.len()].into(),
            values: vec![RefCell::default(); module.elements.len()].into(),
        }
    }

    pub fn set_values(&self, segment: u32, values: Vec<u64>) {
        self.values[segment as usize].replace(values);
    }

    pub fn drop_data(&self, segment: u32) {
        self.dropped_data[segment as usize].set(true);
    }

    pub fn drop_elements(&self, segment: u32) {
        self.dropped_elements[segment as usize].set(true);
        self.set_values(segment, Vec::new());
    }

    pub fn each_reference(&self, mut visit: impl FnMut(u64)) {
        self.values.iter().for_each(|values| values.borrow().iter().copied().for_each(&mut visit));
    }
}

impl Context {
    /// Some bytes of a data segment.
    pub(super) fn data(&self, segment: u32, from: u64, length: u64) -> Result<&[u8], Trap> {
        let (module, is_dropped) = (&self.code.module, self.segments.dropped_data[segment as usize].get());
        let bytes = if is_dropped { &[] } else { module.bytes(&module.data[segment as usize].contents) };
        let range = usize::try_from(from).ok().zip(usize::try_from(from + length).ok());
        range.and_then(|(start, end)| bytes.get(start..end)).ok_or(Trap::MemoryOutOfBounds)
    }

    /// `count` references of an element segment, by their positions.
    pub(super) fn elements(&self, segment: u32, from: u64, count: u64) -> Result<impl Fn(usize) -> u64, Trap> {
        let elements = &self.code.module.elements[segment as usize].contents;
        let length = if self.segments.dropped_elements[segment as usize].get() { 0 } else { elements.len() };
        if from + count > length as u64 {
            return Err(Trap::TableOutOfBounds);
        }
        Ok(move |position: usize| match elements {
            Elements::Functions(functions) => address_of(self.function_reference(functions[from as usize + position])),
            Elements::Expressions(_) => self.segments.values[segment as usize].borrow()[from as usize + position],
        })
    }
}
