//! Waiting for clocks and descriptors.

use rustix::event::{PollFd, PollFlags};
use rustix::time::ClockId;

use super::WasiP1Ctx;
use super::clocks::{host_clock, now};
use super::descriptors::Descriptors;
use super::failure::{Errno, Outcome};
use super::guest_memory::{GuestMemory, Record};
use super::rights::Rights;

// WASI's `eventtype`.
const CLOCK: u8 = 0;
const FD_READ: u8 = 1;
const FD_WRITE: u8 = 2;

/// More subscriptions than this would cost the host more memory than any real program needs.
const MAX_SUBSCRIPTIONS: u32 = 1 << 20;

struct Subscription {
    user_data: u64,
    event_type: u8,
    /// A subscription that is in error is reported at once, as an event.
    condition: Result<Condition, Errno>,
}

enum Condition {
    Always,
    /// The monotonic clock has reached this time.
    Deadline(u64),
    /// The watched descriptor with this index is ready.
    Ready(usize),
}

pub(super) fn poll_oneoff(
    wasi: &mut WasiP1Ctx,
    memory: &mut GuestMemory,
    subscriptions: u32,
    events_out: u32,
    count: u32,
    count_out: u32,
) -> Outcome {
    if !(1..=MAX_SUBSCRIPTIONS).contains(&count) {
        return Err(Errno::INVAL.into());
    }
    let start = now(ClockId::Monotonic);
    let mut watched = Vec::new();
    let subscriptions = memory
        .records(subscriptions, count)?
        .map(|record| Subscription::decode(&record, start, &wasi.descriptors, &mut watched))
        .collect::<Result<Vec<_>, _>>()?;
    let deadline = subscriptions.iter().filter_map(Subscription::deadline).min();

    let mut time = start;
    loop {
        let timeout = deadline.map(|deadline| deadline.saturating_sub(time));
        // Go's scheduler asks this often with nothing to wait for.
        if !watched.is_empty() || timeout != Some(0) {
            wasi.deadline.wait(&mut watched, timeout)?;
            time = now(ClockId::Monotonic);
        }
        let events: Vec<_> = subscriptions.iter().filter_map(|each| each.event(time, &watched)).collect();
        if !events.is_empty() {
            memory.write(events_out, events.as_flattened())?;
            return memory.write_size(count_out, events.len());
        }
    }
}

impl Subscription {
    fn decode<'a>(
        record: &Record<48>,
        start: u64,
        descriptors: &'a Descriptors,
        watched: &mut Vec<PollFd<'a>>,
    ) -> Result<Self, Errno> {
        let mut watch = |access, direction| {
            let descriptor = descriptors.get(record.u32_at(16), access | Rights::POLL_FD_READWRITE)?;
            let Some(host) = descriptor.host() else { return Ok(Condition::Always) };
            watched.push(PollFd::from_borrowed_fd(host, direction));
            Ok(Condition::Ready(watched.len() - 1))
        };
        let event_type = record.0[8];
        let condition = match event_type {
            CLOCK => time_left(record).map(|left| Condition::Deadline(start.saturating_add(left))),
            FD_READ => watch(Rights::FD_READ, PollFlags::IN),
            FD_WRITE => watch(Rights::FD_WRITE, PollFlags::OUT),
            _ => return Err(Errno::INVAL),
        };
        Ok(Self { user_data: record.u64_at(0), event_type, condition })
    }

    /// The time by which this subscription has an event, whatever the descriptors do.
    fn deadline(&self) -> Option<u64> {
        match self.condition {
            Ok(Condition::Deadline(deadline)) => Some(deadline),
            Ok(Condition::Ready(_)) => None,
            Ok(Condition::Always) | Err(_) => Some(0),
        }
    }

    fn event(&self, time: u64, watched: &[PollFd<'_>]) -> Option<[u8; 32]> {
        let event = Record::zeroed().with(0, self.user_data.to_le_bytes()).with(10, [self.event_type]);
        let failed = |errno: Errno| event.with(8, errno.number().to_le_bytes()).0;
        match self.condition {
            Err(errno) => Some(failed(errno)),
            Ok(Condition::Always) => Some(event.0),
            Ok(Condition::Deadline(deadline)) => (deadline <= time).then_some(event.0),
            Ok(Condition::Ready(index)) => {
                let (fd, state) = (&watched[index], watched[index].revents());
                if state.is_empty() {
                    return None;
                } else if state.contains(PollFlags::NVAL) {
                    return Some(failed(Errno::BADF));
                }
                // No host tells how much can be written, only that something can.
                let bytes = if self.event_type == FD_READ { rustix::io::ioctl_fionread(fd).unwrap_or(0) } else { 1 };
                let hung_up = state.intersects(PollFlags::HUP | PollFlags::ERR);
                Some(event.with(16, bytes.to_le_bytes()).with(24, u16::from(hung_up).to_le_bytes()).0)
            }
        }
    }
}

/// The nanoseconds until a clock subscription is due.
fn time_left(record: &Record<48>) -> Result<u64, Errno> {
    let clock = host_clock(record.u32_at(16))?;
    if !matches!(clock, ClockId::Realtime | ClockId::Monotonic) {
        // Processor time stands still while the program waits.
        return Err(Errno::NOTSUP);
    }
    let timeout = record.u64_at(24);
    match record.u16_at(40) {
        0 => Ok(timeout),
        1 => Ok(timeout.saturating_sub(now(clock))),
        _ => Err(Errno::INVAL),
    }
}
