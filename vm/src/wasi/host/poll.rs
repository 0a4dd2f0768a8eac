//! Waiting for the first of several times and descriptors.

use std::io::SeekFrom;

use rustix::event::{PollFd, PollFlags};

use super::{Clock, Deadline, Descriptor, FileType, Nanoseconds, Result, SystemError};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
}

/// Something that a [`Waiter`] waits for.
#[derive(Clone, Copy)]
pub struct Condition<'a>(Awaited<'a>);

#[derive(Clone, Copy)]
enum Awaited<'a> {
    /// By the monotonic clock.
    Time(Nanoseconds),
    Descriptor {
        descriptor: &'a Descriptor,
        direction: Direction,
        /// Its index in [`Waiter::watched`].
        index: usize,
    },
}

/// What is known of a condition that holds.
#[derive(Default)]
pub struct Readiness {
    /// How many bytes can be read or written at least.
    pub bytes: u64,
    pub hung_up: bool,
}

pub struct Waiter<'a> {
    /// The monotonic clock, as it was last read.
    now: Nanoseconds,
    /// The earliest time that is waited for.
    earliest: Option<Nanoseconds>,
    watched: Vec<PollFd<'a>>,
}

impl<'a> Waiter<'a> {
    pub fn new() -> Self {
        Self { now: Clock::Monotonic.now(), earliest: None, watched: Vec::new() }
    }

    /// Adds the condition that this much time has passed.
    pub fn after(&mut self, time: Nanoseconds) -> Condition<'a> {
        let due = self.now.saturating_add(time);
        self.earliest = Some(self.earliest.map_or(due, |earliest| earliest.min(due)));
        Condition(Awaited::Time(due))
    }

    /// Adds the condition that a read or a write would not block. A supplied stream cannot tell, and counts as ready.
    pub fn ready(&mut self, descriptor: &'a Descriptor, direction: Direction) -> Condition<'a> {
        let Some(fd) = descriptor.fd() else { return self.after(0) };
        let flags = if direction == Direction::Read { PollFlags::IN } else { PollFlags::OUT };
        self.watched.push(PollFd::from_borrowed_fd(fd, flags));
        Condition(Awaited::Descriptor { descriptor, direction, index: self.watched.len() - 1 })
    }

    /// Waits until one of the conditions holds, but may give up sooner.
    pub fn wait(&mut self, deadline: &Deadline) -> Result {
        let timeout = self.earliest.map(|earliest| earliest.saturating_sub(self.now));
        // Go's scheduler asks this often with nothing to wait for.
        if !self.watched.is_empty() || timeout != Some(0) {
            deadline.wait(&mut self.watched, timeout)?;
            self.now = Clock::Monotonic.now();
        }
        Ok(())
    }

    /// `None` if the condition did not hold at the end of the last wait.
    pub fn readiness(&self, condition: Condition<'_>) -> Option<std::result::Result<Readiness, SystemError>> {
        match condition.0 {
            Awaited::Time(due) => (due <= self.now).then(|| Ok(Readiness::default())),
            Awaited::Descriptor { descriptor, direction, index } => {
                let state = self.watched[index].revents();
                if state.is_empty() {
                    return None;
                } else if state.contains(PollFlags::NVAL) {
                    return Some(Err(SystemError::BADF));
                }
                // No host tells how much can be written, only that something can.
                let bytes = if direction == Direction::Read { readable_bytes(descriptor).unwrap_or(0) } else { 1 };
                Some(Ok(Readiness { bytes, hung_up: state.intersects(PollFlags::HUP | PollFlags::ERR) }))
            }
        }
    }
}

fn readable_bytes(descriptor: &Descriptor) -> Result<u64> {
    if descriptor.file_type() == FileType::RegularFile {
        // `FIONREAD` gives an `int`, which is too small for a large file and negative past its end.
        Ok(descriptor.metadata()?.size.saturating_sub(descriptor.seek(SeekFrom::Current(0))?))
    } else {
        Ok(rustix::io::ioctl_fionread(descriptor.seekable_fd()?)?)
    }
}
