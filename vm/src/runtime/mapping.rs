//! A range of address space that is unmapped when dropped.

use std::fs::File;
use std::io;
use std::ptr;

use rustix::mm::{self, MapFlags, ProtFlags};

pub(crate) struct Mapping {
    start: *mut u8,
    length: usize,
}

// SAFETY: a mapping belongs to no thread, and gives out only its address.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// A file's first `length` bytes, to read.
    pub fn of_file(file: &File, length: usize) -> io::Result<Self> {
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let start = unsafe { mm::mmap(ptr::null_mut(), length, ProtFlags::READ, MapFlags::PRIVATE, file, 0)? };
        Ok(Self { start: start.cast(), length })
    }

    /// Gives back the pages of a [file's mapping](Mapping::of_file), which are found again when they are read.
    pub fn forget_pages(&self) {
        // SAFETY: nothing was written to the mapping, so nothing is lost.
        #[cfg(target_os = "linux")]
        let _ = unsafe { mm::madvise(self.start.cast(), self.length, mm::Advice::LinuxDontNeed) };
    }

    pub fn start(&self) -> *mut u8 {
        self.start
    }

    pub fn len(&self) -> usize {
        self.length
    }
}

#[cfg(target_os = "linux")]
impl Mapping {
    /// Zeros to read and write, which the system is told not to give huge pages.
    pub fn for_stack(length: usize) -> io::Result<Self> {
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE | MapFlags::STACK;
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let start = unsafe { mm::mmap_anonymous(ptr::null_mut(), length, ProtFlags::READ | ProtFlags::WRITE, flags)? };
        Ok(Self { start: start.cast(), length })
    }

    /// Gives back the pages of a [stack](Mapping::for_stack) from `offset` on, which then read as zeros. It fails
    /// unless a page starts there.
    ///
    /// # Safety
    /// Nothing may need what they held.
    pub unsafe fn clear_from(&self, offset: usize) -> io::Result<()> {
        assert!(offset <= self.length);
        // SAFETY: the range is inside this mapping.
        unsafe { Ok(mm::madvise(self.start.add(offset).cast(), self.length - offset, mm::Advice::LinuxDontNeed)?) }
    }
}

#[cfg(native)]
impl Mapping {
    /// Address space that cannot be touched until it is [opened](Mapping::open).
    pub fn reserve(length: usize) -> io::Result<Self> {
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
        // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
        let start = unsafe { mm::mmap_anonymous(ptr::null_mut(), length, ProtFlags::empty(), flags)? };
        Ok(Self { start: start.cast(), length })
    }

    /// Lets a range of whole pages that were closed be read and written: all of them, or none.
    pub fn open(&self, range: std::ops::Range<usize>) -> io::Result<()> {
        assert!(range.start <= range.end && range.end <= self.length);
        // SAFETY: the range is inside this mapping, and nothing uses it yet.
        let protect = |access| unsafe { mm::mprotect(self.start.add(range.start).cast(), range.len(), access) };
        // The system may run into a limit when it has opened a part.
        let opened = protect(mm::MprotectFlags::READ | mm::MprotectFlags::WRITE);
        Ok(opened.inspect_err(|_| _ = protect(mm::MprotectFlags::empty()))?)
    }

    /// Replaces a range of whole pages by a private view of a file of that size.
    pub fn overlay(&self, range: std::ops::Range<usize>, file: &File) -> io::Result<()> {
        assert!(range.start <= range.end && range.end <= self.length);
        let (access, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::FIXED);
        // SAFETY: the range is inside this mapping, whose owner wants these contents there.
        unsafe { Ok(mm::mmap(self.start.add(range.start).cast(), range.len(), access, flags, file, 0).map(drop)?) }
    }

    /// Asks for huge pages in a range, which the system may or may not give.
    pub fn prefer_huge_pages(&self, range: std::ops::Range<usize>) {
        assert!(range.start <= range.end && range.end <= self.length);
        // SAFETY: the range is inside this mapping, and this advice changes none of its contents.
        let _ = unsafe { mm::madvise(self.start.add(range.start).cast(), range.len(), mm::Advice::LinuxHugepage) };
    }

    /// Two views of the same zeroed pages: one to write, and one to execute.
    pub fn for_code(length: usize) -> io::Result<(Self, Self)> {
        let (writing, executing) = (ProtFlags::READ | ProtFlags::WRITE, ProtFlags::READ | ProtFlags::EXEC);
        let own = |start: *mut std::ffi::c_void| Self { start: start.cast(), length };
        // SAFETY: these calls make new mappings at addresses of the kernel's choice, and protect only those.
        unsafe {
            // `perf` looks names up in a perf map only for anonymous memory, so that is tried first. Remapping none of
            // a shared mapping makes a second view of it.
            let writable =
                own(mm::mmap_anonymous(ptr::null_mut(), length, writing, MapFlags::SHARED | MapFlags::NORESERVE)?);
            if let Ok(second) = mm::mremap(writable.start.cast(), 0, length, mm::MremapFlags::MAYMOVE).map(own) {
                mm::mprotect(second.start.cast(), length, mm::MprotectFlags::READ | mm::MprotectFlags::EXEC)?;
                return Ok((writable, second));
            }
            let file = rustix::fs::memfd_create("patchpoint-code", rustix::fs::MemfdFlags::CLOEXEC)?;
            rustix::fs::ftruncate(&file, length as u64)?;
            let view = |access| mm::mmap(ptr::null_mut(), length, access, MapFlags::SHARED, &file, 0).map(own);
            Ok((view(writing)?, view(executing)?))
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the range was mapped for this value alone, and whatever points into it is borrowed from its owner.
        let _ = unsafe { mm::munmap(self.start.cast(), self.length) };
    }
}
