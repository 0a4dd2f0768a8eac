//! What both versions have of `wasi:clocks`.

use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use super::interface::{Host, Interfaces};
use super::poll::{Condition, Pollable};
use crate::Result;
use crate::component::{ComponentType, Lift, Lower};
use crate::wasi::WasiView;
use crate::wasi::host::{Clock, Nanoseconds};

const SECOND: Nanoseconds = 1_000_000_000;

/// Its seconds are a `u64` in 0.2, and an `i64` in 0.3.
#[derive(Clone, Copy, ComponentType, Lift, Lower)]
#[component(record)]
pub struct Datetime<S> {
    seconds: S,
    nanoseconds: u32,
}

pub trait Seconds: Lift + Lower + Default + TryFrom<u64> + TryInto<u64> + 'static {}

impl Seconds for u64 {}
impl Seconds for i64 {}

impl<S: Seconds> Datetime<S> {
    pub fn of(time: Nanoseconds) -> Self {
        Self { seconds: S::try_from(time / SECOND).unwrap_or_default(), nanoseconds: (time % SECOND) as u32 }
    }

    pub fn nanoseconds(self) -> Option<Nanoseconds> {
        self.seconds.try_into().ok()?.checked_mul(SECOND)?.checked_add(self.nanoseconds.into())
    }
}

pub struct Timer(Option<Instant>);

impl Timer {
    pub fn after(time: Nanoseconds) -> Arc<Self> {
        Arc::new(Self(Instant::now().checked_add(Duration::from_nanos(time))))
    }

    /// For a time by the program's monotonic clock.
    pub fn at(due: Nanoseconds, host: &Host) -> Arc<Self> {
        Self::after(due.saturating_sub(host.ctx.sources.now(Clock::Monotonic)))
    }
}

impl Pollable for Timer {
    fn condition(&self, _: &Waker) -> Condition<'_> {
        Condition::Time(self.0)
    }
}

pub fn add<T: WasiView + 'static>(all: &mut Interfaces<T>) -> Result<()> {
    let mut monotonic = all.named("clocks/monotonic-clock")?;
    functions! { monotonic, host:
        "now"() -> u64 { host.ctx.sources.now(Clock::Monotonic) }
        "(get-)resolution"() -> u64 { host.ctx.sources.resolution(Clock::Monotonic) }
    }
    Ok(())
}
