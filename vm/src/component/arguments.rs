//! How the arguments and the results of a core function stand for those of a component's.

use std::ops::Deref;

use super::Type;
use super::calls::{Exchange, Stage};
use super::guest::Guest;
use super::layout::{MOST_FLAT_ASYNC_PARAMS, MOST_FLAT_PARAMS, MOST_FLAT_RESULTS, Place, Slot};
use super::types::ComponentFunc;
use crate::runtime::Words;
use crate::{Result, Val, ValType};

/// Those of a core function that is about to be called.
pub struct CoreArguments([Val; MOST_FLAT_PARAMS], usize);

impl Deref for CoreArguments {
    type Target = [Val];

    fn deref(&self) -> &[Val] {
        &self.0[..self.1]
    }
}

/// The callee's side.
impl Guest<'_> {
    #[inline]
    pub(super) fn receive_arguments(
        &mut self,
        ComponentFunc { params, .. }: &ComponentFunc,
        exchange: &mut Exchange,
    ) -> Result<CoreArguments> {
        let (mut flat, mut place) = (params.flat(), Place::Flat(0));
        if flat.len() > MOST_FLAT_PARAMS {
            let start = self.reallocate([0, 0], params.alignment(), params.size())?;
            (flat, place, self.flat[0]) = (&[ValType::I32], Place::Memory(start), start as u64);
        }
        exchange(Stage::Arguments, self, Slot { ty: params, place })?;
        let mut arguments = [Val::I32(0); MOST_FLAT_PARAMS];
        arguments.iter_mut().zip(flat).zip(self.flat).for_each(|((argument, ty), bits)| *argument = value_of(ty, bits));
        Ok(CoreArguments(arguments, flat.len()))
    }

    /// The values that it passes to `task.return`.
    pub(super) fn read_words<'t>(&mut self, ty: &'t Type, words: Words) -> Result<Slot<'t>> {
        self.copy_words(words, word_count(ty, MOST_FLAT_PARAMS));
        self.flat_or_at(ty, MOST_FLAT_PARAMS, 0)
    }

    /// Values are flat if they take at most so many words. Otherwise this word points to them.
    #[inline]
    pub(super) fn flat_or_at<'t>(&self, ty: &'t Type, most: usize, pointer: usize) -> Result<Slot<'t>> {
        if ty.flat().len() <= most {
            Ok(Slot { ty, place: Place::Flat(0) })
        } else {
            self.slot_at(ty, self.flat[pointer])
        }
    }

    #[inline]
    fn copy_words(&mut self, words: Words, count: usize) {
        (0..count).for_each(|index| self.flat[index] = words.get(index));
    }
}

/// The caller's side.
impl Guest<'_> {
    /// The most flat arguments and results.
    #[inline]
    fn limits(&self) -> [usize; 2] {
        if self.options.is_async { [MOST_FLAT_ASYNC_PARAMS, 0] } else { [MOST_FLAT_PARAMS, MOST_FLAT_RESULTS] }
    }

    /// Keeps the core arguments of its call.
    #[inline]
    pub(super) fn begin_call(&mut self, ty: &ComponentFunc, words: Words) {
        let [params, results] = self.limits();
        self.copy_words(words, word_count(&ty.params, params) + usize::from(ty.results.flat().len() > results));
    }

    #[inline]
    pub(super) fn arguments<'t>(&self, ty: &'t ComponentFunc) -> Result<Slot<'t>> {
        self.flat_or_at(&ty.params, self.limits()[0], 0)
    }

    #[inline]
    pub(super) fn results<'t>(&self, ty: &'t ComponentFunc) -> Result<Slot<'t>> {
        let [params, results] = self.limits();
        self.flat_or_at(&ty.results, results, word_count(&ty.params, params))
    }
}

#[inline]
fn word_count(ty: &Type, most: usize) -> usize {
    Some(ty.flat().len()).filter(|&count| count <= most).unwrap_or(1)
}

fn value_of(ty: &ValType, bits: u64) -> Val {
    match ty {
        ValType::I64 => Val::I64(bits as i64),
        ValType::F32 => Val::F32(bits as u32),
        ValType::F64 => Val::F64(bits),
        _ => Val::I32(bits as i32),
    }
}
