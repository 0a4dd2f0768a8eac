//! The files of one entry.
//!
//! A run has time to write only so much, which may be less than the entry holds by then. So an entry is a few *parts*,
//! of which the later count. A run joins what it adds to as many of the last parts as it has time for.
//!
//! A part is 32-bit words and then its records. The words are the number of records and that of functions called; for
//! each record its [`Key`] and its length; and those functions.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::directory;
use crate::Tier;

const MOST_PARTS: usize = 4;

/// The most bytes of records in all parts.
const LARGEST: u64 = directory::LARGEST / 4;

/// A function, the offset of a patchpoint or 0 for its calls, and a tier.
pub(super) type Key = [u32; 3];

/// New records, and `None` for stored ones that are no good.
pub(super) type Changes = BTreeMap<Key, Option<Vec<u8>>>;

/// An entry as it was when it was opened. Nothing in it is checked yet.
pub(super) struct Entry {
    directory: PathBuf,
    name: String,
    parts: [Option<File>; MOST_PARTS],
    /// The part that has each record, and where.
    listing: BTreeMap<Key, (usize, Range<u64>)>,
    /// The functions that its last writer called, in the order of their first calls.
    pub called: Vec<u32>,
}

impl Entry {
    pub fn open(directory: &Path, name: String) -> Self {
        let parts = std::array::from_fn(|part| directory::open(directory, &format!("{name}.{part}")).ok());
        let (mut listing, mut called) = (BTreeMap::new(), Vec::new());
        for (part, file) in parts.iter().enumerate() {
            let Some(Ok(header)) = file.as_ref().map(Header::read) else { continue };
            for (key, range) in header.records {
                if is_native_call(&key) {
                    listing.extract_if(keys_of(key[0]), |_, _| true).for_each(drop);
                }
                listing.insert(key, (part, range));
            }
            called = header.called;
        }
        Self { directory: directory.into(), name, parts, listing, called }
    }

    pub fn records(&self) -> usize {
        self.listing.len()
    }

    /// The records of a function.
    pub fn read(&self, function: u32) -> impl Iterator<Item = (Key, io::Result<Vec<u8>>)> {
        self.listing.range(keys_of(function)).map(|(&key, (part, range))| (key, self.read_record(*part, range)))
    }

    /// Stores the changes, unless that takes writing more than `room` bytes of records. It tells whether it did.
    pub fn write(&self, changes: &Changes, called: &[u32], room: u64) -> io::Result<bool> {
        let unchanged = self.listing.iter().filter(|(key, _)| !changes.contains_key(*key));
        let mut records: BTreeMap<_, _> =
            unchanged.map(|(&key, (part, range))| (key, Source::Stored(*part, range))).collect();
        records.extend(changes.iter().filter_map(|(&key, bytes)| Some((key, Source::New(bytes.as_ref()?)))));
        let native: Vec<Key> = records.keys().copied().filter(is_native_call).collect();
        for key in native {
            records.extract_if(keys_of(key[0]), |other, _| *other != key).for_each(drop);
        }

        let size_from = |first| records.values().filter(|source| source.is_from(first)).map(Source::len).sum::<u64>();
        let unused = self.parts.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        let first = (0..MOST_PARTS.min(unused + 1)).find(|&first| size_from(first) <= room);
        let Some(first) = first.filter(|_| size_from(0) <= LARGEST) else { return Ok(false) };
        records.retain(|_, source| source.is_from(first));

        directory::replace(&self.directory, &format!("{}.{first}", self.name), |out| {
            let listing = records.iter().flat_map(|(key, source)| key.iter().copied().chain([source.len() as u32]));
            let words = [records.len() as u32, called.len() as u32].into_iter().chain(listing);
            words.chain(called.iter().copied()).try_for_each(|word| out.write_all(&word.to_le_bytes()))?;
            records.values().try_for_each(|source| match source {
                Source::Stored(part, range) => out.write_all(&self.read_record(*part, range)?),
                Source::New(bytes) => out.write_all(bytes),
            })
        })?;
        (first + 1..MOST_PARTS)
            .try_for_each(|part| directory::remove(&self.directory, &format!("{}.{part}", self.name)))?;
        Ok(true)
    }

