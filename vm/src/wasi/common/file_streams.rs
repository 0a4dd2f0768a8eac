//! Files and the standard streams, as streams. No byte is read before it is asked for, or kept after it was written.

use std::io::{IoSlice, IoSliceMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::Waker;

use super::poll::{Condition, Pollable, Waiting};
use super::streams::{Input, Outcome, Output, Stop};
use crate::Error;
use crate::wasi::I32Exit;
use crate::wasi::host::{self, Descriptor, Direction, FileType, Kind, SystemError};

/// The most that one read takes of a pipe, and one read or write of a file.
const PIPE_SIZE: usize = 64 << 10;
const LARGEST_TRANSFER: usize = 16 << 20;

pub struct FileStream {
    descriptor: Arc<Descriptor>,
    direction: Direction,
    position: Position,
}

pub enum Position {
    /// The descriptor's own.
    Shared,
    Own(AtomicU64),
    End,
}

impl FileStream {
    /// What cannot seek is used where it is.
    pub fn new(descriptor: &Arc<Descriptor>, direction: Direction, position: Position) -> Arc<Self> {
        let has_positions = descriptor.kind() == Kind::File
            && matches!(descriptor.file_type(), FileType::RegularFile | FileType::BlockDevice);
        Arc::new(Self {
            descriptor: descriptor.clone(),
            direction,
            position: if has_positions { position } else { Position::Shared },
        })
    }
}

/// Room for one read of at most so many bytes. A program may ask for far more than there is.
pub fn buffer_for(descriptor: &Descriptor, most: usize) -> Vec<u8> {
    let size = || descriptor.metadata().map_or(0, |metadata| metadata.size.min(LARGEST_TRANSFER as u64) as usize);
    vec![0; if most <= PIPE_SIZE { most } else { most.min(size().max(PIPE_SIZE)) }]
}

impl Pollable for FileStream {
    /// A write blocks until it is done, so there is always room.
    fn condition(&self, _: &Waker) -> Condition<'_> {
        let may_wait = self.direction == Direction::Read && self.descriptor.file_type() != FileType::RegularFile;
        self.descriptor
            .fd()
            .filter(|_| may_wait)
            .map_or(Condition::Ready, |fd| Condition::Descriptor(fd, Direction::Read))
    }
}

impl Input for FileStream {
    fn read(&self, most: usize, waiting: &Waiting) -> Outcome<Vec<u8>> {
        if most == 0 || !waiting.is_ready(self)? {
            return Ok(Vec::new());
        }
        let mut bytes = buffer_for(&self.descriptor, most);
        let buffers = &mut [IoSliceMut::new(&mut bytes)];
        let count = match &self.position {
            Position::Own(offset) => self
                .descriptor
                .read_at(buffers, offset.load(Relaxed))
                .inspect(|&count| _ = offset.fetch_add(count as u64, Relaxed)),
            _ => self.descriptor.read(buffers, &waiting.deadline),
        };
        match count {
            Ok(0) => return Err(Stop::Closed),
            Err(host::Error::System(SystemError::AGAIN)) => bytes.clear(),
            count => bytes.truncate(count?),
        }
        Ok(bytes)
    }
}

impl Output for FileStream {
    fn room(&self) -> Outcome<usize> {
        Ok(LARGEST_TRANSFER)
    }

    fn write(&self, bytes: Vec<u8>, waiting: &Waiting) -> Outcome<()> {
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            let buffers = &mut [IoSlice::new(rest)];
            let written = match &self.position {
                Position::Own(offset) => self
                    .descriptor
                    .write_at(buffers, offset.load(Relaxed))
                    .inspect(|&count| _ = offset.fetch_add(count as u64, Relaxed)),
                Position::End => self.descriptor.append(buffers),
                Position::Shared => match self.descriptor.write(buffers, &waiting.deadline) {
                    (_, Err(host::Error::System(SystemError::PIPE))) => {
                        return Err(Error::new(I32Exit::BROKEN_PIPE).into());
                    }
                    (count, ending) => ending.map(|()| count),
                },
            };
            rest = &rest[Some(written?).filter(|&count| count > 0).ok_or(Stop::Closed)?..];
        }
        Ok(())
    }
}
