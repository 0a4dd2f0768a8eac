//! `wasi:clocks`.

use crate::Result;
use crate::wasi::WasiView;
use crate::wasi::common::clocks::{Datetime, Timer};
use crate::wasi::common::interface::{HasWasi, Interfaces};
use crate::wasi::common::poll::Waiting;
use crate::wasi::host::Clock;

pub fn add<T: WasiView + 'static>(all: &mut Interfaces<T>) -> Result<()> {
    let mut monotonic = all.named("clocks/monotonic-clock")?;
    functions! { monotonic, accessor:
        concurrent "wait-for"(time: u64) { Waiting::concurrently(Timer::after(time)).await? }
        concurrent "wait-until"(due: u64) { Waiting::concurrently(accessor.wasi(|host| Timer::at(due, &host))).await? }
    }
    let mut system = all.named("clocks/system-clock")?;
    functions! { system, host:
        "now"() -> Datetime<i64> { Datetime::of(host.ctx.sources.now(Clock::Realtime)) }
        "get-resolution"() -> u64 { host.ctx.sources.resolution(Clock::Realtime) }
    }
    Ok(())
}
