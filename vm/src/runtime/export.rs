//! What an instance can import or export.

use std::cell::Cell;

use super::{FunctionReference, LinearMemory, TableData, TagData};
use crate::{ExternType, GlobalType};

#[derive(Clone, Copy)]
pub(crate) enum Export<'s> {
    Function(&'s FunctionReference),
    Table(&'s TableData),
    Memory(&'s LinearMemory),
    Global(GlobalWords<'s>),
    Tag(&'s TagData),
}

#[derive(Clone, Copy)]
pub(crate) struct GlobalWords<'s> {
    /// Its lower word, and its upper if it is a vector.
    pub words: [Option<&'s Cell<u64>>; 2],
    pub ty: &'s GlobalType,
}

impl GlobalWords<'_> {
    pub fn get(&self) -> u128 {
        self.words.iter().flatten().rev().fold(0, |bits, word| bits << 64 | u128::from(word.get()))
    }

    pub fn set(&self, bits: u128) {
        self.words.iter().flatten().zip([0, 64]).for_each(|(word, shift)| word.set((bits >> shift) as u64));
    }
}

impl Export<'_> {
    pub fn ty(&self) -> ExternType {
        match self {
            Self::Function(function) => ExternType::Func(function.func_type().clone()),
            Self::Table(table) => ExternType::Table(table.ty()),
            Self::Memory(memory) => ExternType::Memory(memory.ty()),
            Self::Global(global) => ExternType::Global(global.ty.clone()),
            Self::Tag(tag) => ExternType::Tag(tag.ty.clone()),
        }
    }
}
