//! Memories that threads share.

use std::cell::UnsafeCell;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use crate::error::{bail, format_err};
use crate::runtime::{LinearMemory, Runtime, SharedBytes, Wait};
use crate::{Engine, MemoryType, Result, Trap, WaitResult};

/// A memory that any number of stores may import, on any threads. It never moves. Clones are cheap, and are the same memory.
///
/// ```
/// use patchpoint::{Config, Engine, Instance, MemoryType, Module, SharedMemory, Store};
///
/// # #[cfg(feature = "wat")] {
/// let engine = Engine::new(Config::new().shared_memory(true))?;
/// let memory = SharedMemory::new(&engine, MemoryType::shared(1, 16))?;
/// let module = Module::new(&engine, r#"(module (import "" "" (memory 1 16 shared))
///     (func $count (drop (i32.atomic.rmw.add (i32.const 0) (i32.const 1)))) (start $count))"#)?;
/// std::thread::scope(|scope| {
///     for _ in 0..4 {
///         scope.spawn(|| Instance::new(Store::new(&engine, ()), &module, &[memory.clone().into()]).unwrap());
///     }
/// });
/// let mut count = [0; 4];
/// memory.read(0, &mut count)?;
/// assert_eq!(u32::from_le_bytes(count), 4);
/// # }
/// # Ok::<(), patchpoint::Error>(())
/// ```
#[derive(Clone)]
pub struct SharedMemory(pub(super) Arc<SharedBytes>);

impl SharedMemory {
    /// A new one, full of zeros. The engine must [allow that](crate::Config::shared_memory).
    pub fn new(engine: &Engine, ty: MemoryType) -> Result<Self> {
        if !ty.is_shared() {
            bail!("the type of a `SharedMemory` must be shared: see `MemoryType::shared`");
        }
        Ok(Self(Arc::new(SharedBytes::new(engine, &ty)?)))
    }

    /// Its type, with its present size as the minimum.
    pub fn ty(&self) -> MemoryType {
        self.0.ty()
    }

    /// Its size, in pages.
    pub fn size(&self) -> u64 {
        self.0.pages()
    }

    /// The size of its pages in bytes: 65,536 or 1.
    pub fn page_size(&self) -> u64 {
        self.ty().page_size()
    }

    /// Its size, in bytes.
    pub fn data_size(&self) -> usize {
        self.0.len() as usize
    }

    /// The bytes that it has now. Other threads may change them at any time, so to use them takes atomics.
    /// [`SharedMemory::read`] and [`SharedMemory::write`] need no `unsafe`.
    pub fn data(&self) -> &[UnsafeCell<u8>] {
        // SAFETY: it keeps these bytes in place, and the type allows them to change.
        unsafe { std::slice::from_raw_parts(self.0.base().cast(), self.data_size()) }
    }

    /// Fills `buffer` with the bytes at `offset`. It is no atomic access: of another thread's write it may see any part.
    pub fn read(&self, offset: usize, buffer: &mut [u8]) -> Result<()> {
        Ok(self.0.read(offset as u64, buffer)?)
    }

    /// Writes `bytes` at `offset`, in the same way.
    pub fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        Ok(self.0.write(offset as u64, bytes)?)
    }

    /// Adds pages, and gives the old size. No store's limits are asked.
    pub fn grow(&self, pages: u64) -> Result<u64> {
        self.0.grow(pages).ok_or_else(|| format_err!("cannot grow the memory by {pages} pages"))
    }

    /// `memory.atomic.notify`: wakes the first `count` that wait at `address`, and gives how many it woke.
    pub fn atomic_notify(&self, address: u64, count: u32) -> Result<u32, Trap> {
        self.0.notify(address, count)
    }

    /// `memory.atomic.wait32`: if `address` holds `expected`, blocks until a notify or the timeout.
    pub fn atomic_wait32(&self, address: u64, expected: u32, timeout: Option<Duration>) -> Result<WaitResult, Trap> {
        self.0.wait(Wait { address, width: 4, expected: expected.into(), timeout }, &Arc::default(), || Ok(None))
    }

    /// `memory.atomic.wait64`.
    pub fn atomic_wait64(&self, address: u64, expected: u64, timeout: Option<Duration>) -> Result<WaitResult, Trap> {
        self.0.wait(Wait { address, width: 8, expected, timeout }, &Arc::default(), || Ok(None))
    }

    pub(super) fn check_engine(&self, runtime: &Runtime) -> Result<()> {
        if !Engine::same(&self.0.engine, &runtime.engine) {
            bail!("the shared memory and the store have different engines");
        }
        Ok(())
    }

    pub(super) fn import<'s>(&self, runtime: &'s Runtime) -> Result<&'s LinearMemory> {
        self.check_engine(runtime).and_then(|()| runtime.import_memory(&self.0))
    }
}

impl PartialEq for SharedMemory {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for SharedMemory {}

impl Hash for SharedMemory {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl fmt::Debug for SharedMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SharedMemory").field(&self.ty()).finish()
    }
}
