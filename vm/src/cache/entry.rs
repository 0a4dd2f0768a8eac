//! The files of one entry.
//!
//! A run has time to write only so much, which may be less than the entry holds by then. So an entry is a few *parts*,
//! of which the later count. A run joins what it adds to as many of the last parts as it has time for.
//!
//! A part is a [`Header`] and then the bytes of its records, in the order in which that lists them.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::directory;
use crate::{Tier, sys};

const MOST_PARTS: usize = 4;

/// The most bytes of records in all parts.
const LARGEST: u64 = directory::LARGEST / 4;

/// A function, the offset of a patchpoint or 0 for its calls, and a tier.
pub(super) type Key = [u32; 3];

/// A record as it is stored, with the hash that it must have.
pub(super) struct RecordBytes {
    pub hash: [u8; blake3::OUT_LEN],
    pub bytes: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct Header {
    records: Vec<(Key, Summary)>,
    called: Vec<u32>,
}

/// What a header says of a record.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Summary {
    len: u32,
    hash: [u8; blake3::OUT_LEN],
}

/// Where a record is.
struct Listed {
    part: usize,
    offset: u64,
    summary: Summary,
}

/// New records, and `None` for stored ones that are no good.
pub(super) type Changes = BTreeMap<Key, Option<RecordBytes>>;

/// An entry as it was when it was opened. Its headers are checked, but none of its records.
pub(super) struct CacheEntry {
    directory: PathBuf,
    name: String,
    parts: [Option<File>; MOST_PARTS],
    listing: BTreeMap<Key, Listed>,
    /// The functions that its last writer called, in the order of their first calls.
    pub called: Vec<u32>,
}

impl CacheEntry {
    pub fn open(directory: &Path, name: String) -> Self {
        let (mut listing, mut called) = (BTreeMap::new(), Vec::new());
        let parts = std::array::from_fn(|part| {
            let (file, bytes) = directory::open(directory, &format!("{name}.{part}")).ok()?;
            let (header, mut offset) = (postcard::from_bytes::<Header>(&bytes).ok()?, bytes.len() as u64);
            let size = file.metadata().ok()?.len();
            for (key, summary) in header.records {
                let end = offset + u64::from(summary.len);
                if end > size {
                    break;
                }
                if is_native_call(&key) {
                    listing.extract_if(keys_of(key[0]), |_, _| true).for_each(drop);
                }
                listing.insert(key, Listed { part, offset, summary });
                offset = end;
            }
            called = header.called;
            Some(file)
        });
        Self { directory: directory.into(), name, parts, listing, called }
    }

    pub fn records(&self) -> usize {
        self.listing.len()
    }

    /// The records of a function.
    pub fn read(&self, function: u32) -> impl Iterator<Item = (Key, io::Result<RecordBytes>)> {
        self.listing.range(keys_of(function)).map(|(&key, listed)| (key, self.read_record(listed)))
    }

    /// Stores the changes, unless that takes writing more than `room` bytes of records. It tells whether it did.
    pub fn write(&self, changes: &Changes, called: &[u32], room: u64) -> io::Result<bool> {
        let unchanged = self.listing.iter().filter(|(key, _)| !changes.contains_key(*key));
        let mut records: BTreeMap<_, _> = unchanged.map(|(&key, listed)| (key, Origin::Stored(listed))).collect();
        records.extend(changes.iter().filter_map(|(&key, bytes)| Some((key, Origin::New(bytes.as_ref()?)))));
        let native: Vec<Key> = records.keys().copied().filter(is_native_call).collect();
        for key in native {
            records.extract_if(keys_of(key[0]), |other, _| *other != key).for_each(drop);
        }

        let size_from = |first| {
            records
                .values()
                .filter(|origin| origin.is_from(first))
                .map(|origin| u64::from(origin.summary().len))
                .sum::<u64>()
        };
        let unused = self.parts.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        let first = (0..MOST_PARTS.min(unused + 1)).find(|&first| size_from(first) <= room);
        let Some(first) = first.filter(|_| size_from(0) <= LARGEST) else { return Ok(false) };
        let size = size_from(first);
        records.retain(|_, origin| origin.is_from(first));

        // A stored record is copied unchecked, but with the hash from its sealed header, so damage to it still shows.
        let summaries = records.iter().map(|(&key, origin)| (key, origin.summary())).collect();
        let header =
            postcard::to_allocvec(&Header { records: summaries, called: called.into() }).map_err(io::Error::other)?;
        directory::replace(&self.directory, &format!("{}.{first}", self.name), &header, size, |out| {
            records.values().try_for_each(|origin| match origin {
                Origin::Stored(listed) => out.write_all(&self.read_record(listed)?.bytes),
                Origin::New(record) => out.write_all(&record.bytes),
            })
        })?;
        (first + 1..MOST_PARTS)
            .try_for_each(|part| directory::remove(&self.directory, &format!("{}.{part}", self.name)))?;
        Ok(true)
    }

