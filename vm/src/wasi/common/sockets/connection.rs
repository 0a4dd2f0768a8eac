//! The two streams of a TCP connection.

use std::io::{self, ErrorKind, Read};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::time::Duration;

use socket2::{SockRef, Socket};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::oneshot;

use super::IpSocket;
use crate::wasi::common::background;
use crate::wasi::common::poll::{Condition, Pollable, Waiting};
use crate::wasi::common::streams::{Input, Outcome, Output, Stop};
use crate::wasi::host::{self, Direction, lock};

/// The most that one read or write moves.
const LARGEST_TRANSFER: usize = 64 << 10;

/// How long the rest of a write is still sent after the program has dropped the connection.
const LINGER: Duration = Duration::from_secs(30);

fn stop(error: io::Error) -> Stop {
    if error.kind() == ErrorKind::BrokenPipe { Stop::Closed } else { host::Error::from(error).into() }
}

pub struct Reader {
    socket: Arc<IpSocket>,
    is_shut: AtomicBool,
}

impl Reader {
    pub fn new(socket: &Arc<IpSocket>) -> Self {
        Self { socket: socket.clone(), is_shut: false.into() }
    }

    pub fn shut(&self) {
        self.is_shut.store(true, Relaxed);
        // This fails only if the peer has gone already.
        let _ = self.socket.socket.shutdown(Shutdown::Read);
    }
}

impl Pollable for Reader {
    fn condition(&self, _: &Waker) -> Condition<'_> {
        Condition::Descriptor(self.socket.socket.as_fd(), Direction::Read)
    }
}

impl Input for Reader {
    fn read(&self, most: usize, _: &Waiting) -> Outcome<Vec<u8>> {
        let mut bytes = vec![0; most.min(LARGEST_TRANSFER)];
        match (most > 0 && !self.is_shut.load(Relaxed)).then(|| (&self.socket.socket).read(&mut bytes)) {
            None if most == 0 => {}
            None | Some(Ok(0)) => return Err(Stop::Closed),
            Some(Ok(count)) => bytes.truncate(count),
            Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => bytes.clear(),
            Some(Err(error)) => return Err(stop(error)),
        }
        Ok(bytes)
    }
}

/// What the kernel does not take at once, the background thread sends, since the program may now wait for nothing but the answer.
pub struct Writer {
    socket: Arc<IpSocket>,
    state: Arc<Mutex<Sending>>,
}

#[derive(Default)]
struct Sending {
    /// While the rest of a write is being sent. Dropping it tells the sender that the program has gone.
    rest: Option<oneshot::Sender<()>>,
    failure: Option<io::Error>,
    is_shut: bool,
    waker: Option<Waker>,
}

impl Writer {
    pub fn new(socket: &Arc<IpSocket>) -> Self {
        Self { socket: socket.clone(), state: Arc::default() }
    }

    /// That takes effect once all has been sent.
    pub fn shut(&self) {
        let mut state = lock(&self.state);
        state.is_shut = true;
        state.settle(&self.socket.socket);
    }

    fn send_later(&self, bytes: Vec<u8>) -> io::Result<()> {
        let (runtime, (present, gone)) = (background::runtime()?, oneshot::channel());
        let socket = background::watch(self.socket.socket.as_fd(), Interest::WRITABLE)?;
        lock(&self.state).rest = Some(present);
        let state = self.state.clone();
        runtime.spawn(async move {
            let outcome = tokio::select! {
                outcome = send_all(&socket, &bytes) => outcome,
                () = async { drop(gone.await); tokio::time::sleep(LINGER).await } => Ok(()),
            };
            let mut state = lock(&state);
            (state.rest, state.failure) = (None, outcome.err());
            state.settle(&SockRef::from(&socket));
        });
        Ok(())
    }
}

impl Sending {
    fn settle(&mut self, socket: &Socket) {
        if self.is_shut && self.rest.is_none() {
            // This fails only if the peer has gone already.
            let _ = socket.shutdown(Shutdown::Write);
        }
        self.waker.take().into_iter().for_each(Waker::wake);
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        lock(&self.state).rest = None;
    }
}

fn send(socket: &Socket, bytes: &[u8]) -> io::Result<usize> {
    socket.send_with_flags(bytes, libc::MSG_NOSIGNAL)
}

async fn send_all(socket: &AsyncFd<OwnedFd>, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        bytes = &bytes[socket.async_io(Interest::WRITABLE, |fd| send(&SockRef::from(fd), bytes)).await?..];
    }
    Ok(())
}

impl Pollable for Writer {
    fn condition(&self, waker: &Waker) -> Condition<'_> {
        let mut state = lock(&self.state);
        state.waker = Some(waker.clone());
        if state.rest.is_some() && !state.is_shut { Condition::Woken(None) } else { Condition::Ready }
    }
}

impl Output for Writer {
    fn room(&self) -> Outcome<usize> {
        let mut state = lock(&self.state);
        match state.failure.take() {
            Some(error) => Err(stop(error)),
            None if state.is_shut => Err(Stop::Closed),
            None => Ok(if state.rest.is_some() { 0 } else { LARGEST_TRANSFER }),
        }
    }

    fn write(&self, mut bytes: Vec<u8>, _: &Waiting) -> Outcome<()> {
        match (!bytes.is_empty()).then(|| send(&self.socket.socket, &bytes)) {
            Some(Err(error)) if error.kind() != ErrorKind::WouldBlock => return Err(stop(error)),
            sent => drop(bytes.drain(..sent.and_then(Result::ok).unwrap_or(0))),
        }
        if bytes.is_empty() { Ok(()) } else { self.send_later(bytes).map_err(stop) }
    }
}
