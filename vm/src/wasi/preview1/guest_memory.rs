//! The guest's memory as a call sees it.
//!
//! Another thread may write to a shared memory at any time. So a call gets copies of its bytes, each read once, and never a slice.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::io::{IoSlice, IoSliceMut};
use std::ops::Range;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use super::failure::{Errno, Failure, Outcome};
use crate::SharedMemory;

/// The most buffers that hosts take in one system call. A longer list gets a short read or write.
const MAX_BUFFERS: usize = 1024;

/// No host resolves a longer path, and a call should not copy gigabytes to find that out.
const MAX_PATH: u32 = 4096;

/// The most bytes of a shared memory that are copied at once.
const MAX_COPIED: usize = 1 << 20;

/// A transfer has no more parts than this, since a program's count has 32 bits.
const MAX_PARTS: usize = i32::MAX as usize / MAX_COPIED;

/// Checks every access. All that a call changes goes through [`Self::write`], [`Self::fill`] or [`Self::scatter`].
pub(super) struct GuestMemory<'a> {
    bytes: Bytes<'a>,
    /// What the call has changed, if anyone asked.
    written: Option<Vec<Range<usize>>>,
}

pub(super) enum Bytes<'a> {
    Own(&'a mut [u8]),
    Shared(SharedMemory),
}

/// A memory never shrinks, so a range that was checked stays good.
const CHECKED: &str = "the range was checked";

impl<'a> GuestMemory<'a> {
    pub fn new(bytes: Bytes<'a>) -> Self {
        Self { bytes, written: None }
    }

    /// Makes it remember what is written, for [`Self::writes`].
    pub fn note_writes(&mut self) {
        self.written = Some(Vec::new());
    }

    /// The address and the present bytes of each range that was written.
    pub fn writes(&self) -> impl Iterator<Item = (u32, Cow<'_, [u8]>)> {
        let written = self.written.iter().flatten().filter(|range| !range.is_empty());
        written.map(|range| (range.start as u32, self.read(range.clone())))
    }

    /// Of a range that goes on where the last ended, only that one's end is noted.
    fn note(&mut self, range: Range<usize>) {
        let Some(written) = &mut self.written else { return };
        match written.last_mut() {
            Some(last) if last.end == range.start => last.end = range.end,
            _ => written.push(range),
        }
    }

