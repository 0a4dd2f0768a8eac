//! `wasi:clocks`.

use super::poll::Subscription;
use crate::Result;
use crate::component::Resource;
use crate::wasi::WasiView;
use crate::wasi::common::clocks::{Datetime, Timer};
use crate::wasi::common::interface::Interfaces;
use crate::wasi::host::Clock;

pub fn add<T: WasiView + 'static>(all: &mut Interfaces<T>) -> Result<()> {
    let mut monotonic = all.named("clocks/monotonic-clock")?;
    functions! { monotonic, host:
        "subscribe-duration"(time: u64) -> Resource<Subscription> { host.subscribe(Timer::after(time))? }
        "subscribe-instant"(due: u64) -> Resource<Subscription> { host.subscribe(Timer::at(due, &host))? }
    }
    let mut wall = all.named("clocks/wall-clock")?;
    functions! { wall, host:
        "now"() -> Datetime<u64> { Datetime::of(host.ctx.sources.now(Clock::Realtime)) }
        "resolution"() -> Datetime<u64> { Datetime::of(host.ctx.sources.resolution(Clock::Realtime)) }
    }
    Ok(())
}
