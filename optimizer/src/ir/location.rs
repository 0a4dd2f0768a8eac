//! What a load, a store, or an access to a global or an object touches.

use std::hash::{Hash, Hasher};

use super::{Id, Inst, Op, Value, Values};
use crate::wasm::{Field, ModuleInfo, Part, Storage};

/// Some bytes of memory, a global, or a part of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    /// Bytes of memory.
    Memory {
        /// The address that `offset` is added to; `None` for zero.
        base: Option<Value>,
        /// Where the bytes start.
        offset: u32,
        /// How many there are.
        width: u8,
    },
    /// The global with this index.
    Global(u32),
    /// A field or an element.
    Heap {
        /// The object.
        base: Value,
        /// The index of an element, unless that is a constant and so part of the field's offset.
        index: Option<Value>,
        /// Where in the object it is.
        field: Field,
    },
}

impl Inst<'_> {
    /// The one location that it reads or writes, if it is that simple.
    #[inline(always)]
    pub fn location(&self, values: &Values) -> Option<Location> {
        let (offset, width) = match self.op {
            Op::Load(op, offset) => (offset, op.width() as u8),
            Op::Store(op, offset) => (offset, op.width() as u8),
            Op::GlobalGet(global) | Op::GlobalSet(global) => return Some(Location::Global(global)),
            Op::Read(field) | Op::Write(field) if field.part != Part::Memory => {
                let (base, index) = (self.args[0], field.is_element().then(|| self.args[1]));
                return Some(match index.and_then(|index| field.offset_at(values.bits(index)?)) {
                    Some(offset) => Location::Heap { base, index: None, field: Field { offset, ..field } },
                    None => Location::Heap { base, index, field },
                });
            }
            Op::Header => {
                return Some(Location::Heap { base: self.args[0], index: None, field: Field::fixed(Storage::I64, 0) });
            }
            _ => return None,
        };
        Some(Location::in_memory(self.args[0], offset, width, values))
    }
}

/// Few enough bits for the hasher to mix them in one step. Only a handful of locations agree in all of them.
impl Hash for Location {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let number = |value: Option<Value>| value.map_or(0, |value| value.index() as u32 + 1);
        let parts = match *self {
            Self::Memory { base, offset, width } => (number(base), offset, width.into()),
            Self::Global(global) => (0, global, 0),
            Self::Heap { base, index, field } => (number(Some(base)), field.offset, number(index)),
        };
        parts.hash(hasher);
    }
}

impl Location {
    /// The bytes at an address plus an offset.
    #[inline(always)]
    pub fn in_memory(address: Value, offset: u32, width: u8, values: &Values) -> Self {
        match values.bits(address).and_then(|address| offset.checked_add(address as u32)) {
            Some(offset) => Self::Memory { base: None, offset, width },
            None => Self::Memory { base: Some(address), offset, width },
        }
    }

    /// The value that its address depends on.
    pub fn base(self) -> Option<Value> {
        match self {
            Self::Memory { base, .. } => base,
            Self::Heap { base, .. } => Some(base),
            Self::Global(_) => None,
        }
    }

    /// The other value that its address may depend on.
    pub fn index(self) -> Option<Value> {
        if let Self::Heap { index, .. } = self { index } else { None }
    }

    /// Whether nothing changes it once it was written.
    pub fn is_fixed(self) -> bool {
        matches!(self, Self::Heap { field, .. } if field.is_fixed())
    }

    /// Whether writing one might change the other, given that a base which they share is the same at both.
    pub fn may_overlap(self, other: Self, module: &ModuleInfo) -> bool {
        match (self, other) {
            (Self::Memory { base, offset, width }, Self::Memory { base: other, offset: start, width: length }) => {
                base != other || offset.abs_diff(start) < u32::from(if offset < start { width } else { length })
            }
            // One global can be imported twice.
            (Self::Global(first), Self::Global(second)) => {
                first == second || [first, second].iter().all(|&global| module.globals[global as usize].imported)
            }
            (Self::Heap { index, field, .. }, Self::Heap { index: other_index, field: other, .. }) => {
                let may_meet = field.offset == other.offset || index.or(other_index).is_some();
                field.part == other.part && field.storage == other.storage && may_meet
            }
            _ => false,
        }
    }
}
