//! Standard streams that the host supplies or captures.

use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex};

use crate::engine::lock;

/// Input from bytes in memory, for [`WasiCtxBuilder::stdin`](super::WasiCtxBuilder::stdin).
#[derive(Clone, Debug)]
pub struct MemoryInputPipe(io::Cursor<Vec<u8>>);

impl MemoryInputPipe {
    /// A stream that gives these bytes, and then ends.
    pub fn new(bytes: impl Into<Vec<u8>>) -> Self {
        Self(io::Cursor::new(bytes.into()))
    }
}

impl Read for MemoryInputPipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

/// Captures output, for [`WasiCtxBuilder::stdout`](super::WasiCtxBuilder::stdout). Its clones share what was written.
#[derive(Clone, Debug)]
pub struct MemoryOutputPipe {
    bytes: Arc<Mutex<Vec<u8>>>,
    capacity: usize,
}

impl MemoryOutputPipe {
    /// A stream that takes at most `capacity` bytes. After those, the program's writes fail as on a full disk.
    pub fn new(capacity: usize) -> Self {
        Self { bytes: Arc::default(), capacity }
    }

    /// What was written so far.
    pub fn contents(&self) -> Vec<u8> {
        lock(&self.bytes).clone()
    }
}

impl Write for MemoryOutputPipe {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        let mut bytes = lock(&self.bytes);
        match buffer.len().min(self.capacity - bytes.len()) {
            0 if !buffer.is_empty() => Err(rustix::io::Errno::NOSPC.into()),
            count => bytes.write(&buffer[..count]),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Where a standard stream leads.
#[derive(Default)]
pub(super) enum Stream {
    #[default]
    Nowhere,
    Inherited,
    Reader(Mutex<Box<dyn Read + Send>>),
    Writer(Mutex<Box<dyn Write + Send>>),
}

impl std::fmt::Debug for Stream {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Nowhere => "Nowhere",
            Self::Inherited => "Inherited",
            Self::Reader(_) | Self::Writer(_) => "Supplied",
        })
    }
}
