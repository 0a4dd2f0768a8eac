//! A file's contents as they were when it was opened, whatever happens to the file afterwards.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Deref;

use super::os::{self, LeasedMapping};

/// Below this size, reading a file costs about as much as the lease, the thread and the page faults of mapping it.
const WORTH_MAPPING: u64 = 2 << 20;

/// Bytes that never change.
pub(crate) enum FileContents {
    Read(Vec<u8>),
    Mapped(LeasedMapping),
}

impl FileContents {
    /// At most `most` bytes of a file that was just opened. A pipe or a device has no length, and may have no end.
    pub fn of(file: &File, most: u64) -> io::Result<Self> {
        let before = file.metadata()?;
        if before.is_file()
            && before.len().min(most) >= WORTH_MAPPING
            && let Some(mapping) = LeasedMapping::new(file, most)
        {
            return Ok(Self::Mapped(mapping));
        }
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(before.len().min(most) as usize)?;
        os::prefer_huge_pages(bytes.as_mut_ptr(), bytes.capacity());
        file.take(most).read_to_end(&mut bytes)?;
        let after = file.metadata()?;
        if before.is_file() && (after.len(), after.modified().ok()) != (before.len(), before.modified().ok()) {
            return Err(io::Error::other("the file changed while it was being read"));
        }
        Ok(Self::Read(bytes))
    }

    /// Says that what was read of a range so far will hardly be read again, and need not stay in memory. That is not worth a system
    /// call for a small one.
    pub fn release_pages(&self, range: std::ops::Range<usize>) {
        if let (Self::Mapped(mapping), WORTH_MAPPING..) = (self, range.len() as u64) {
            mapping.release_pages();
        }
    }
}

/// Some bytes of a file, which several threads can read at once.
pub(crate) fn read_range(file: &File, offset: u64, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    os::prefer_huge_pages(bytes.as_mut_ptr(), length);
    #[cfg(unix)]
    std::os::unix::fs::FileExt::read_exact_at(file, &mut bytes, offset)?;
    #[cfg(not(unix))]
    {
        use std::io::{Seek, SeekFrom};
        static POSITION: std::sync::Mutex<()> = std::sync::Mutex::new(());
        let (_turn, mut file) = (super::lock(&POSITION), file);
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(&mut bytes)?;
        file.rewind()?;
    }
    Ok(bytes)
}

impl Default for FileContents {
    fn default() -> Self {
        Self::Read(Vec::new())
    }
}

impl Deref for FileContents {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Read(bytes) => bytes,
            Self::Mapped(mapping) => mapping.bytes(),
        }
    }
}
