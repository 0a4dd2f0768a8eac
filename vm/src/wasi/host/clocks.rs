//! Clocks.

use rustix::time::{ClockId, Timespec};

/// A length of time, or a time by one of the clocks.
pub type Nanoseconds = u64;

const SECOND: Nanoseconds = 1_000_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clock {
    /// Counts from the start of 1970.
    Realtime,
    Monotonic,
    ProcessCpuTime,
    ThreadCpuTime,
}

impl Clock {
    pub fn now(self) -> Nanoseconds {
        let time = rustix::time::clock_gettime(self.id());
        nanoseconds(time.tv_sec, time.tv_nsec)
    }

    pub fn resolution(self) -> Nanoseconds {
        let resolution = rustix::time::clock_getres(self.id());
        nanoseconds(resolution.tv_sec, resolution.tv_nsec).max(1)
    }

    fn id(self) -> ClockId {
        match self {
            Self::Realtime => ClockId::Realtime,
            Self::Monotonic => ClockId::Monotonic,
            Self::ProcessCpuTime => ClockId::ProcessCPUTime,
            Self::ThreadCpuTime => ClockId::ThreadCPUTime,
        }
    }
}

/// A time that WASI cannot express, such as one before 1970, becomes the nearest that it can.
pub(super) fn nanoseconds(seconds: i64, fraction: impl Into<i128>) -> Nanoseconds {
    let exact = i128::from(seconds) * i128::from(SECOND) + fraction.into();
    exact.clamp(0, u64::MAX.into()) as u64
}

pub(super) fn timespec(time: Nanoseconds) -> Timespec {
    Timespec { tv_sec: (time / SECOND) as _, tv_nsec: (time % SECOND) as _ }
}
