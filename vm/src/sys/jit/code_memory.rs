//! Memory for machine code.
//!
//! It is seen through two mappings, so that none is both writable and executable. Two views of one page must be *shared*
//! mappings, which a fork does not separate. So after a fork neither process writes to the old pages again: before its
//! next write, each copies the code to new ones and moves those under its executable view. A fork costs nothing that
//! way, and a child that only runs code, or calls `exec`, never copies.
//!
//! A program with megabytes of code jumps among more small pages than the processor's TLB holds. Most systems give a shared
//! mapping no huge pages, even when advised to. But `MADV_COLLAPSE`, since Linux 6.1, moves what a range holds to huge pages
//! whatever the settings are, short of `deny`, and threads may run the code meanwhile.

use std::io;
use std::ops::Range;

use rustix::mm::{MapFlags, MprotectFlags, ProtFlags};

use super::processor;
use super::signals::Registration;
use crate::sys::TrapRoute;
use crate::sys::fork::{self, Delay};
use crate::sys::linux::{HUGE_PAGE, Mapping};

/// With less code than this, a huge page would be mostly waste, and the TLB does without.
const SMALL_PAGES_UNTIL: usize = 1 << 20;

/// Huge pages are asked for each time that this much code has been added, since the system may have none at first.
const HUGE_PAGE_STEP: usize = 512 << 10;

pub(crate) struct CodeMemory {
    // Fields are dropped in order: the range stops being ours to the signal handler before it is unmapped.
    _registration: Registration,
    writable: Mapping,
    executable: Mapping,
    /// The bytes that are not handed out yet.
    free: Range<usize>,
    /// The count of forks when its pages were made.
    forks: u32,
}

/// The memory while it is this process's alone. What it writes may run once it is dropped, or has patched a jump.
pub(crate) struct CodeWriter<'m> {
    memory: &'m mut CodeMemory,
    /// Whether it has written code that other threads may not be ready to run.
    has_written: bool,
    _delay: Delay,
}

impl CodeMemory {
    /// `size` is a power of two. Pages cost nothing until they are written.
    pub fn new(size: usize, route: TrapRoute) -> io::Result<Self> {
        let _delay = fork::delay();
        let (writable, executable) = two_views(size)?;
        let _registration = Registration::new(executable.start().addr(), size, route);
        Ok(Self { _registration, writable, executable, free: 0..size, forks: fork::count() })
    }

    /// Where its code runs.
    pub fn addresses(&self) -> Range<usize> {
        let start = self.executable.start().expose_provenance();
        start..start + self.executable.len()
    }

    pub fn writer(&mut self) -> io::Result<CodeWriter<'_>> {
        let delay = fork::delay();
        if self.forks != fork::count() {
            let (writable, executable) = two_views(self.writable.len())?;
            let copy = executable.start().addr();
            // SAFETY: both ranges are in both mappings, and no process writes to the old one. So the new view has all the code.
            unsafe {
                for Range { start, end } in [0..self.free.start, self.free.end..writable.len()] {
                    writable.start().add(start).copy_from_nonoverlapping(self.writable.start().add(start), end - start);
                    processor::flush(copy + start..copy + end);
                }
                // The instructions are the same at each address, so a thread may fetch from either page.
                self.executable.replace(executable)?;
            }
            (self.writable, self.forks) = (writable, fork::count());
            self.move_to_huge_pages();
        }
        Ok(CodeWriter { memory: self, has_written: false, _delay: delay })
    }

    /// Moves the code at its start to huge pages, if there is enough of it. The code that follows lands in the last of them.
    fn move_to_huge_pages(&self) {
        /// From `asm-generic/mman-common.h`.
        const MADV_COLLAPSE: i32 = 25;
        if self.free.start >= SMALL_PAGES_UNTIL {
            let length = self.free.start.next_multiple_of(HUGE_PAGE).min(self.executable.len());
            // SAFETY: the range is this mapping's, and keeps its contents. After a refusal it stays on small pages.
            unsafe { libc::madvise(self.executable.start().cast(), length, MADV_COLLAPSE) };
        }
    }
}

/// Places are offsets from the start of the memory.
impl CodeWriter<'_> {
    /// The bytes that are not handed out yet.
    pub fn free(&self) -> Range<usize> {
        self.memory.free.clone()
    }

    /// Writes code among the free bytes, of which those before it are given up.
    pub fn add_first(&mut self, at: usize, code: &[u8]) {
        self.write(at, code);
        let before = std::mem::replace(&mut self.memory.free.start, at + code.len());
        if before.div_ceil(HUGE_PAGE_STEP) != self.memory.free.start.div_ceil(HUGE_PAGE_STEP) {
            self.memory.move_to_huge_pages();
        }
    }

    /// Writes code to the last of the free bytes, and gives its place.
    pub fn add_last(&mut self, code: &[u8]) -> usize {
        let at = self.memory.free.end - code.len();
        self.write(at, code);
        self.memory.free.end = at;
        at
    }

    fn write(&mut self, at: usize, code: &[u8]) {
        assert!(self.memory.free.start <= at && at + code.len() <= self.memory.free.end);
        // SAFETY: the range is inside the mapping and free, so nothing else reads or writes it.
        unsafe { self.memory.writable.start().add(at).copy_from_nonoverlapping(code.as_ptr(), code.len()) };
        self.flush(at..at + code.len());
        self.has_written = true;
    }

    fn flush(&self, range: Range<usize>) {
        let start = self.memory.addresses().start;
        // SAFETY: it was just written, so it is inside the mapping.
        unsafe { processor::flush(start + range.start..start + range.end) };
    }

    fn publish(&mut self) {
        if std::mem::take(&mut self.has_written) {
            processor::synchronize_threads();
        }
    }

    /// Changes the four bytes that give a jump or a call its target, while another thread may be running it. A processor may be unable to.
    ///
    /// # Safety
    /// The code must be right with either value.
    pub unsafe fn patch(&mut self, at: usize, change: impl FnOnce(u32) -> u32) {
        assert!(at + 4 <= self.memory.writable.len());
        self.publish();
        // SAFETY: the bytes are in the mapping, which only this writer changes.
        unsafe { processor::patch(self.memory.writable.start().add(at), change) };
        self.flush(at..at + 4);
    }
}

impl Drop for CodeWriter<'_> {
    fn drop(&mut self) {
        self.publish();
    }
}

/// Two views of the same zeroed pages: one to write, and one to execute, which is placed so that it can have huge pages.
fn two_views(length: usize) -> io::Result<(Mapping, Mapping)> {
    let (writable, second) = two_writable_views(length)?;
    // SAFETY: nothing knows the second view yet. It becomes executable last, since `perf` is told of that and not of a move.
    unsafe {
        let executable = second.aligned(HUGE_PAGE)?;
        executable.protect(0..length, MprotectFlags::READ | MprotectFlags::EXEC)?;
        Ok((writable, executable))
    }
}

fn two_writable_views(length: usize) -> io::Result<(Mapping, Mapping)> {
    let view = |file| Mapping::new(length, ProtFlags::READ | ProtFlags::WRITE, MapFlags::SHARED, file);
    // `perf` looks names up in a perf map only for anonymous memory, so that is tried first.
    let first = view(None)?;
    if let Ok(second) = first.second_view() {
        return Ok((first, second));
    }
    let file = super::memory_file("patchpoint-code", length)?;
    Ok((view(Some(&file))?, view(Some(&file))?))
}