    #[inline]
    fn read(&self, range: Range<usize>) -> Cow<'_, [u8]> {
        match &self.bytes {
            Bytes::Own(bytes) => Cow::Borrowed(&bytes[range]),
            Bytes::Shared(memory) => {
                let mut copy = vec![0; range.len()];
                memory.read(range.start, &mut copy).expect(CHECKED);
                Cow::Owned(copy)
            }
        }
    }

    fn store(&mut self, start: usize, new: &[u8]) {
        self.note(start..start + new.len());
        match &mut self.bytes {
            Bytes::Own(bytes) => bytes[start..][..new.len()].copy_from_slice(new),
            Bytes::Shared(memory) => memory.write(start, new).expect(CHECKED),
        }
    }

    fn range(&self, address: u32, len: u64) -> Outcome<Range<usize>> {
        let end = u64::from(address) + len;
        let size = match &self.bytes {
            Bytes::Own(bytes) => bytes.len(),
            Bytes::Shared(memory) => memory.data_size(),
        };
        if end > size as u64 {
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
        Ok(range.step_by(SIZE).map(|start| Structure::zeroed().with_bytes(0, &self.read(start..start + SIZE))))
    }

    /// A path is passed to the host byte for byte, so that every name in a listing can be opened.
    pub fn path(&self, address: u32, len: u32) -> Outcome<Cow<'_, Path>> {
        let range = self.range(address, len.into())?;
        match len {
            0 => Err(Errno::NOENT.into()),
            1..=MAX_PATH => Ok(match self.read(range) {
                Cow::Borrowed(bytes) => Cow::Borrowed(Path::new(OsStr::from_bytes(bytes))),
                Cow::Owned(bytes) => Cow::Owned(OsString::from_vec(bytes).into()),
            }),
            _ => Err(Errno::NAMETOOLONG.into()),
        }
    }

    pub fn write(&mut self, address: u32, bytes: &[u8]) -> Outcome {
        let range = self.range(address, bytes.len() as u64)?;
        self.store(range.start, bytes);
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

    /// Lets `produce` write all of a buffer, perhaps in several parts.
    pub fn fill(&mut self, address: u32, len: u32, mut produce: impl FnMut(&mut [u8]) -> Outcome) -> Outcome {
        let range = self.range(address, len.into())?;
        if let Bytes::Own(bytes) = &mut self.bytes {
            let outcome = produce(&mut bytes[range.clone()]);
            self.note(range);
            return outcome;
        }
        in_parts(vec![range]).flatten().try_for_each(|part| {
            let mut copy = vec![0; part.len()];
            produce(&mut copy).map(|()| self.store(part.start, &copy))
        })
    }

    /// The buffers that an array of `iovec`s names, less the empty ones.
    fn buffers(&self, address: u32, count: u32) -> Outcome<impl Iterator<Item = Outcome<Range<usize>>> + '_> {
        let iovecs = self.structures::<8>(address, count)?.filter(|iovec| iovec.u32_at(4) != 0).take(MAX_BUFFERS);
        Ok(iovecs.map(|iovec| self.range(iovec.u32_at(0), iovec.u32_at(4).into())))
    }

    /// Lets `write` send the buffers of a gathered write, perhaps in several parts. It is told how many bytes went before, and gives
    /// how many it took and what cut that short. This gives the same for all.
    pub fn gather(
        &self,
        address: u32,
        count: u32,
        mut write: impl FnMut(&mut [IoSlice<'_>], usize) -> (usize, Outcome),
    ) -> Outcome<(usize, Outcome)> {
        let ranges = self.buffers(address, count)?;
        if let Bytes::Own(bytes) = &self.bytes {
            let buffers = ranges.map(|range| Ok(IoSlice::new(&bytes[range?])));
            return Ok(write(&mut buffers.collect::<Outcome<Vec<_>>>()?, 0));
        }
        let mut total = 0;
        for part in in_parts(ranges.collect::<Outcome<_>>()?).take(MAX_PARTS) {
            let copies: Vec<_> = part.into_iter().map(|range| self.read(range)).collect();
            let (written, ending) = write(&mut copies.iter().map(|copy| IoSlice::new(copy)).collect::<Vec<_>>(), total);
            total += written;
            if ending.is_err() || written < MAX_COPIED {
                return Ok((total, ending));
            }
        }
        Ok((total, Ok(())))
    }

    /// Lets `read` fill the buffers of a scattered read in order. It is told how many bytes came before, and returns how many it
    /// stored. It is called again only if it has filled all that it was given, and `may_repeat` says that this cannot block.
    pub fn scatter(
        &mut self,
        address: u32,
        count: u32,
        may_repeat: impl Fn() -> bool,
        mut read: impl FnMut(&mut [IoSliceMut<'_>], usize) -> Outcome<usize>,
    ) -> Outcome<usize> {
        if let Bytes::Own(_) = self.bytes {
            return self.scatter_in_place(address, count, |buffers| read(buffers, 0));
        }
        let (ranges, mut total) = (self.buffers(address, count)?.collect::<Outcome<_>>()?, 0);
        for part in in_parts(ranges).take(MAX_PARTS) {
            let mut copy = vec![0; part.iter().map(Range::len).sum()];
            let stored = match read(&mut [IoSliceMut::new(&mut copy)][..usize::from(!part.is_empty())], total) {
                // The program must get what was read, and will meet the error again.
                Err(_) if total > 0 => break,
                stored => stored?,
            };
            let mut rest = &copy[..stored];
            for range in part {
                self.store(range.start, rest.split_off(..range.len().min(rest.len())).unwrap_or_default());
            }
            total += stored;
            if stored < MAX_COPIED || !may_repeat() {
                break;
            }
        }
        Ok(total)
    }

    /// The list ends before the first buffer that overlaps an earlier one, which makes the read a short one.
    fn scatter_in_place(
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
        let Bytes::Own(bytes) = &mut self.bytes else { unreachable!("a shared memory is read through copies") };
        let mut rest = &mut **bytes;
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

/// Cuts some ranges into lists of [`MAX_COPIED`] bytes, and a last one with fewer.
fn in_parts(ranges: Vec<Range<usize>>) -> impl Iterator<Item = Vec<Range<usize>>> {
    let (mut ranges, mut is_first) = (ranges.into_iter().peekable(), true);
    std::iter::from_fn(move || {
        let (mut part, mut room) = (Vec::new(), MAX_COPIED);
        while let Some(range) = ranges.peek_mut().filter(|_| room > 0) {
            let end = range.end.min(range.start + room);
            room -= end - range.start;
            part.push(std::mem::replace(&mut range.start, end)..end);
            ranges.next_if(Range::is_empty);
        }
        (std::mem::take(&mut is_first) || !part.is_empty()).then_some(part)
    })
}

/// One of WASI's structures, whose fields are little-endian numbers at fixed offsets.
#[derive(Clone, Copy)]
pub(super) struct Structure<const SIZE: usize>(pub [u8; SIZE]);

impl<const SIZE: usize> Structure<SIZE> {
    pub fn zeroed() -> Self {
        Self([0; SIZE])
    }

    pub fn with<const WIDTH: usize>(self, offset: usize, field: [u8; WIDTH]) -> Self {
        self.with_bytes(offset, &field)
    }

    #[inline]
    fn with_bytes(mut self, offset: usize, bytes: &[u8]) -> Self {
        self.0[offset..offset + bytes.len()].copy_from_slice(bytes);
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
