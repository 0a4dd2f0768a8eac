//! The guest's memory as a call sees it.

use std::ffi::OsStr;
use std::io::{IoSlice, IoSliceMut};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::failure::{Errno, Failure, Outcome};

/// The most buffers that hosts take in one system call. A longer list gets a short read or write.
const MAX_BUFFERS: usize = 1024;

/// No host resolves a longer path, and a call should not copy gigabytes to find that out.
const MAX_PATH: u32 = 4096;

/// Checks every access. All that a call changes goes through [`Self::write`], [`Self::fill`] or [`Self::scatter`].
pub(super) struct GuestMemory<'a> {
    bytes: &'a mut [u8],
    /// What the call has changed, if anyone asked.
    written: Option<Vec<Range<usize>>>,
}

impl<'a> GuestMemory<'a> {
    pub fn new(bytes: &'a mut [u8]) -> Self {
        Self { bytes, written: None }
    }

    /// Makes it remember what is written, for [`Self::writes`].
    pub fn note_writes(&mut self) {
        self.written = Some(Vec::new());
    }

    /// The address and the present bytes of each range that was written.
    pub fn writes(&self) -> impl Iterator<Item = (u32, &[u8])> {
        let written = self.written.iter().flatten().filter(|range| !range.is_empty());
        written.map(|range| (range.start as u32, &self.bytes[range.clone()]))
    }

    fn change(&mut self, range: Range<usize>) -> &mut [u8] {
        self.written.iter_mut().for_each(|written| written.push(range.clone()));
        &mut self.bytes[range]
    }

    fn range(&self, address: u32, len: u64) -> Outcome<Range<usize>> {
        let end = u64::from(address) + len;
        if end > self.bytes.len() as u64 {
            return Err(Failure::OutOfBounds { address, len });
        }
        Ok(address as usize..end as usize)
    }

    /// An array of `count` structures of `SIZE` bytes.
    pub fn structures<const SIZE: usize>(
        &self,
        address: u32,
        count: u32,
    ) -> Outcome<impl Iterator<Item = Structure<SIZE>> + '_> {
        let range = self.range(address, u64::from(count) * SIZE as u64)?;
        Ok(self.bytes[range].as_chunks().0.iter().copied().map(Structure))
    }

    /// A path is passed to the host byte for byte, so that every name in a listing can be opened.
    pub fn path(&self, address: u32, len: u32) -> Outcome<&Path> {
        let bytes = &self.bytes[self.range(address, len.into())?];
        match len {
            0 => Err(Errno::NOENT.into()),
            1..=MAX_PATH => Ok(Path::new(OsStr::from_bytes(bytes))),
            _ => Err(Errno::NAMETOOLONG.into()),
        }
    }

    pub fn write(&mut self, address: u32, bytes: &[u8]) -> Outcome {
        let range = self.range(address, bytes.len() as u64)?;
        self.change(range).copy_from_slice(bytes);
        Ok(())
    }

    pub fn write_size(&mut self, address: u32, size: usize) -> Outcome {
        self.write(address, &u32::try_from(size).map_err(|_| Errno::OVERFLOW)?.to_le_bytes())
    }

    pub fn write_u64(&mut self, address: u32, value: u64) -> Outcome {
        self.write(address, &value.to_le_bytes())
    }

    /// Writes as much of `bytes` as fits in a buffer of `capacity`, and returns how much that was.
    pub fn write_truncated(&mut self, address: u32, capacity: u32, bytes: &[u8]) -> Outcome<usize> {
        let len = bytes.len().min(capacity as usize);
        self.write(address, &bytes[..len])?;
        Ok(len)
    }

    /// Lets `produce` write all of a buffer in place.
    pub fn fill(&mut self, address: u32, len: u32, produce: impl FnOnce(&mut [u8]) -> Outcome) -> Outcome {
        let range = self.range(address, len.into())?;
        produce(self.change(range))
    }

    /// The buffers that an array of `iovec`s names, less the empty ones.
    fn buffers(&self, address: u32, count: u32) -> Outcome<impl Iterator<Item = Outcome<Range<usize>>> + '_> {
        let iovecs = self.structures::<8>(address, count)?.filter(|iovec| iovec.u32_at(4) != 0).take(MAX_BUFFERS);
        Ok(iovecs.map(|iovec| self.range(iovec.u32_at(0), iovec.u32_at(4).into())))
    }

    /// The buffers of a gathered write.
    pub fn gather(&self, address: u32, count: u32) -> Outcome<Vec<IoSlice<'_>>> {
        self.buffers(address, count)?.map(|range| Ok(IoSlice::new(&self.bytes[range?]))).collect()
    }

    /// Lets `read` fill the buffers of a scattered read in place and in order; it returns how many bytes it stored.
    ///
    /// The list ends before the first buffer that overlaps an earlier one, which makes the read a short one.
    pub fn scatter(
        &mut self,
        address: u32,
        count: u32,
        read: impl FnOnce(&mut [IoSliceMut<'_>]) -> Outcome<usize>,
    ) -> Outcome<usize> {
        // Each with its place in the guest's list, and sorted by address, so that they can be split off in turn.
        let mut ranges: Vec<(usize, Range<usize>)> = Vec::new();
        for (place, range) in self.buffers(address, count)?.enumerate() {
            let range = range?;
            let next = ranges.partition_point(|(_, other)| other.end <= range.start);
            if ranges.get(next).is_some_and(|(_, other)| other.start < range.end) {
                break;
            }
            ranges.insert(next, (place, range));
        }

        let mut buffers: Vec<_> = ranges.iter().map(|_| IoSliceMut::new(&mut [])).collect();
        let mut rest = &mut *self.bytes;
        for &(place, ref range) in ranges.iter().rev() {
            let (below, buffer) = rest[..range.end].split_at_mut(range.start);
            buffers[place] = IoSliceMut::new(buffer);
            rest = below;
        }
        let stored = read(&mut buffers)?;
        if let Some(written) = &mut self.written {
            ranges.sort_by_key(|&(place, _)| place);
            let mut left = stored;
            for (_, range) in ranges {
                written.push(range.start..range.start + range.len().min(left));
                left = left.saturating_sub(range.len());
            }
        }
        Ok(stored)
    }
}

/// One of WASI's structures, whose fields are little-endian numbers at fixed offsets.
#[derive(Clone, Copy)]
pub(super) struct Structure<const SIZE: usize>(pub [u8; SIZE]);

impl<const SIZE: usize> Structure<SIZE> {
    pub fn zeroed() -> Self {
        Self([0; SIZE])
    }

    pub fn with<const WIDTH: usize>(mut self, offset: usize, field: [u8; WIDTH]) -> Self {
        self.0[offset..offset + WIDTH].copy_from_slice(&field);
        self
    }

    pub fn field<const WIDTH: usize>(&self, offset: usize) -> [u8; WIDTH] {
        std::array::from_fn(|index| self.0[offset + index])
    }

    pub fn u16_at(&self, offset: usize) -> u16 {
        u16::from_le_bytes(self.field(offset))
    }

    pub fn u32_at(&self, offset: usize) -> u32 {
        u32::from_le_bytes(self.field(offset))
    }

    pub fn u64_at(&self, offset: usize) -> u64 {
        u64::from_le_bytes(self.field(offset))
    }
}
