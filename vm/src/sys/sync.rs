//! Locks and one-time values that no [fork](super::fork) finds half done.

use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use super::fork::{self, Delay};

/// Locks a mutex. No code that may panic runs under ours, so poison says nothing about their contents.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> Guard<'_, T> {
    let delay = fork::delay();
    Guard { guard: mutex.lock().unwrap_or_else(PoisonError::into_inner), _delay: delay }
}

pub(crate) struct Guard<'m, T> {
    guard: MutexGuard<'m, T>,
    _delay: Delay,
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.guard
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.guard
    }
}

/// A value with cache lines of its own, so that threads which read it are not disturbed by writes to its neighbours. Processors
/// fetch lines in pairs.
#[repr(align(128))]
pub(crate) struct Apart<T>(pub T);

/// A value that is made when it is first needed.
pub(crate) struct Once<T>(OnceLock<T>);

impl<T> Once<T> {
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    #[inline]
    pub fn get(&self) -> Option<&T> {
        self.0.get()
    }

    #[inline]
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        self.get().unwrap_or_else(|| {
            let _delay = fork::delay();
            self.0.get_or_init(make)
        })
    }
}

impl<T> Default for Once<T> {
    fn default() -> Self {
        Self::new()
    }
}
