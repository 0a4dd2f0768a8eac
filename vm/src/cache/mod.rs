//! Compiled code that outlives the process.
//!
//! A module has one *entry*: a file, named by a hash of the build, the CPU, the options and the module's outline, which
//! is cheap however large its code and data are. Each function in it has a [`record`] with a hash of itself and of every
//! body that it was compiled from, which is checked when the function is first called. So whatever is wrong with an
//! entry, the worst that follows is that code is compiled again.

mod build_id;
mod directory;
mod record;

use std::collections::BTreeMap;
use std::fs::File;
use std::hash::{Hash, Hasher};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use patchpoint_optimizer::Entry;

pub(crate) use directory::clear;
pub(crate) use record::{Compiled, Record};

use crate::decode::Decoded;
use crate::engine::lock;
use crate::{Config, Tier};

/// An entry is written only if that saves at least this much compiling.
const WORTH_KEEPING: Duration = Duration::from_millis(10);

/// Writing an entry may take one part in this many of the time that its module has lived.
const TIME_SHARE: u32 = 34;

/// A cautious estimate of what writing takes: for the file, and for each KiB in it.
const TIME_TO_CREATE: Duration = Duration::from_micros(1000);
const TIME_PER_KIB: Duration = Duration::from_micros(2);

/// An entry begins with the number of its records, then lists them as this many 32-bit words each: the function, the
/// patchpoint's offset or 0, the tier, and the record's length. The records follow in that order.
const LISTING_WORDS: usize = 4;

/// A function, the offset of a patchpoint or 0 for its calls, and a tier.
type Key = [u32; 3];

/// A module's entry.
pub(crate) struct Cache {
    directory: PathBuf,
    name: blake3::Hash,
    opened: Instant,
    file: Option<File>,
    /// Where the file has each record, in order.
    listing: Vec<(Key, Range<u64>)>,
    changes: Mutex<Changes>,
}

#[derive(Default)]
struct Changes {
    /// New records, and `None` for those of the file that are no good.
    records: BTreeMap<Key, Option<Vec<u8>>>,
    /// What it took to compile those that are not written yet.
    compile_time: Duration,
}

impl Cache {
    /// `None` if this build cannot be told from others.
    pub fn open(directory: &Path, config: &Config, module: &Decoded) -> Option<Self> {
        let mut outline = Outline(blake3::Hasher::new(), Vec::new());
        let processor = std::arch::x86_64::__cpuid(1).eax;
        (build_id::own()?, processor, format!("{:?}", config.optimizer), &module.info).hash(&mut outline);
        (module.tables.len(), module.memories.len(), module.source.len()).hash(&mut outline);
        let name = outline.0.update(&outline.1).finalize();
        let file = directory::open(directory, &name).ok();
        let listing = file.as_ref().and_then(|file| read_listing(file).ok()).unwrap_or_default();
        tracing::debug!(records = listing.len(), %name, "cache opened");
        Some(Self {
            directory: directory.into(),
            name,
            opened: Instant::now(),
            file,
            listing,
            changes: Mutex::default(),
        })
    }

    /// The sound records of a function. `fingerprint` gives the hash of a function's body, if that is valid.
    pub fn load(&self, function: u32, fingerprint: impl Fn(u32) -> Option<blake3::Hash>) -> Vec<(Entry, Record)> {
        let first = self.listing.partition_point(|(key, _)| key[0] < function);
        let own = self.listing[first..].iter().take_while(|(key, _)| key[0] == function);
        let load = |(key, range): &(Key, Range<u64>)| {
            let record = self.read(range).ok().and_then(|bytes| Record::decode(&bytes, self.seal(*key), &fingerprint));
            if record.is_none() {
                lock(&self.changes).records.entry(*key).or_insert(None);
            }
            Some((if key[1] == 0 { Entry::Call } else { Entry::Patchpoint(key[1]) }, record?))
        };
        own.filter_map(load).collect()
    }

