//! Values: constants, temporaries, variables and their versions.

use std::ops::{Index, IndexMut};

use bitflags::bitflags;
use hashbrown::HashMap;

use super::{IdVec, id};
use crate::wasm::Type;

id! {
    /// An operand. A constant has no defining instruction and can be used anywhere; equal constants are one value.
    pub Value, "v"
}

bitflags! {
    /// What passes may do with a value, and why. A value with no flag is free.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct ValueFlags: u8 {
        /// A constant.
        const CONSTANT = 1;
        /// A variable: it may be assigned many times, so what it holds is known only within a block.
        const NO_SSA = 1 << 1;
        /// A version that shares one slot with the other versions of its [`ValueData::variable`].
        const FIXED = 1 << 2;
        /// A reason to be fixed: its variable has a phi.
        const HAS_PHI = 1 << 3;
        /// A reason to be fixed: its variable is live at the patchpoint where the code is entered.
        const AT_PATCHPOINT = 1 << 4;
        /// The reason to stay out of SSA: a handler reads it, and its `try` assigns it.
        const IN_HANDLER = 1 << 5;
    }
}

/// What is known of a [`Value`].
#[derive(Clone, Copy, Debug)]
pub struct ValueData {
    /// Its type.
    pub ty: Type,
    /// Its kind.
    pub flags: ValueFlags,
    /// The tier-0 slot of the Wasm local or operand that it stands for; `None` for a temporary.
    pub slot: Option<u32>,
    /// For a fixed version, the variable that it becomes when SSA is left.
    pub variable: Option<Value>,
    /// For a constant, its bits.
    pub bits: u64,
}

/// The values of one function.
#[derive(Clone, Default)]
pub struct Values {
    data: IdVec<Value, ValueData>,
    constants: HashMap<(Type, u64), Value>,
}

impl Values {
    /// Makes room for this many more values.
    pub fn reserve(&mut self, count: usize) {
        self.data.reserve(count);
        self.constants.reserve(count / 8);
    }

    /// A new value.
    #[inline]
    pub fn add(&mut self, data: ValueData) -> Value {
        self.data.add(data)
    }

    /// A new value to be assigned once, before all its uses.
    #[inline]
    pub fn temporary(&mut self, ty: Type) -> Value {
        self.add(ValueData { ty, flags: ValueFlags::empty(), slot: None, variable: None, bits: 0 })
    }

    /// A new variable.
    pub fn variable(&mut self, ty: Type, slot: Option<u32>) -> Value {
        self.add(ValueData { ty, flags: ValueFlags::NO_SSA, slot, variable: None, bits: 0 })
    }

    /// The constant with these bits.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        debug_assert!(ty.is_wide() || bits >> 32 == 0);
        let data = ValueData { ty, flags: ValueFlags::CONSTANT, slot: None, variable: None, bits };
        *self.constants.entry((ty, bits)).or_insert_with(|| self.data.add(data))
    }

    /// The bits of a value that is a constant.
    #[inline]
    pub fn bits(&self, value: Value) -> Option<u64> {
        self.is_constant(value).then_some(self[value].bits)
    }

    /// Whether a value is a constant.
    #[inline]
    pub fn is_constant(&self, value: Value) -> bool {
        self[value].flags.contains(ValueFlags::CONSTANT)
    }

    /// Whether a value is a variable, outside SSA.
    #[inline]
    pub fn is_variable(&self, value: Value) -> bool {
        self[value].flags.contains(ValueFlags::NO_SSA)
    }

    /// How many values there are, used or not.
    pub fn count(&self) -> usize {
        self.data.len()
    }

    /// The values that exist now.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = Value> + use<> {
        self.data.ids()
    }

    /// A table with an item made from each value.
    #[inline]
    pub fn table_with<T>(&self, mut item: impl FnMut(Value, &ValueData) -> T) -> IdVec<Value, T> {
        self.data.entries().map(|(value, data)| item(value, data)).collect()
    }

    /// A table with `item` for each value.
    #[inline]
    pub fn table<T: Clone>(&self, item: T) -> IdVec<Value, T> {
        IdVec::filled(self.count(), item)
    }
}

impl Index<Value> for Values {
    type Output = ValueData;
    #[inline]
    fn index(&self, value: Value) -> &ValueData {
        &self.data[value]
    }
}

impl IndexMut<Value> for Values {
    #[inline]
    fn index_mut(&mut self, value: Value) -> &mut ValueData {
        &mut self.data[value]
    }
}
