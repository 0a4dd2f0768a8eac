//! Where a program's times and random bytes come from: the system, unless the host supplies its own.

use std::fmt;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use super::{Clock, Deadline, Nanoseconds, Result, SystemError};

/// A clock that tells the time since the start of 1970.
pub trait HostWallClock: Send {
    /// Its smallest step.
    fn resolution(&self) -> Duration;
    /// The time.
    fn now(&self) -> Duration;
}

/// A clock that never goes back. It counts nanoseconds.
pub trait HostMonotonicClock: Send {
    /// Its smallest step.
    fn resolution(&self) -> u64;
    /// The time.
    fn now(&self) -> u64;
}

/// The locks let a context be shared between threads.
#[derive(Default)]
pub struct Sources {
    pub wall: Option<Mutex<Box<dyn HostWallClock>>>,
    /// It stands for the clocks of processor time too, which would otherwise give real time away.
    pub monotonic: Option<Mutex<Box<dyn HostMonotonicClock>>>,
    pub random: Option<Mutex<Box<dyn rand_core::Rng + Send>>>,
}

/// A source that has panicked stays the source: the system's in its place would give away what the host meant to hide.
fn supplied<T>(source: &Option<Mutex<T>>) -> Option<MutexGuard<'_, T>> {
    source.as_ref().map(super::lock)
}

fn nanoseconds(time: Duration) -> Nanoseconds {
    time.as_nanos().try_into().unwrap_or(Nanoseconds::MAX)
}

impl Sources {
    pub fn now(&self, clock: Clock) -> Nanoseconds {
        let own = match clock {
            Clock::Realtime => supplied(&self.wall).map(|wall| nanoseconds(wall.now())),
            _ => supplied(&self.monotonic).map(|monotonic| monotonic.now()),
        };
        own.unwrap_or_else(|| clock.now())
    }

    pub fn resolution(&self, clock: Clock) -> Nanoseconds {
        let own = match clock {
            Clock::Realtime => supplied(&self.wall).map(|wall| nanoseconds(wall.resolution())),
            _ => supplied(&self.monotonic).map(|monotonic| monotonic.resolution()),
        };
        own.unwrap_or_else(|| clock.resolution())
    }

    pub fn fill_randomly(&self, bytes: &mut [u8], deadline: &Deadline) -> Result {
        /// A whole memory would take seconds, so the deadline is looked at after this many bytes.
        const PART: usize = 1 << 20;
        bytes.chunks_mut(PART).try_for_each(|part| {
            match supplied(&self.random) {
                Some(mut random) => random.fill_bytes(part),
                None => getrandom::fill(part).map_err(|_| SystemError::IO)?,
            }
            if part.len() == PART { deadline.check() } else { Ok(()) }
        })
    }
}

impl fmt::Debug for Sources {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Sources").finish_non_exhaustive()
    }
}