    /// A file is read and not mapped, since a mapping faults if its file is cut short.
    fn read_record(&self, &Listed { part, offset, summary }: &Listed) -> io::Result<RecordBytes> {
        let file = self.parts[part].as_ref().expect("a record is listed by its part");
        Ok(RecordBytes { hash: summary.hash, bytes: sys::read_range(file, offset, summary.len as usize)? })
    }
}

/// Where a record that is to be written is now.
enum Origin<'a> {
    Stored(&'a Listed),
    New(&'a RecordBytes),
}

impl Origin<'_> {
    fn summary(&self) -> Summary {
        match self {
            Self::Stored(listed) => listed.summary,
            Self::New(record) => Summary { len: record.bytes.len() as u32, hash: record.hash },
        }
    }

    fn is_from(&self, first: usize) -> bool {
        !matches!(self, Self::Stored(listed) if listed.part < first)
    }
}

/// A call that starts in native code needs no other, so this takes the place of all of its function's records.
fn is_native_call(key: &Key) -> bool {
    key[1..] == [0, Tier::Native as u32]
}

fn keys_of(function: u32) -> std::ops::RangeInclusive<Key> {
    [function, 0, 0]..=[function, u32::MAX, u32::MAX]
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Folder(tempfile::TempDir);

    impl Folder {
        fn new() -> Self {
            Self(tempfile::tempdir().unwrap())
        }

        fn entry(&self) -> CacheEntry {
            CacheEntry::open(self.0.path(), "entry".into())
        }

        /// Adds records of 100 bytes, each filled with `fill`.
        fn add(&self, keys: &[Key], fill: u8, room: u64) -> bool {
            let changes =
                keys.iter().map(|&key| (key, Some(RecordBytes { hash: [fill; _], bytes: vec![fill; 100] }))).collect();
            self.entry().write(&changes, &[fill.into()], room).unwrap()
        }

        /// The number of files, and each record's function and fill.
        fn contents(&self) -> (usize, Vec<(u32, u8)>) {
            let entry = self.entry();
            let records = (0..10).flat_map(|function| entry.read(function));
            (
                self.0.path().read_dir().unwrap().count(),
                records.map(|(key, bytes)| (key[0], bytes.unwrap().bytes[99])).collect(),
            )
        }
    }

    #[test]
    fn an_entry_grows_past_what_one_run_may_write() {
        let folder = Folder::new();
        assert!(!folder.add(&[[0, 0, 1]], 0, 99));
        let written: Vec<_> = (0..9).map(|function| folder.add(&[[function, 0, 1]], function as u8, 200)).collect();
        assert_eq!(written, [true, true, true, true, true, true, true, true, false]);
        let all: Vec<_> = (0..8).map(|function| (function, function as u8)).collect();
        assert_eq!((folder.contents(), folder.entry().called), ((4, all.clone()), vec![7]));

        assert!(folder.add(&[[7, 0, 1]], 7, 800));
        assert_eq!(folder.contents(), (1, all));
    }

    #[test]
    fn native_code_for_calls_replaces_all_other_code() {
        let folder = Folder::new();
        assert!(folder.add(&[[1, 0, 1], [1, 50, 2], [2, 0, 1], [3, 0, 2]], 1, 400));
        assert!(folder.add(&[[1, 0, 1], [1, 0, 2], [1, 60, 2], [2, 0, 1], [3, 0, 1]], 2, 200));
        assert_eq!(folder.contents(), (2, vec![(1, 2), (2, 2), (3, 1)]));
    }
}
