//! The type of a memory.

use std::fmt;

use super::Limits;
use crate::Result;
use crate::error::bail;

/// Pages have 64 KiB, unless a type asks for pages of one byte. No other size is valid.
const DEFAULT_PAGE_SIZE_LOG2: u8 = 16;

/// The type of a memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemoryType {
    pub(crate) limits: Limits,
    page_size_log2: u8,
    is_shared: bool,
}

impl MemoryType {
    /// The type of a memory of at least `minimum` and at most `maximum` pages of 64 KiB.
    pub fn new(minimum: u32, maximum: Option<u32>) -> Self {
        Self { limits: Limits::new(minimum, maximum), page_size_log2: DEFAULT_PAGE_SIZE_LOG2, is_shared: false }
    }

    /// The same with 64-bit addresses.
    pub fn new64(minimum: u64, maximum: Option<u64>) -> Self {
        Self {
            limits: Limits { minimum, maximum, is_64: true },
            page_size_log2: DEFAULT_PAGE_SIZE_LOG2,
            is_shared: false,
        }
    }

    /// The type of a [`SharedMemory`](crate::SharedMemory) with 32-bit addresses.
    pub fn shared(minimum: u32, maximum: u32) -> Self {
        Self { is_shared: true, ..Self::new(minimum, Some(maximum)) }
    }

    /// Starts from a memory of no pages of 64 KiB, with 32-bit addresses and no maximum.
    pub fn builder() -> MemoryTypeBuilder {
        MemoryTypeBuilder::new()
    }

    /// The type that a validated module declares.
    pub(crate) fn of(ty: &wasmparser::MemoryType) -> Self {
        Self {
            limits: Limits { minimum: ty.initial, maximum: ty.maximum, is_64: ty.memory64 },
            page_size_log2: ty.page_size_log2.map_or(DEFAULT_PAGE_SIZE_LOG2, |log2| log2 as u8),
            is_shared: ty.shared,
        }
    }

    /// Whether its addresses have 64 bits.
    pub fn is_64(&self) -> bool {
        self.limits.is_64
    }

    /// Whether threads share it.
    pub fn is_shared(&self) -> bool {
        self.is_shared
    }

    /// Its least size, in pages.
    pub fn minimum(&self) -> u64 {
        self.limits.minimum
    }

    /// Its greatest size, in pages.
    pub fn maximum(&self) -> Option<u64> {
        self.limits.maximum
    }

    /// The size of its pages in bytes: 65,536 or 1.
    pub fn page_size(&self) -> u64 {
        1 << self.page_size_log2
    }

    /// The base-2 logarithm of that: 16 or 0.
    pub fn page_size_log2(&self) -> u8 {
        self.page_size_log2
    }

    /// The most pages that its addresses reach and that `memory.size` can count.
    pub(crate) fn addressable_pages(&self) -> u64 {
        let last_address = if self.is_64() { u64::MAX } else { u32::MAX.into() };
        (last_address >> self.page_size_log2).saturating_add(1).min(last_address)
    }

    /// Refuses limits that no valid module could declare.
    pub(crate) fn check_limits(&self) -> Result<()> {
        let allowed = self.addressable_pages();
        if self.is_shared && self.maximum().is_none() {
            bail!("a shared memory must have a maximum");
        }
        if self.maximum().is_some_and(|maximum| maximum < self.minimum() || maximum > allowed) {
            bail!("a memory's maximum must lie between its minimum and {allowed} pages");
        }
        if self.minimum() > allowed {
            bail!("a memory of {} pages exceeds the limit of its addresses, {allowed} pages", self.minimum());
        }
        Ok(())
    }

    /// Whether a memory of this type may be imported as `wanted`.
    pub(super) fn matches(&self, wanted: &Self) -> bool {
        (self.page_size_log2, self.is_shared) == (wanted.page_size_log2, wanted.is_shared)
            && self.limits.matches(wanted.limits)
    }
}

impl fmt::Display for MemoryType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shared = if self.is_shared { " shared" } else { "" };
        match self.page_size_log2 {
            DEFAULT_PAGE_SIZE_LOG2 => write!(f, "(memory {}{shared})", self.limits),
            _ => write!(f, "(memory {}{shared} (pagesize {}))", self.limits, self.page_size()),
        }
    }
}

/// Makes a [`MemoryType`] from any of its properties.
///
/// ```
/// let ty = patchpoint::MemoryType::builder().min(100).page_size_log2(0).build()?;
/// assert_eq!(ty.minimum() * ty.page_size(), 100);
/// # Ok::<(), patchpoint::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct MemoryTypeBuilder {
    ty: MemoryType,
}

impl Default for MemoryTypeBuilder {
    fn default() -> Self {
        Self { ty: MemoryType::new(0, None) }
    }
}

impl MemoryTypeBuilder {
    /// As [`MemoryType::builder`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the least size, in pages.
    pub fn min(&mut self, minimum: u64) -> &mut Self {
        self.ty.limits.minimum = minimum;
        self
    }

    /// Sets the greatest size, in pages.
    pub fn max(&mut self, maximum: Option<u64>) -> &mut Self {
        self.ty.limits.maximum = maximum;
        self
    }

    /// Sets whether addresses have 64 bits.
    pub fn memory64(&mut self, is_64: bool) -> &mut Self {
        self.ty.limits.is_64 = is_64;
        self
    }

    /// Sets whether threads share the memory. It must then have a maximum.
    pub fn shared(&mut self, is_shared: bool) -> &mut Self {
        self.ty.is_shared = is_shared;
        self
    }

    /// Sets the base-2 logarithm of the page size: 16 or 0.
    pub fn page_size_log2(&mut self, page_size_log2: u8) -> &mut Self {
        self.ty.page_size_log2 = page_size_log2;
        self
    }

    /// The type, if it is a valid one.
    pub fn build(&self) -> Result<MemoryType> {
        if ![0, DEFAULT_PAGE_SIZE_LOG2].contains(&self.ty.page_size_log2) {
            bail!("a memory's page size must be 2^0 or 2^16 bytes, not 2^{}", self.ty.page_size_log2);
        }
        self.ty.check_limits().map(|()| self.ty.clone())
    }
}
