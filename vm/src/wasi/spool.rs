//! Bytes that are appended to and then read any number of times, of which only the last few are in memory.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use rustix::process::{Resource, getrlimit};

const MOST_IN_MEMORY: usize = 4 << 20;
const MOST_IN_FILE: u64 = 4 << 30;

/// A clone shares the file, and keeps the length that it had. So only one of them may be appended to.
#[derive(Clone, Default)]
pub(super) struct Spool {
    /// A temporary file that has no name.
    file: Option<Arc<File>>,
    file_len: u64,
    /// What comes after the file's bytes.
    tail: Vec<u8>,
}

impl Spool {
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.tail.len() + bytes.len() <= MOST_IN_MEMORY {
            self.tail.extend_from_slice(bytes);
            return Ok(());
        }
        // Writing past `ulimit -f` would end the process.
        let limit = getrlimit(Resource::Fsize).current.map_or(MOST_IN_FILE, |limit| limit.min(MOST_IN_FILE));
        if self.file_len + self.tail.len() as u64 + bytes.len() as u64 > limit {
            return Err(io::Error::other(format!("they take more than the limit of {} MiB", limit >> 20)));
        }
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(Arc::new(tempfile::tempfile()?)),
        };
        for part in [&self.tail, bytes] {
            file.write_all_at(part, self.file_len)?;
            self.file_len += part.len() as u64;
        }
        self.tail.clear();
        Ok(())
    }
}

pub(super) struct SpoolReader {
    pub spool: Spool,
    position: u64,
}

impl SpoolReader {
    pub fn new(spool: Spool) -> Self {
        Self { spool, position: 0 }
    }
}

impl Read for SpoolReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Spool { file, file_len, tail } = &self.spool;
        let count = match file {
            Some(file) if self.position < *file_len => {
                let len = (file_len - self.position).min(buffer.len() as u64) as usize;
                file.read_at(&mut buffer[..len], self.position)?
            }
            _ => (&tail[(self.position - file_len) as usize..]).read(buffer)?,
        };
        self.position += count as u64;
        Ok(count)
    }
}
