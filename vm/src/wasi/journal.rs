//! Records what a program's calls did, and replays that without touching anything.

use std::sync::Arc;

use super::failure::{Failure, Outcome};
use super::guest_memory::GuestMemory;

#[derive(Default)]
pub(super) enum Journal {
    #[default]
    Off,
    Recording(Vec<Entry>),
    /// The entries, and how many have been replayed.
    Replaying(Arc<[Entry]>, usize),
}

/// One call: what it was asked, what it wrote to the program's memory, and how it ended.
#[derive(Clone)]
pub(super) struct Entry {
    name: &'static str,
    arguments: Box<[u64]>,
    writes: Vec<(u32, Box<[u8]>)>,
    outcome: Outcome,
}

impl Journal {
    /// The journal that replays what this one has recorded.
    pub fn replay(&self) -> Self {
        match self {
            Self::Off => Self::Replaying(Arc::default(), 0),
            Self::Recording(entries) => Self::Replaying(entries.as_slice().into(), 0),
            Self::Replaying(entries, _) => Self::Replaying(entries.clone(), 0),
        }
    }

    /// Comes before a call, and gives its outcome if it must not be made.
    #[inline]
    pub fn before(&mut self, name: &'static str, arguments: &[u64], memory: &mut GuestMemory) -> Option<Outcome> {
        match self {
            Self::Off => None,
            Self::Recording(_) => {
                memory.note_writes();
                None
            }
            Self::Replaying(entries, done) => {
                *done += 1;
                let entry = entries.get(*done - 1).filter(|entry| entry.name == name && *entry.arguments == *arguments);
                Some(entry.ok_or(Failure::NotRecorded).and_then(|entry| {
                    entry.writes.iter().try_for_each(|(address, bytes)| memory.write(*address, bytes))?;
                    entry.outcome.clone()
                }))
            }
        }
    }

    /// Comes after a call that was made.
    #[inline]
    pub fn after(&mut self, name: &'static str, arguments: &[u64], memory: &GuestMemory, outcome: &Outcome) {
        if let Self::Recording(entries) = self {
            entries.push(Entry {
                name,
                arguments: arguments.into(),
                writes: memory.writes(),
                outcome: outcome.clone(),
            });
        }
    }
}
