//! A store's two stacks: the interpreters' own, of cells, and the part of the thread's that Wasm may use.

use std::cell::{Cell, OnceCell};
use std::ptr;

use super::stack_space::StackSpace;
use crate::Trap;

/// The most parameters or results that a function may have.
pub(crate) const MOST_VALUES: usize = 1000;

/// The most cells that those take.
const MOST_CELLS: usize = 2 * MOST_VALUES;

/// Cells beyond the limit, so that any frame that starts below it has room for a header and its arguments or results.
const SLACK: usize = 2 * MOST_CELLS + 16;

#[repr(C)]
pub(crate) struct Stack {
    /// No interpreted frame reaches past this.
    pub limit: Cell<*mut u64>,
    /// The first free cell, while the host or native code runs.
    top: Cell<*mut u64>,
    /// The start of `space`: native code's buffer, then the frames.
    start: Cell<*mut u64>,
    /// Made at the first call.
    space: OnceCell<StackSpace>,
    bytes: usize,
    /// The lowest address of the thread's stack that Wasm may use; 0 until it is needed in a call from the host.
    floor: Cell<usize>,
    /// How many calls from the host are running.
    depth: Cell<usize>,
    /// The innermost frames of native code, if any is running.
    #[cfg(native)]
    native: Cell<*const NativeFrames>,
}

/// The part of a thread's stack from where native code was entered, which is where this lies, to where it last called
/// out. The host may run its own frames between two of these on any stack.
#[cfg(native)]
struct NativeFrames {
    lowest: Cell<*const u64>,
    outer: *const NativeFrames,
}

/// The arguments of a call, which its results replace. There is room for [`MOST_CELLS`] of either.
#[derive(Clone, Copy)]
pub struct Cells(*mut u64);

impl Stack {
    pub fn new(bytes: usize) -> Self {
        let null = || Cell::new(ptr::null_mut());
        Self {
            limit: null(),
            top: null(),
            start: null(),
            space: OnceCell::new(),
            bytes,
            floor: Cell::new(0),
            depth: Cell::new(0),
            #[cfg(native)]
            native: Cell::new(ptr::null()),
        }
    }

    /// Prepares for a call from the host, which lasts until the result is dropped.
    #[inline]
    pub fn enter(&self) -> Result<Running<'_>, Trap> {
        if self.start.get().is_null() {
            self.allocate()?;
        }
        if self.depth.get() > 0 {
            self.native_floor()?;
        }
        self.depth.set(self.depth.get() + 1);
        Ok(Running(self))
    }

    #[cold]
    fn allocate(&self) -> Result<(), Trap> {
        let space = StackSpace::new(MOST_CELLS + self.bytes / size_of::<u64>() + SLACK).ok_or(Trap::StackOverflow)?;
        let start = self.space.get_or_init(|| space).start();
        self.start.set(start);
        self.top.set(start.wrapping_add(MOST_CELLS));
        self.limit.set(self.top.get().wrapping_add(self.bytes / size_of::<u64>()));
        Ok(())
    }

    /// The free cells, if the stack is not full.
    #[inline]
    pub fn free_cells(&self) -> Result<Cells, Trap> {
        if self.top.get() < self.limit.get() { Ok(Cells(self.top.get())) } else { Err(Trap::StackOverflow) }
    }

    /// Runs `action` with the cells below `top` out of reach of the calls that it makes. It must not panic.
    #[inline]
    pub fn with_top<R>(&self, top: Cells, action: impl FnOnce() -> R) -> R {
        let old = self.top.replace(top.0);
        let result = action();
        self.top.set(old);
        result
    }

    /// Runs `action`, which enters native code. It must not panic.
    #[cfg(native)]
    #[inline]
    pub fn with_native_frames<R>(&self, action: impl FnOnce() -> R) -> R {
        let frames = NativeFrames { lowest: Cell::new(ptr::null()), outer: self.native.get() };
        self.native.set(&frames);
        let result = action();
        self.native.set(frames.outer);
        result
    }

    /// Notes that native code has called out, and has saved its registers from `lowest` on.
    #[cfg(native)]
    #[inline]
    pub fn leave_native(&self, lowest: *const u64) {
        // SAFETY: native code runs only within `with_native_frames`.
        unsafe { (*self.native.get()).lowest.set(lowest) };
    }

    /// Shows `visit` every word in which running code may hold a reference.
    pub fn scan(&self, mut visit: impl FnMut(u64)) {
        let mut scan = |mut word: *const u64, end: *const u64| {
            while word < end {
                // SAFETY: the range is part of a stack that is in use. Native code may have left a word unwritten, so the
                // read is one that the compiler cannot reason about.
                visit(unsafe { word.read_volatile() });
                word = word.wrapping_add(1);
            }
        };
        scan(self.start.get().wrapping_add(MOST_CELLS), self.top.get());
        #[cfg(native)]
        {
            let mut next = self.native.get();
            // SAFETY: each is listed only as long as it lives.
            while let Some(frames) = unsafe { next.as_ref() } {
                scan(frames.lowest.get(), next.cast());
                next = frames.outer;
            }
        }
    }

    /// The cells through which native code passes what finds no register.
    #[cfg(native)]
    pub fn buffer(&self) -> Cells {
        Cells(self.start.get())
    }

    /// The lowest address of the thread's stack that Wasm may use, unless the caller is already below it.
    #[inline]
    pub fn native_floor(&self) -> Result<usize, Trap> {
        let marker = 0u8;
        let here = ptr::from_ref(&marker).addr();
        if self.floor.get() == 0 {
            self.floor.set(thread_floor(here).max(here.saturating_sub(self.bytes)).max(1));
        }
        if here > self.floor.get() { Ok(self.floor.get()) } else { Err(Trap::StackOverflow) }
    }
}

