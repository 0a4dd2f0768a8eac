//! Clocks.

use super::WasiP1Ctx;
use super::failure::{Errno, Outcome};
use super::guest_memory::GuestMemory;
use crate::wasi::host::Clock;

pub(super) fn clock_res_get(wasi: &mut WasiP1Ctx, memory: &mut GuestMemory, clock: u32, out: u32) -> Outcome {
    memory.write_u64(out, wasi.sources.resolution(decode_clock(clock)?))
}

pub(super) fn clock_time_get(
    wasi: &mut WasiP1Ctx,
    memory: &mut GuestMemory,
    clock: u32,
    _precision: u64,
    out: u32,
) -> Outcome {
    memory.write_u64(out, wasi.sources.now(decode_clock(clock)?))
}

pub(super) fn decode_clock(clock: u32) -> Result<Clock, Errno> {
    match clock {
        0 => Ok(Clock::Realtime),
        1 => Ok(Clock::Monotonic),
        2 => Ok(Clock::ProcessCpuTime),
        3 => Ok(Clock::ThreadCpuTime),
        _ => Err(Errno::INVAL),
    }
}
