//! Records what a program's calls did, and replays that without touching anything.
//!
//! A call is recorded as a hash of its name and arguments (32 bits), its error number and the number of ranges that it
//! wrote (16 bits each), and for each range its address and length (32 bits each) and its bytes.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, BufReader, Read};

use super::failure::{Errno, Failure, Outcome};
use super::guest_memory::{GuestMemory, Structure};
use crate::wasi::spool::{Spool, SpoolReader};

/// In place of the error number of a call that ended the program.
const ENDED: u16 = u16::MAX;

pub(super) enum Journal {
    Off,
    Recording(Recording),
    /// Why the recording could not go on.
    GivenUp(io::Error),
    Replaying(Box<Replay>),
}

#[derive(Clone, Default)]
pub(super) struct Recording {
    calls: Spool,
    /// The failure of each call that is marked [`ENDED`].
    endings: Vec<Failure>,
}

pub(super) struct Replay {
    calls: BufReader<SpoolReader>,
    endings: Vec<Failure>,
    /// How many of them have been replayed.
    ended: usize,
}

impl Journal {
    /// The journal that replays what this one has recorded.
    pub fn replay(&self) -> Self {
        let Recording { calls, endings } = match self {
            Self::Off | Self::GivenUp(_) => Recording::default(),
            Self::Recording(recording) => recording.clone(),
            Self::Replaying(replay) => {
                Recording { calls: replay.calls.get_ref().spool.clone(), endings: replay.endings.clone() }
            }
        };
        let calls = BufReader::new(SpoolReader::new(calls));
        Self::Replaying(Box::new(Replay { calls, endings, ended: 0 }))
    }

    /// Comes before a call, and gives its outcome if it must not be made.
    #[inline]
    pub fn before(&mut self, name: &str, arguments: &[u64], memory: &mut GuestMemory) -> Option<Outcome> {
        match self {
            Self::Off | Self::GivenUp(_) => None,
            Self::Recording(_) => {
                memory.note_writes();
                None
            }
            Self::Replaying(replay) => {
                let outcome = replay.next(hash(name, arguments), memory);
                if outcome == Err(Failure::NotRecorded) {
                    // The reader is in the middle of a call, so nothing after it makes sense.
                    *self = Self::Off.replay();
                }
                Some(outcome)
            }
        }
    }

    /// Comes after a call that was made.
    #[inline]
    pub fn after(&mut self, name: &str, arguments: &[u64], memory: &GuestMemory, outcome: &Outcome) {
        if let Self::Recording(recording) = self
            && let Err(reason) = recording.add(hash(name, arguments), memory, outcome)
        {
            *self = Self::GivenUp(reason);
        }
    }
}

fn hash(name: &str, arguments: &[u64]) -> u32 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one((name, arguments)) as u32
}

impl Recording {
    fn add(&mut self, call: u32, memory: &GuestMemory, outcome: &Outcome) -> io::Result<()> {
        let errno = match outcome {
            Ok(()) => 0,
            Err(Failure::Errno(errno)) => errno.0,
            Err(ending) => {
                self.endings.push(ending.clone());
                ENDED
            }
        };
        let writes = u16::try_from(memory.writes().count()).expect("a call fills at most 1,024 buffers");
        let head = Structure::<8>::zeroed().with(0, call.to_le_bytes()).with(4, errno.to_le_bytes());
        self.calls.append(&head.with(6, writes.to_le_bytes()).0)?;
        memory.writes().try_for_each(|(address, bytes)| {
            self.calls.append([address, bytes.len() as u32].map(u32::to_le_bytes).as_flattened())?;
            self.calls.append(&bytes)
        })
    }
}

impl Replay {
    fn next(&mut self, call: u32, memory: &mut GuestMemory) -> Outcome {
        let mut read = |buffer: &mut [u8]| self.calls.read_exact(buffer).map_err(|_| Failure::NotRecorded);
        let (mut head, mut range) = (Structure::<8>::zeroed(), Structure::<8>::zeroed());
        read(&mut head.0)?;
        if head.u32_at(0) != call {
            return Err(Failure::NotRecorded);
        }
        for _ in 0..head.u16_at(6) {
            read(&mut range.0)?;
            memory.fill(range.u32_at(0), range.u32_at(4), &mut read).map_err(|_| Failure::NotRecorded)?;
        }
        match head.u16_at(4) {
            0 => Ok(()),
            ENDED => {
                self.ended += 1;
                Err(self.endings[self.ended - 1].clone())
            }
            errno => Err(Errno(errno).into()),
        }
    }
}
