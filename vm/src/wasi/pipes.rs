//! Standard streams that the host supplies or captures.

use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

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
        self.lock().clone()
    }

    fn lock(&self) -> MutexGuard<'_, Vec<u8>> {
        self.bytes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Write for MemoryOutputPipe {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        let mut bytes = self.lock();
        match buffer.len().min(self.capacity - bytes.len()) {
            0 if !buffer.is_empty() => Err(rustix::io::Errno::NOSPC.into()),
            count => bytes.write(&buffer[..count]),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