    /// A file is read and not mapped, since a mapping faults if its file is cut short.
    fn read_record(&self, part: usize, range: &Range<u64>) -> io::Result<Vec<u8>> {
        read_range(self.parts[part].as_ref().expect("a record is listed by its part"), range)
    }
}

/// Where a record that is to be written is now.
enum Source<'a> {
    Stored(usize, &'a Range<u64>),
    New(&'a [u8]),
}

impl Source<'_> {
    fn len(&self) -> u64 {
        match self {
            Self::Stored(_, range) => range.end - range.start,
            Self::New(bytes) => bytes.len() as u64,
        }
    }

    fn is_from(&self, first: usize) -> bool {
        !matches!(self, Self::Stored(part, _) if *part < first)
    }
}

/// A call that starts in native code needs no other, so this takes the place of all of its function's records.
fn is_native_call(key: &Key) -> bool {
    key[1..] == [0, Tier::Native as u32]
}

fn keys_of(function: u32) -> std::ops::RangeInclusive<Key> {
    [function, 0, 0]..=[function, u32::MAX, u32::MAX]
}

struct Header {
    /// Those that lie wholly in the file.
    records: Vec<(Key, Range<u64>)>,
    called: Vec<u32>,
}

impl Header {
    fn read(file: &File) -> io::Result<Self> {
        const WORD: u64 = size_of::<u32>() as u64;
        let size = file.metadata()?.len().min(directory::LARGEST);
        let mut end = 0;
        let mut read_words = |count: u64| {
            let range = end..end + WORD * count;
            end = range.end;
            let bytes = if end <= size { read_range(file, &range)? } else { Err(io::ErrorKind::UnexpectedEof)? };
            io::Result::Ok(bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect::<Vec<_>>())
        };
        let counts = read_words(2)?;
        let (listing, called) = (read_words(4 * u64::from(counts[0]))?, read_words(counts[1].into())?);
        let records = listing.as_chunks::<4>().0.iter().map(|&[key @ .., length]| {
            end += u64::from(length);
            (key, end - u64::from(length)..end)
        });
        Ok(Self { records: records.take_while(|(_, range)| range.end <= size).collect(), called })
    }
}

fn read_range(file: &File, range: &Range<u64>) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    file.read_exact_at(&mut bytes, range.start).map(|()| bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Folder(PathBuf);

    impl Folder {
        fn new(name: &str) -> Self {
            Self(std::env::temp_dir().join(format!("patchpoint-{name}-{}", std::process::id())))
        }

        fn entry(&self) -> Entry {
            Entry::open(&self.0, "entry".into())
        }

        /// Adds records of 100 bytes, each filled with `fill`.
        fn add(&self, keys: &[Key], fill: u8, room: u64) -> bool {
            let changes = keys.iter().map(|&key| (key, Some(vec![fill; 100]))).collect();
            self.entry().write(&changes, &[fill.into()], room).unwrap()
        }

        /// The number of files, and each record's function and fill.
        fn contents(&self) -> (usize, Vec<(u32, u8)>) {
            let entry = self.entry();
            let records = (0..10).flat_map(|function| entry.read(function));
            (self.0.read_dir().unwrap().count(), records.map(|(key, bytes)| (key[0], bytes.unwrap()[99])).collect())
        }
    }

    impl Drop for Folder {
        fn drop(&mut self) {
            let _ = std::fs::remove_dir_all(&self.0);
        }
    }

    #[test]
    fn an_entry_grows_past_what_one_run_may_write() {
        let folder = Folder::new("parts");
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
        let folder = Folder::new("replaced");
        assert!(folder.add(&[[1, 0, 1], [1, 50, 2], [2, 0, 1], [3, 0, 2]], 1, 400));
        assert!(folder.add(&[[1, 0, 1], [1, 0, 2], [1, 60, 2], [2, 0, 1], [3, 0, 1]], 2, 200));
        assert_eq!(folder.contents(), (2, vec![(1, 2), (2, 2), (3, 1)]));
    }
}