/// A call from the host.
pub(crate) struct Running<'a>(&'a Stack);

impl Drop for Running<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.depth.set(self.0.depth.get() - 1);
        if self.0.depth.get() == 0 {
            // The next call may come from another thread.
            self.0.floor.set(0);
        }
    }
}

impl Cells {
    /// # Safety
    /// `first` must be a cell of a [`Stack`] that is no further than a frame's header past its limit, or else be
    /// followed by all the cells that will be touched.
    #[inline(always)]
    pub(crate) unsafe fn new(first: *mut u64) -> Self {
        Self(first)
    }

    #[inline(always)]
    pub(crate) fn pointer(self) -> *mut u64 {
        self.0
    }

    #[inline(always)]
    pub(crate) fn get(self, index: usize) -> u64 {
        assert!(index < MOST_CELLS);
        // SAFETY: the stack's slack covers this many cells, and all were zeroed at first.
        unsafe { self.0.add(index).read() }
    }

    #[inline(always)]
    pub(crate) fn set(self, index: usize, bits: u64) {
        assert!(index < MOST_CELLS);
        // SAFETY: the stack's slack covers this many cells.
        unsafe { self.0.add(index).write(bits) }
    }

    /// The cells after the first `count`.
    #[inline(always)]
    pub(crate) fn skip(self, count: usize) -> Self {
        assert!(count <= MOST_CELLS);
        Self(self.0.wrapping_add(count))
    }
}

/// The lowest address of this thread's stack that leaves room for the runtime and the host's functions.
fn thread_floor(here: usize) -> usize {
    /// What is assumed to be free on a stack of unknown size, such as a coroutine's.
    const UNKNOWN: usize = 256 << 10;
    thread_local! {
        static BOUNDS: std::ops::Range<usize> = thread_bounds().unwrap_or(0..0);
    }
    BOUNDS.with(|bounds| match bounds.contains(&here) {
        true => bounds.start + (bounds.len() / 4).clamp(32 << 10, 256 << 10),
        false => here.saturating_sub(UNKNOWN),
    })
}

#[cfg(target_os = "linux")]
fn thread_bounds() -> Option<std::ops::Range<usize>> {
    let mut attributes = std::mem::MaybeUninit::uninit();
    let (mut start, mut size) = (ptr::null_mut(), 0);
    // SAFETY: the attributes are read and destroyed only after they were filled in.
    let failed = unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return None;
        }
        let failed = libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
        failed
    };
    (failed == 0).then(|| start.addr()..start.addr() + size)
}

#[cfg(not(target_os = "linux"))]
fn thread_bounds() -> Option<std::ops::Range<usize>> {
    None
}
