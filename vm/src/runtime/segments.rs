//! An instance's data and element segments.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use super::{Context, address_of};
use crate::Trap;
use crate::module::{Decoded, Elements};

/// Where a data segment is among the module's bytes. One that was dropped is empty.
#[repr(C)]
pub(super) struct Span {
    start: u32,
    length: Cell<u32>,
}

pub(super) struct Segments {
    data: Vec<Span>,
    /// These two are for native code.
    pub first_span: *const Span,
    pub module_bytes: *const u8,
    dropped_elements: Box<[Cell<bool>]>,
    /// What the expressions of each element segment gave, until it is dropped. A list of functions needs no copy.
    values: Box<[RefCell<Vec<u64>>]>,
}

impl Segments {
    pub fn new(module: &Decoded) -> Self {
        let span = |range: &Range<u32>| Span { start: range.start, length: Cell::new(range.end - range.start) };
        let data: Vec<Span> = module.data.iter().map(|segment| span(&segment.contents)).collect();
        Self {
            first_span: data.as_ptr(),
            module_bytes: module.bytes(&(0..0)).as_ptr(),
            data,
            dropped_elements: vec![Cell::new(false); module.elements.len()].into(),
            values: vec![RefCell::default(); module.elements.len()].into(),
        }
    }

    pub fn set_values(&self, segment: u32, values: Vec<u64>) {
        self.values[segment as usize].replace(values);
    }

    pub fn drop_data(&self, segment: u32) {
        self.data[segment as usize].length.set(0);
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
        let span = &self.segments.data[segment as usize];
        let bytes = self.code.module.bytes(&(span.start..span.start + span.length.get()));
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
