//! Clocks. WASI counts time in nanoseconds, as an unsigned 64-bit number.

use rustix::time::{ClockId, Timespec};

use super::WasiP1Ctx;
use super::failure::{Errno, Outcome};
use super::guest_memory::GuestMemory;

const NANOSECONDS_PER_SECOND: u64 = 1_000_000_000;

pub(super) fn clock_res_get(_: &mut WasiP1Ctx, memory: &mut GuestMemory, clock: u32, out: u32) -> Outcome {
    let resolution = rustix::time::clock_getres(host_clock(clock)?);
    memory.write_u64(out, timestamp(resolution.tv_sec, resolution.tv_nsec).max(1))
}

pub(super) fn clock_time_get(
    _: &mut WasiP1Ctx,
    memory: &mut GuestMemory,
    clock: u32,
    _precision: u64,
    out: u32,
) -> Outcome {
    memory.write_u64(out, now(host_clock(clock)?))
}

pub(super) fn host_clock(clock: u32) -> Result<ClockId, Errno> {
    match clock {
        0 => Ok(ClockId::Realtime),
        1 => Ok(ClockId::Monotonic),
        2 => Ok(ClockId::ProcessCPUTime),
        3 => Ok(ClockId::ThreadCPUTime),
        _ => Err(Errno::INVAL),
    }
}

pub(super) fn now(clock: ClockId) -> u64 {
    let time = rustix::time::clock_gettime(clock);
    timestamp(time.tv_sec, time.tv_nsec)
}

/// A time that WASI cannot express, such as one before 1970, becomes the nearest that it can.
pub(super) fn timestamp(seconds: i64, nanoseconds: impl Into<i128>) -> u64 {
    let exact = i128::from(seconds) * i128::from(NANOSECONDS_PER_SECOND) + nanoseconds.into();
    exact.clamp(0, u64::MAX.into()) as u64
}

pub(super) fn timespec(timestamp: u64) -> Timespec {
    Timespec { tv_sec: (timestamp / NANOSECONDS_PER_SECOND) as _, tv_nsec: (timestamp % NANOSECONDS_PER_SECOND) as _ }
}
