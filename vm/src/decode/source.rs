//! The bytes of a module: owned, or mapped from a file so that only the pages that are read are loaded.

use std::fs::File;
use std::io::Read;
use std::ops::Deref;
use std::path::Path;

use super::features::check_size;
use crate::Result;
#[cfg(unix)]
use crate::runtime::Mapping;

pub(crate) enum Source {
    Owned(Vec<u8>),
    #[cfg(unix)]
    Mapped(Mapping),
}

impl Source {
    /// The contents of a file, which are mapped if `map` allows it and the file is large.
    pub fn open(path: &Path, map: bool) -> Result<Self> {
        /// Below this, one read costs less than a mapping and its faults.
        const WORTH_MAPPING: u64 = 64 << 10;

        let file = File::open(path)?;
        let metadata = file.metadata()?;
        check_size(metadata.len())?;
        if map && metadata.is_file() && metadata.len() >= WORTH_MAPPING {
            #[cfg(unix)]
            if let Ok(Ok(mapping)) = usize::try_from(metadata.len()).map(|length| Mapping::of_file(&file, length)) {
                return Ok(Self::Mapped(mapping));
            }
        }
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(metadata.len() as usize)?;
        // A pipe or a device has no length, and may have no end.
        file.take(1 << u32::BITS).read_to_end(&mut bytes)?;
        check_size(bytes.len() as u64)?;
        Ok(Self::Owned(bytes))
    }

    /// Whether another program can change the bytes, by rewriting their file.
    pub fn may_change(&self) -> bool {
        !matches!(self, Self::Owned(_))
    }

    /// Says that what was read so far will hardly be read again, and need not stay in memory.
    pub fn rest(&self) {
        #[cfg(unix)]
        if let Self::Mapped(mapping) = self {
            mapping.forget_pages();
        }
    }

    /// The binary form of a module in either format. Text cannot start with a zero byte, and binary must.
    pub fn into_binary(self) -> Result<Self> {
        #[cfg(feature = "wat")]
        if self.first().is_some_and(|&byte| byte != 0) {
            return crate::text::assemble(&self).map(Self::Owned);
        }
        Ok(self)
    }
}

impl Default for Source {
    fn default() -> Self {
        Self::Owned(Vec::new())
    }
}

impl Deref for Source {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Owned(bytes) => bytes,
            // SAFETY: the mapping is readable for its whole length while it lives. If another program rewrites the
            // file the bytes may change, so sections and bodies are copied before they are validated. What is read in place
            // is checked wherever it is used: data, its constant addresses, names and DWARF.
            #[cfg(unix)]
            Self::Mapped(mapping) => unsafe { std::slice::from_raw_parts(mapping.start(), mapping.len()) },
        }
    }
}