    /// Notes new code, which took `time` to compile from these bodies.
    pub fn add(&self, function: u32, entry: Entry, record: &Record, sources: &[(u32, blake3::Hash)], time: Duration) {
        let key = [function, if let Entry::Patchpoint(offset) = entry { offset } else { 0 }, record.tier() as u32];
        let bytes = record.encode(self.seal(key), sources);
        let mut changes = lock(&self.changes);
        changes.records.insert(key, Some(bytes));
        changes.compile_time += time;
    }

    /// Writes the entry anew if that pays, and tells whether it did.
    pub fn save(&self) -> io::Result<bool> {
        enum Place<'a> {
            Old(&'a Range<u64>),
            New(&'a [u8]),
        }
        let mut changes = lock(&self.changes);
        if changes.compile_time < WORTH_KEEPING {
            return Ok(false);
        }
        let _span = tracing::debug_span!("cache saved").entered();
        let old = self.listing.iter().filter(|(key, _)| !changes.records.contains_key(key));
        let mut records: BTreeMap<_, _> = old.map(|(key, range)| (*key, Place::Old(range))).collect();
        records.extend(changes.records.iter().filter_map(|(key, bytes)| Some((*key, Place::New(bytes.as_ref()?)))));
        // A call that starts in native code needs no other.
        let native: Vec<Key> = records.keys().copied().filter(|key| key[1..] == [0, Tier::Native as u32]).collect();
        records.retain(|key, _| {
            native.binary_search_by_key(&key[0], |own| own[0]).is_err() || native.binary_search(key).is_ok()
        });

        let length = |place: &Place| match place {
            Place::Old(range) => (range.end - range.start) as u32,
            Place::New(bytes) => bytes.len() as u32,
        };
        let size: u64 = records.values().map(|place| u64::from(length(place))).sum();
        let cost = TIME_TO_CREATE + TIME_PER_KIB * (size / 1024) as u32;
        if size > directory::LARGEST / 4 || cost * TIME_SHARE > self.opened.elapsed() {
            return Ok(false);
        }
        directory::replace(&self.directory, &self.name, |out| {
            let listing = records.iter().flat_map(|(key, place)| key.iter().copied().chain([length(place)]));
            [records.len() as u32]
                .into_iter()
                .chain(listing)
                .try_for_each(|word| out.write_all(&word.to_le_bytes()))?;
            records.values().try_for_each(|place| match place {
                Place::Old(range) => out.write_all(&self.read(range)?),
                Place::New(bytes) => out.write_all(bytes),
            })
        })?;
        changes.compile_time = Duration::ZERO;
        Ok(true)
    }

    /// Starts the hash of a record, so that it is good only in its own place of its own entry.
    fn seal(&self, key: Key) -> blake3::Hasher {
        let mut seal = blake3::Hasher::new_keyed(self.name.as_bytes());
        seal.update(key.map(u32::to_le_bytes).as_flattened());
        seal
    }

    /// The file is read and not mapped, since a mapping faults if its file is cut short.
    fn read(&self, range: &Range<u64>) -> io::Result<Vec<u8>> {
        read_range(self.file.as_ref().ok_or(io::ErrorKind::NotFound)?, range)
    }
}

fn read_range(file: &File, range: &Range<u64>) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    file.read_exact_at(&mut bytes, range.start).map(|()| bytes)
}

/// Lists the records that lie wholly in the file.
fn read_listing(file: &File) -> io::Result<Vec<(Key, Range<u64>)>> {
    let (size, mut count) = (file.metadata()?.len().min(directory::LARGEST), [0; 4]);
    file.read_exact_at(&mut count, 0)?;
    let mut end = 4 + 4 * LISTING_WORDS as u64 * u64::from(u32::from_le_bytes(count));
    let bytes = read_range(file, &(4..if end <= size { end } else { 4 }))?;
    let listed = bytes.as_chunks::<4>().0.as_chunks::<LISTING_WORDS>().0.iter().map(|words| {
        let [key @ .., length] = words.map(u32::from_le_bytes);
        let start = end;
        end += u64::from(length);
        (key, start..end)
    });
    let mut listing: Vec<_> = listed.take_while(|(_, range)| range.end <= size).collect();
    listing.sort_by_key(|&(key, _)| key);
    listing.dedup_by_key(|&mut (key, _)| key);
    Ok(listing)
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
