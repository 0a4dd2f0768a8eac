//! The bytes of a module: from a file, from text, or inside an image.

use std::fs::File;
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::checksums::{Checksum, PIECE, check_pieces, pieces_of};
use super::features::check_size;
use crate::Result;
use crate::sys::FileContents;

/// What every image starts with, whatever its format's version. Like a binary module, it cannot be taken for text.
pub(crate) const IMAGE_MAGIC: &[u8; 8] = b"\0ppimage";
pub(crate) const COMPONENT_IMAGE_MAGIC: &[u8; 8] = b"\0ppcompo";

/// A module in the binary format.
#[derive(Default)]
pub(crate) struct Source {
    contents: Arc<FileContents>,
    range: Range<usize>,
    /// In an image, the checksum of each piece, and whether that was found to be right.
    checksums: Vec<(Checksum, AtomicBool)>,
}

impl Source {
    /// A range of a component.
    #[cfg(feature = "component")]
    pub fn part_of(contents: Arc<FileContents>, range: Range<usize>) -> Self {
        Self { contents, range, checksums: Vec::new() }
    }

    /// A range of an image. Each part of it must pass [`Source::check`] before anything is made of it.
    pub fn in_image(contents: Arc<FileContents>, range: Range<usize>, checksums: &[Checksum]) -> Self {
        Self { contents, range, checksums: checksums.iter().map(|&sum| (sum, AtomicBool::new(false))).collect() }
    }

    /// Fails if it is in an image, and these bytes are not those that were written.
    pub fn check(&self, range: Range<usize>) -> Result<()> {
        for piece in pieces_of(&range) {
            let Some((checksum, is_checked)) = self.checksums.get(piece) else { break };
            if !is_checked.load(Relaxed) {
                let start = piece * PIECE;
                let bytes = &self[start..self.len().min(start + PIECE)];
                check_pieces(bytes, &[*checksum], (self.range.start + start) as u64)?;
                is_checked.store(true, Relaxed);
            }
        }
        Ok(())
    }

    /// Says that what was read so far will hardly be read again, and need not stay in memory.
    pub fn release_pages(&self) {
        self.contents.release_pages(self.range.clone());
    }
}

impl From<FileContents> for Source {
    fn from(contents: FileContents) -> Self {
        Self { range: 0..contents.len(), contents: Arc::new(contents), checksums: Vec::new() }
    }
}

impl Deref for Source {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.contents[self.range.clone()]
    }
}

/// The contents of a file, as they are now.
pub(crate) fn read_file(path: &Path) -> Result<FileContents> {
    let file = File::open(path)?;
    check_size(file.metadata()?.len())?;
    let contents = FileContents::of(&file, 1 << u32::BITS)?;
    check_size(contents.len() as u64).map(|()| contents)
}

/// The binary form of a module in either format. Text cannot start with a zero byte, and binary must.
pub(crate) fn into_binary(module: FileContents) -> Result<FileContents> {
    #[cfg(feature = "wat")]
    if module.first().is_some_and(|&byte| byte != 0) {
        return crate::text::assemble(&module).map(FileContents::Read);
    }
    Ok(module)
}
