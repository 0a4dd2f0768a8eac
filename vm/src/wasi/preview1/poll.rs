//! Waiting for clocks and descriptors.

use super::WasiP1Ctx;
use super::clocks::decode_clock;
use super::descriptors::Held;
use super::failure::{Errno, Outcome};
use super::guest_memory::{GuestMemory, Structure};
use super::rights::Rights;
use crate::wasi::host::{Clock, Condition, Direction, Nanoseconds, Sources, Waiter};

// WASI's `eventtype`.
pub(super) const CLOCK: u8 = 0;
const FD_READ: u8 = 1;
const FD_WRITE: u8 = 2;

/// More subscriptions than this would cost the host more memory than any real program needs.
const MAX_SUBSCRIPTIONS: u32 = 1 << 20;

struct Subscription<'a> {
    user_data: u64,
    event_type: u8,
    /// A subscription that is in error is reported at once, as an event.
    condition: Result<Condition<'a>, Errno>,
}

pub(super) fn poll_oneoff(
    wasi: &mut WasiP1Ctx,
    memory: &mut GuestMemory,
    subscriptions: u32,
    events_out: u32,
    count: u32,
    count_out: u32,
) -> Outcome {
    poll(wasi, memory, [subscriptions, events_out, count, count_out], |subscription: Structure<48>| subscription)
}

/// `poll_oneoff`, for subscriptions of `SIZE` bytes that `convert` brings to preview 1's layout.
pub(super) fn poll<const SIZE: usize>(
    wasi: &WasiP1Ctx,
    memory: &mut GuestMemory,
    [subscriptions, events_out, count, count_out]: [u32; 4],
    convert: fn(Structure<SIZE>) -> Structure<48>,
) -> Outcome {
    if !(1..=MAX_SUBSCRIPTIONS).contains(&count) {
        return Err(Errno::INVAL.into());
    }
    let with_descriptor = |encoded: Structure<48>| {
        let descriptor = |access| wasi.descriptors.get(encoded.u32_at(16), access | Rights::POLL_FD_READWRITE);
        match encoded.0[8] {
            FD_READ => (encoded, descriptor(Rights::FD_READ)),
            FD_WRITE => (encoded, descriptor(Rights::FD_WRITE)),
            _ => (encoded, Err(Errno::BADF)),
        }
    };
    let given: Vec<_> = memory.structures(subscriptions, count)?.map(convert).map(with_descriptor).collect();
    let mut waiter = Waiter::new();
    let subscriptions = (given.iter())
        .map(|(encoded, descriptor)| Subscription::decode(encoded, descriptor, &wasi.sources, &mut waiter))
        .collect::<Result<Vec<_>, _>>()?;
    loop {
        waiter.wait(&wasi.deadline)?;
        let events: Vec<_> = subscriptions.iter().filter_map(|each| each.event(&waiter)).collect();
        if !events.is_empty() {
            memory.write(events_out, events.as_flattened())?;
            return memory.write_size(count_out, events.len());
        }
    }
}

impl<'a> Subscription<'a> {
    /// `descriptor` is the one that it names, if it is for one.
    fn decode(
        encoded: &Structure<48>,
        descriptor: &'a Result<Held<'_>, Errno>,
        sources: &Sources,
        waiter: &mut Waiter<'a>,
    ) -> Result<Self, Errno> {
        let descriptor = descriptor.as_deref().map_err(|&errno| errno);
        let event_type = encoded.0[8];
        let condition = match event_type {
            CLOCK => time_left(encoded, sources).map(|left| waiter.after(left)),
            FD_READ => descriptor.map(|descriptor| waiter.ready(descriptor, Direction::Read)),
            FD_WRITE => descriptor.map(|descriptor| waiter.ready(descriptor, Direction::Write)),
            _ => return Err(Errno::INVAL),
        };
        if condition.is_err() {
            waiter.after(0);
        }
        Ok(Self { user_data: encoded.u64_at(0), event_type, condition })
    }

    fn event(&self, waiter: &Waiter<'_>) -> Option<[u8; 32]> {
        let readiness = match self.condition {
            Ok(condition) => waiter.readiness(condition)?.map_err(Errno::from),
            Err(errno) => Err(errno),
        };
        let event = Structure::zeroed().with(0, self.user_data.to_le_bytes()).with(10, [self.event_type]);
        Some(match readiness {
            Ok(ready) => event.with(16, ready.bytes.to_le_bytes()).with(24, u16::from(ready.hung_up).to_le_bytes()).0,
            Err(errno) => event.with(8, errno.0.to_le_bytes()).0,
        })
    }
}

/// The time until a clock subscription is due.
fn time_left(subscription: &Structure<48>, sources: &Sources) -> Result<Nanoseconds, Errno> {
    let clock = decode_clock(subscription.u32_at(16))?;
    if !matches!(clock, Clock::Realtime | Clock::Monotonic) {
        // Processor time stands still while the program waits.
        return Err(Errno::NOTSUP);
    }
    let timeout = subscription.u64_at(24);
    match subscription.u16_at(40) {
        0 => Ok(timeout),
        1 => Ok(timeout.saturating_sub(sources.now(clock))),
        _ => Err(Errno::INVAL),
    }
}
