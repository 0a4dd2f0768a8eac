//! What a [journal](crate::component::journal) has of the host's async functions, streams and futures.
//!
//! Given what the host does and when, the order in which tasks run is fixed. So each thing that the host completes is recorded with its
//! number among all that were begun, and a zero marks each place where a component could first notice it. A replay has no jobs, and at those
//! places it completes what the recording says.

use std::io::{Read, Write};
use std::rc::Rc;

use super::waitables::{Kind, Waitable};
use super::{Direction, Scheduler, StreamResult};
use crate::Result;
use crate::component::guest::Guest;
use crate::component::journal::{
    Journal, read_number, restore, restore_all, save, save_all, take_handles, write_number,
};
use crate::component::layout::{Elements, Slot};
use crate::component::resources::HostState;
use crate::error::{bail, format_err};

const OUTCOMES: [StreamResult; 3] = [StreamResult::Completed, StreamResult::Dropped, StreamResult::Cancelled];

impl Scheduler {
    pub(super) fn is_replaying(&self) -> bool {
        HostState::of(self.runtime).journal.borrow().is_replaying()
    }

    fn record(&self, write: impl FnOnce(&mut dyn Write) -> Result<()>) {
        HostState::of(self.runtime).journal.borrow_mut().record(write);
    }

    /// Marks one of those places.
    pub(super) fn settle(&self) -> Result<()> {
        let journal = &HostState::of(self.runtime).journal;
        if !self.is_replaying() {
            self.record(|output| write_number(output, 0));
            return Ok(());
        }
        let Journal::Replaying(mut input) = journal.take() else { unreachable!("it is a replay") };
        let outcome = self.replay(&mut input);
        journal.replace(Journal::Replaying(input));
        outcome
    }

    fn replay(&self, input: &mut dyn Read) -> Result<()> {
        while let start @ 1.. = read_number(input).map_err(|_| format_err!("the recording ends here"))? {
            let found = self.awaited.borrow().get(&start).and_then(std::rc::Weak::upgrade);
            let Some(waitable) = found else { bail!("the run does not wait for what the recorded one did") };
            match waitable.kind {
                Kind::Subtask(_) => waitable.finish(|guest, results| restore(input, guest, results))?,
                Kind::End(_) => waitable.replay_copy(input)?,
            }
        }
        Ok(())
    }
}

impl Waitable {
    /// Notes that it begins something, and tells whether the host is there to take part.
    pub(super) fn begin_with_host(self: &Rc<Self>) -> bool {
        let (scheduler, earlier) = (self.scheduler, self.start.replace(self.scheduler.begun.get() + 1));
        scheduler.begun.set(self.start.get());
        if scheduler.is_replaying() {
            let mut awaited = scheduler.awaited.borrow_mut();
            awaited.remove(&earlier);
            if awaited.len() == awaited.capacity() {
                awaited.retain(|_, waitable| waitable.strong_count() > 0);
                let alive = awaited.len();
                awaited.reserve(alive);
            }
            awaited.insert(self.start.get(), Rc::downgrade(self));
        }
        !scheduler.is_replaying()
    }

    pub(super) fn record_results(&self, guest: &Guest, results: Slot) {
        self.scheduler
            .record(|output| write_number(output, self.start.get()).and_then(|()| save(guest, results, output)));
    }

    pub(super) fn record_copy(&self, outcome: StreamResult) {
        let end = self.end();
        let first = end.recorded.replace(end.progress.get());
        let copied = Elements { count: end.progress.get() - first, ..end.places(first) };
        self.scheduler.record(|output| {
            [self.start.get(), outcome as u64, copied.count as u64]
                .into_iter()
                .try_for_each(|it| write_number(output, it))?;
            if end.direction == Direction::Read {
                save_all(&end.guest(self.scheduler)?, copied, output)
            } else {
                Ok(())
            }
        });
    }

    fn replay_copy(self: &Rc<Self>, input: &mut dyn Read) -> Result<()> {
        let (end, outcome, count) = (self.end(), read_number(input)? as usize, read_number(input)? as usize);
        let (room, mut guest) = (end.places(end.progress.get()), end.guest(self.scheduler)?);
        let Some(&outcome) = OUTCOMES.get(outcome).filter(|_| count <= room.count) else {
            bail!("the recording is damaged")
        };
        let copied = Elements { count, ..room };
        match end.direction {
            Direction::Read => restore_all(input, &mut guest, copied)?,
            Direction::Write if copied.ty.has_handles() => {
                copied.slots().try_for_each(|it| take_handles(&mut guest, it))?
            }
            Direction::Write => {}
        }
        end.progress.update(|done| done + count);
        self.copied(outcome);
        Ok(())
    }
}
