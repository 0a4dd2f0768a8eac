//! All waiting.
//!
//! Whatever can be waited for gives a [`Condition`]. A synchronous call whose conditions are all times and descriptors blocks in
//! `poll(2)`, as preview 1 does, and starts no thread. Any other is woken by the [background thread](super::background) or by whoever
//! it waits for.

use std::future::poll_fn;
use std::os::fd::BorrowedFd;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};
use tokio::io::Interest;

use super::background;
use super::interface::trap;
use crate::Result;
use crate::wasi::host;
use crate::wasi::host::{Deadline, Direction};

pub trait Pollable: Send + Sync {
    fn condition(&self, waker: &Waker) -> Condition<'_>;
}

#[derive(Clone, Copy)]
pub enum Condition<'a> {
    Ready,
    /// It is ready from then on; with `None`, never.
    Time(Option<Instant>),
    Descriptor(BorrowedFd<'a>, Direction),
    /// It is to be asked again once it has used the waker, or at this time.
    Woken(Option<Instant>),
}

pub struct Waiting {
    pub deadline: Deadline,
    pub is_async: bool,
}

type Event = Pin<Box<dyn Future<Output = ()> + Send>>;

impl Waiting {
    /// For 0.3, where the event loop looks at the deadline.
    pub async fn concurrently(pollable: Arc<dyn Pollable>) -> Result<()> {
        Self { deadline: Deadline::default(), is_async: true }.for_one(&*pollable).await
    }

    pub fn is_ready(&self, pollable: &dyn Pollable) -> Result<bool> {
        Ok(!self.look(&[pollable.condition(Waker::noop())], false).map_err(trap)?.is_empty())
    }

    pub async fn for_one(&self, pollable: &dyn Pollable) -> Result<()> {
        self.for_any(&[pollable]).await.map(drop)
    }

    /// The positions of those that are ready, once there is one.
    pub async fn for_any(&self, all: &[&dyn Pollable]) -> Result<Vec<u32>> {
        loop {
            let conditions: Vec<_> =
                poll_fn(|context| Poll::Ready(all.iter().map(|it| it.condition(context.waker())).collect())).await;
            let blocks = !self.is_async && !conditions.iter().any(|condition| matches!(condition, Condition::Woken(_)));
            let ready = self.look(&conditions, blocks).map_err(trap)?;
            if !ready.is_empty() {
                return Ok(ready);
            }
            if !blocks {
                let (mut events, mut has_waited) = (self.events(&conditions)?, false);
                poll_fn(|context| {
                    let is_over = std::mem::replace(&mut has_waited, true)
                        || events.iter_mut().any(|it| it.as_mut().poll(context).is_ready());
                    if is_over { Poll::Ready(()) } else { Poll::Pending }
                })
                .await;
            }
            self.deadline.check().map_err(trap)?;
        }
    }

    /// The positions of the conditions that hold. If it `blocks`, it waits for one first, but may give up sooner.
    fn look(&self, conditions: &[Condition], blocks: bool) -> host::Result<Vec<u32>> {
        let watch = |&condition| match condition {
            Condition::Descriptor(fd, Direction::Read) => Some(PollFd::from_borrowed_fd(fd, PollFlags::IN)),
            Condition::Descriptor(fd, Direction::Write) => Some(PollFd::from_borrowed_fd(fd, PollFlags::OUT)),
            _ => None,
        };
        let mut watched: Vec<_> = conditions.iter().filter_map(watch).collect();
        let left = match blocks && !conditions.iter().any(|condition| matches!(condition, Condition::Ready)) {
            true => earliest(conditions).map(|due| due.saturating_duration_since(Instant::now())),
            false => Some(Duration::ZERO),
        };
        if !watched.is_empty() || left != Some(Duration::ZERO) {
            self.deadline.wait(&mut watched, left.map(|left| left.as_nanos().try_into().unwrap_or(u64::MAX)))?;
        }
        let mut states = watched.iter();
        let holds = |condition: &Condition| match *condition {
            Condition::Ready => true,
            Condition::Time(due) => due.is_some_and(|due| due <= Instant::now()),
            Condition::Descriptor(..) => states.next().is_some_and(|state| !state.revents().is_empty()),
            Condition::Woken(_) => false,
        };
        Ok((0..).zip(conditions.iter().map(holds)).filter_map(|(position, holds)| holds.then_some(position)).collect())
    }

    /// What the background thread is to watch.
    fn events(&self, conditions: &[Condition]) -> Result<Vec<Event>> {
        let mut events = Vec::<Event>::new();
        if let Some(due) = earliest(conditions).into_iter().chain(self.deadline.next_check()).min() {
            let _inside = background::runtime()?.enter();
            events.push(Box::pin(tokio::time::sleep_until(due.into())));
        }
        for condition in conditions {
            let &Condition::Descriptor(fd, direction) = condition else { continue };
            let interest =
                if direction == Direction::Read { Interest::READABLE } else { Interest::WRITABLE } | Interest::ERROR;
            let copy = background::watch(fd, interest)?;
            events.push(Box::pin(async move { drop(copy.ready(interest).await) }));
        }
        Ok(events)
    }
}

fn earliest(conditions: &[Condition]) -> Option<Instant> {
    conditions
        .iter()
        .filter_map(|it| if let Condition::Time(due) | Condition::Woken(due) = it { *due } else { None })
        .min()
}
