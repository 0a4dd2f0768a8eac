//! Keeps the virtual machine whole across `fork`.
//!
//! A child has only the thread that forked. Whatever another thread was in the middle of, a lock that it held or a
//! compilation that it had taken, would stay so for ever. So each such stretch holds a [`Delay`], and the handler that
//! the C library runs before a fork waits until none is left. New ones wait for the fork.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::time::Duration;

/// How many threads hold a [`Delay`].
static HOLDERS: AtomicUsize = AtomicUsize::new(0);
static IS_PENDING: AtomicBool = AtomicBool::new(false);
static FORKS: AtomicU32 = AtomicU32::new(0);
static GENERATION: AtomicU32 = AtomicU32::new(0);

thread_local! {
    /// How many this thread holds.
    static HELD: Cell<usize> = const { Cell::new(0) };
}

/// No other thread forks while this lives.
pub(crate) struct Delay(PhantomData<*const ()>);

pub(crate) fn delay() -> Delay {
    if HELD.get() == 0 {
        handlers::install();
        HOLDERS.fetch_add(1, SeqCst);
        while IS_PENDING.load(SeqCst) {
            HOLDERS.fetch_sub(1, SeqCst);
            wait_until(|| !IS_PENDING.load(SeqCst));
            HOLDERS.fetch_add(1, SeqCst);
        }
    }
    HELD.set(HELD.get() + 1);
    Delay(PhantomData)
}

impl Drop for Delay {
    fn drop(&mut self) {
        if HELD.replace(HELD.get() - 1) == 1 {
            HOLDERS.fetch_sub(1, SeqCst);
        }
    }
}

/// Whether a fork is waiting, so that long work had better be abandoned.
pub(crate) fn is_pending() -> bool {
    IS_PENDING.load(Relaxed)
}

/// A number that changes at each fork, in the parent and in the child.
pub(super) fn count() -> u32 {
    FORKS.load(Relaxed)
}

/// A number that differs between a child and all its ancestors.
pub(crate) fn generation() -> u32 {
    GENERATION.load(Relaxed)
}

/// Forks are rare and take a millisecond themselves, so polling will do.
fn wait_until(is_done: impl Fn() -> bool) {
    while !is_done() {
        std::thread::sleep(Duration::from_micros(50));
    }
}

#[cfg(unix)]
mod handlers {
    use super::*;

    pub fn install() {
        static IS_INSTALLED: AtomicBool = AtomicBool::new(false);
        if !IS_INSTALLED.load(Relaxed) && !IS_INSTALLED.swap(true, Relaxed) {
            // SAFETY: the handlers are functions of this library, and the C library forgets them if that is unloaded.
            unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
        }
    }

    extern "C" fn before() {
        wait_until(|| !IS_PENDING.swap(true, SeqCst));
        if HELD.replace(HELD.get() + 1) == 0 {
            HOLDERS.fetch_add(1, SeqCst);
        }
        wait_until(|| HOLDERS.load(SeqCst) == 1);
        crate::sys::os::LeasedMapping::copy_all();
        FORKS.fetch_add(1, Relaxed);
    }

    extern "C" fn in_parent() {
        drop(Delay(PhantomData));
        IS_PENDING.store(false, SeqCst);
    }

    extern "C" fn in_child() {
        // Another thread may have been counted for a moment, before it saw that it had to wait.
        HOLDERS.store(1, SeqCst);
        GENERATION.fetch_add(1, Relaxed);
        in_parent();
    }
}

#[cfg(not(unix))]
mod handlers {
    pub fn install() {}
}
