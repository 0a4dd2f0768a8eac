//! Reading and writing. Bytes move between the caller's buffers and the host's descriptor with no buffer between, so a
//! stream is never read further than the program asked, and nothing is left to flush.

use std::io::{self, ErrorKind, IoSlice, IoSliceMut, Write};
use std::os::fd::BorrowedFd;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

use rustix::event::{PollFd, PollFlags};
use rustix::io::retry_on_intr;

use super::descriptor::Resource;
use super::{Deadline, Descriptor, Error, FileType, Kind, Result, Stream, SystemError, lock};

impl Descriptor {
    pub fn read(&self, buffers: &mut [IoSliceMut<'_>], deadline: &Deadline) -> Result<usize> {
        if let Resource::Supplied(Stream::Reader(reader)) = &self.resource {
            let mut reader = lock(reader);
            return retry_supplied(deadline, || reader.read_vectored(buffers));
        }
        let Some(fd) = self.fd().filter(|_| !buffers.is_empty()) else { return Ok(0) };
        let mut channel = Channel::new(self, fd, PollFlags::IN, deadline);
        if self.kind() == Kind::Stream && !channel.waits && !channel.is_ready()? {
            return Err(SystemError::AGAIN.into());
        }
        channel.transfer(|| rustix::io::readv(fd, buffers))
    }

    pub fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> Result<usize> {
        let fd = self.seekable_fd()?;
        Ok(retry_on_intr(|| rustix::io::preadv(fd, buffers, offset))?)
    }

    /// Goes on after a short write, since many small programs take it for granted that all was written. It gives the
    /// count, and what cut it short.
    pub fn write(&self, buffers: &mut [IoSlice<'_>], deadline: &Deadline) -> (usize, Result) {
        match (self.fd(), &self.resource) {
            (Some(fd), _) => {
                let mut channel = Channel::new(self, fd, PollFlags::OUT, deadline);
                write_all(buffers, |buffers| {
                    if channel.polls_first
                        && let Some(written) = channel.write_what_fits(fd, buffers)?
                    {
                        return Ok(written);
                    }
                    let part = channel.polls_first.then(|| first_part(buffers));
                    channel.transfer(|| rustix::io::writev(fd, part.as_deref().unwrap_or(buffers)))
                })
            }
            (_, Resource::Supplied(Stream::Writer(writer))) => {
                let mut writer = lock(writer);
                write_all(buffers, |buffers| write_supplied(&mut **writer, buffers, deadline))
            }
            _ => (buffers.iter().fold(0, |total: usize, buffer| total.saturating_add(buffer.len())), Ok(())),
        }
    }

    /// Writes at the end of a file, which on Linux no other writer can move meanwhile.
    #[cfg(feature = "wasi-p2")]
    pub fn append(&self, buffers: &[IoSlice<'_>]) -> Result<usize> {
        #[cfg(target_os = "linux")]
        {
            let fd = self.seekable_fd()?;
            Ok(retry_on_intr(|| rustix::io::pwritev2(fd, buffers, 0, rustix::io::ReadWriteFlags::APPEND))?)
        }
        #[cfg(not(target_os = "linux"))]
        self.write_at(buffers, self.metadata()?.size)
    }

    pub fn write_at(&self, buffers: &[IoSlice<'_>], offset: u64) -> Result<usize> {
        let fd = self.seekable_fd()?;
        Ok(retry_on_intr(|| rustix::io::pwritev(fd, buffers, offset))?)
    }
}

/// A program has no signals, so it is never told that one interrupted it.
fn retry_supplied<T>(deadline: &Deadline, mut operation: impl FnMut() -> io::Result<T>) -> Result<T> {
    loop {
        match operation() {
            Err(error) if error.kind() == ErrorKind::Interrupted => deadline.check()?,
            result => return Ok(result?),
        }
    }
}

fn write_supplied(writer: &mut dyn Write, buffers: &[IoSlice<'_>], deadline: &Deadline) -> Result<usize> {
    let written = retry_supplied(deadline, || writer.write_vectored(buffers))?;
    match retry_supplied(deadline, || writer.flush()) {
        // The stream has taken the bytes, so the program must not send them again.
        Ok(()) | Err(Error::System(SystemError::AGAIN)) => Ok(written),
        Err(error) => Err(error),
    }
}

fn write_all(
    mut buffers: &mut [IoSlice<'_>],
    mut write: impl FnMut(&[IoSlice<'_>]) -> Result<usize>,
) -> (usize, Result) {
    let mut total = 0;
    // A program's count has 32 bits, and hosts write less than 2 GiB at a time.
    while !buffers.is_empty() && total <= i32::MAX as usize {
        match write(buffers) {
            Ok(0) => break,
            Ok(written) => {
                total += written;
                IoSlice::advance_slices(&mut buffers, written);
            }
            Err(error) => return (total, Err(error)),
        }
    }
    (total, Ok(()))
}

/// The first bytes of a write: no more than a pipe that is ready takes without blocking.
fn first_part<'a>(buffers: &'a [IoSlice<'_>]) -> Vec<IoSlice<'a>> {
    let mut room = libc::PIPE_BUF;
    let shorten = |buffer: &'a IoSlice<'_>| {
        let part = &buffer[..buffer.len().min(room)];
        room -= part.len();
        (!part.is_empty()).then(|| IoSlice::new(part))
    };
    buffers.iter().map_while(shorten).collect()
}

/// One direction of a descriptor of the host's.
struct Channel<'a> {
    watched: [PollFd<'a>; 1],
    deadline: &'a Deadline,
    /// Whether the program expects a transfer to wait. Another process may have made a standard stream non-blocking.
    waits: bool,
    /// Whether a system call is made only when the descriptor is ready. A standard stream could otherwise block past the
    /// deadline, and a named pipe that has not had a writer yet would seem to be at its end.
    polls_first: bool,
    /// If two threads found it ready at once, one could block after all. So they take turns.
    turn: Option<&'a Mutex<()>>,
}

impl<'a> Channel<'a> {
    fn new(descriptor: &'a Descriptor, fd: BorrowedFd<'a>, direction: PollFlags, deadline: &'a Deadline) -> Self {
        let waits = !descriptor.is_nonblocking.load(Relaxed);
        // The mode leaves a standard stream as it is on the host.
        let may_block = waits || descriptor.kind() == Kind::Stream;
        let polls_first = deadline.is_set() && may_block && descriptor.file_type() != FileType::RegularFile;
        let turn = (polls_first && deadline.has_threads()).then_some(&descriptor.turn);
        Self { watched: [PollFd::from_borrowed_fd(fd, direction)], deadline, waits, polls_first, turn }
    }

    fn is_ready(&mut self) -> Result<bool> {
        self.deadline.wait(&mut self.watched, Some(0))
    }

    /// Makes one write of any length that cannot block, if the kernel has such for this kind of file. Pipes have since Linux 6.4.
    fn write_what_fits(&mut self, fd: BorrowedFd<'_>, buffers: &[IoSlice<'_>]) -> Result<Option<usize>> {
        loop {
            self.deadline.check()?;
            // This offset stands for the file's own position.
            #[cfg(target_os = "linux")]
            let outcome = rustix::io::pwritev2(fd, buffers, u64::MAX, rustix::io::ReadWriteFlags::NOWAIT);
            #[cfg(not(target_os = "linux"))]
            let outcome = Err(SystemError::OPNOTSUPP);
            match outcome {
                Err(SystemError::AGAIN | SystemError::INTR) => _ = self.deadline.wait(&mut self.watched, None)?,
                Err(SystemError::OPNOTSUPP | SystemError::NOSYS) => return Ok(None),
                written => return Ok(Some(written?)),
            }
        }
    }

    /// Makes one read or write.
    fn transfer(&mut self, mut system_call: impl FnMut() -> rustix::io::Result<usize>) -> Result<usize> {
        let mut must_wait = self.polls_first;
        loop {
            while must_wait && !self.deadline.wait(&mut self.watched, None)? {}
            let turn = self.turn.map(lock);
            let is_taken = turn.is_some() && !self.is_ready()?;
            match if is_taken { Err(SystemError::AGAIN) } else { retry_on_intr(&mut system_call) } {
                Err(SystemError::AGAIN) if self.waits => must_wait = true,
                result => return Ok(result?),
            }
        }
    }
}
