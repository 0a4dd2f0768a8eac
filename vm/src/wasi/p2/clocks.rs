//! `wasi:clocks`.

use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use super::WasiView;
use super::interface::Interfaces;
use super::poll::{Condition, Pollable, Subscription};
use crate::Result;
use crate::component::{ComponentType, Lift, Lower, Resource};
use crate::wasi::host::{Clock, Nanoseconds};

const SECOND: Nanoseconds = 1_000_000_000;

#[derive(Clone, Copy, ComponentType, Lift, Lower)]
#[component(record)]
pub struct Datetime {
    seconds: u64,
    nanoseconds: u32,
}

impl Datetime {
    pub fn of(time: Nanoseconds) -> Self {
        Self { seconds: time / SECOND, nanoseconds: (time % SECOND) as u32 }
    }

    pub fn nanoseconds(self) -> Option<Nanoseconds> {
        self.seconds.checked_mul(SECOND)?.checked_add(self.nanoseconds.into())
    }
}

struct Timer(Option<Instant>);

impl Timer {
    fn after(time: Nanoseconds) -> Arc<Self> {
        Arc::new(Self(Instant::now().checked_add(Duration::from_nanos(time))))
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
        "resolution"() -> u64 { host.ctx.sources.resolution(Clock::Monotonic) }
        "subscribe-duration"(time: u64) -> Resource<Subscription> { host.subscribe(Timer::after(time))? }
        "subscribe-instant"(due: u64) -> Resource<Subscription> {
            host.subscribe(Timer::after(due.saturating_sub(host.ctx.sources.now(Clock::Monotonic))))?
        }
    }
    let mut wall = all.named("clocks/wall-clock")?;
    functions! { wall, host:
        "now"() -> Datetime { Datetime::of(host.ctx.sources.now(Clock::Realtime)) }
        "resolution"() -> Datetime { Datetime::of(host.ctx.sources.resolution(Clock::Realtime)) }
    }
    Ok(())
}
