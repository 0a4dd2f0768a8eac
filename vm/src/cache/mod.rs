//! Compiled code that outlives the process.
//!
//! A module has one [`entry`], named by a hash of the build, the CPU, the options and the module's outline, which
//! is cheap however large its code and data are. Each function in it has a [`record`]. The entry's header has a hash of
//! each record and of every body that it was compiled from, which is checked when the function is first called, and
//! the header has a [`seal`]. So whatever is wrong with an entry, the worst that follows is that code is compiled again.

mod client;
mod directory;
mod entry;
mod portable;
mod record;
mod seal;

use std::hash::{Hash, Hasher};
use std::io;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use patchpoint_optimizer::EnteredAt;

pub(crate) use client::CacheClient;
pub(crate) use directory::clear;

use self::entry::{CacheEntry, Key, RecordBytes};
use self::record::Record;
use crate::Config;
use crate::module::Decoded;
use crate::sys::{self, lock};

/// An entry is written only if that saves at least this much compiling.
const WORTH_KEEPING: Duration = Duration::from_millis(10);

/// Writing an entry may take one part in this many of the time that its module has lived.
const TIME_SHARE: u32 = 34;

/// A cautious estimate of what writing takes: for the file, and for each KiB in it.
const TIME_TO_CREATE: Duration = Duration::from_micros(1000);
const TIME_PER_KIB: Duration = Duration::from_micros(2);

/// A module's entry.
struct Cache {
    opened: Instant,
    stored: CacheEntry,
    changes: Mutex<Changes>,
}

#[derive(Default)]
struct Changes {
    records: entry::Changes,
    /// What it took to compile those that are not written yet.
    compile_time: Duration,
    /// The functions that have run, in the order of their first calls.
    called: Vec<u32>,
}

impl Cache {
    /// `None` if this build cannot be told from others.
    pub fn open(directory: &Path, config: &Config, module: &Decoded) -> Option<Self> {
        let mut outline = Outline(blake3::Hasher::new(), Vec::new());
        (sys::build_id()?, sys::processor_signature(), format!("{:?}", config.optimizer), &module.info)
            .hash(&mut outline);
        (module.tables.len(), module.memories.len(), module.source.len()).hash(&mut outline);
        let name = outline.0.update(&outline.1).finalize();
        let stored = CacheEntry::open(directory, name.to_string());
        tracing::debug!(records = stored.records(), %name, "cache opened");
        Some(Self { opened: Instant::now(), stored, changes: Mutex::default() })
    }

    /// The functions that an earlier run called, in the order of their first calls. It is a hint, and may be any numbers.
    pub fn called_before(&self) -> &[u32] {
        &self.stored.called
    }

    pub fn note_first_call(&self, function: u32) {
        lock(&self.changes).called.push(function);
    }

    /// The sound records of a function. `fingerprint` gives the hash of a function's body, if that is valid.
    pub fn load(&self, function: u32, fingerprint: impl Fn(u32) -> Option<blake3::Hash>) -> Vec<(EnteredAt, Record)> {
        let load = |(key, bytes): (Key, io::Result<RecordBytes>)| {
            let record = bytes.ok().and_then(|bytes| Record::decode(&bytes, &fingerprint));
            if record.is_none() {
                lock(&self.changes).records.entry(key).or_insert(None);
            }
            Some((if key[1] == 0 { EnteredAt::Call } else { EnteredAt::Patchpoint(key[1]) }, record?))
        };
        self.stored.read(function).filter_map(load).collect()
    }

    /// Notes new code, which took `time` to compile from these bodies.
    pub fn add(
        &self,
        function: u32,
        entry: EnteredAt,
        record: &Record,
        sources: &[(u32, blake3::Hash)],
        time: Duration,
    ) {
        let key = [function, if let EnteredAt::Patchpoint(offset) = entry { offset } else { 0 }, record.tier() as u32];
        let bytes = record.encode(sources);
        let mut changes = lock(&self.changes);
        changes.records.insert(key, Some(bytes));
        changes.compile_time += time;
    }

    /// Writes what is new if that pays, and tells whether it did.
    pub fn save(&self) -> io::Result<bool> {
        let mut changes = lock(&self.changes);
        if changes.compile_time < WORTH_KEEPING {
            return Ok(false);
        }
        let _span = tracing::debug_span!("cache saved").entered();
        let time = (self.opened.elapsed() / TIME_SHARE).saturating_sub(TIME_TO_CREATE);
        let room = (1024.0 * time.div_duration_f64(TIME_PER_KIB)) as u64;
        let is_written = self.stored.write(&changes.records, &changes.called, room)?;
        if is_written {
            changes.compile_time = Duration::ZERO;
        }
        Ok(is_written)
    }
}

/// Hashes a value. The pieces are mostly tiny, so they are gathered first.
struct Outline(blake3::Hasher, Vec<u8>);

impl Hasher for Outline {
    fn write(&mut self, bytes: &[u8]) {
        const GATHERED: usize = 16 << 10;
        if self.1.len() + bytes.len() <= GATHERED {
            return self.1.extend_from_slice(bytes);
        }
        self.0.update(&self.1).update(bytes);
        self.1.clear();
    }

    fn finish(&self) -> u64 {
        unreachable!("the whole hash is taken")
    }
}
