//! TCP. A connection has one stream in each direction, and the end of that shuts it down.

use std::net::SocketAddr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::time::Instant;

use super::SocketError;
use crate::component::StreamReader;
use crate::wasi::common::clocks::Timer;
use crate::wasi::common::interface::{Failure, HasWasi, Host, Interface};
use crate::wasi::common::poll::{Condition, Pollable, Waiting};
use crate::wasi::common::sockets::addresses::{Family, IpSocketAddress};
use crate::wasi::common::sockets::connection::{Reader, Writer};
use crate::wasi::common::sockets::tcp::{Handle, State, Streams, TcpSocket};
use crate::wasi::common::sockets::{ErrorCode, Outcome, tcp};
use crate::wasi::common::streams;
use crate::wasi::common::streams::{Input, Output, Stop};
use crate::wasi::host::{Direction, SystemError, lock};
use crate::wasi::p3::streams::{Ending, Reading, produce, read, write};
use crate::wasi::{WasiView, host};
use crate::{Error, Result, StoreContextMut};

/// How long a listener rests when it cannot accept, as when the process has no descriptors left, in nanoseconds.
const REST: u64 = 10_000_000;

struct Receiving(Arc<Reader>);
struct Sending(Arc<Writer>);

impl Pollable for Receiving {
    fn condition(&self, waker: &Waker) -> Condition<'_> {
        self.0.condition(waker)
    }
}

impl Input for Receiving {
    fn read(&self, most: usize, waiting: &Waiting) -> streams::Outcome<Vec<u8>> {
        self.0.read(most, waiting)
    }
}

impl Drop for Receiving {
    fn drop(&mut self) {
        self.0.shut();
    }
}

impl Pollable for Sending {
    fn condition(&self, waker: &Waker) -> Condition<'_> {
        self.0.condition(waker)
    }
}

/// Only the peer can have closed it.
fn broken(stop: Stop) -> Stop {
    if let Stop::Closed = stop { host::Error::from(SystemError::PIPE).into() } else { stop }
}

impl Output for Sending {
    fn room(&self) -> streams::Outcome<usize> {
        self.0.room().map_err(broken)
    }

    fn write(&self, bytes: Vec<u8>, waiting: &Waiting) -> streams::Outcome<()> {
        self.0.write(bytes, waiting).map_err(broken)
    }
}

impl Drop for Sending {
    fn drop(&mut self) {
        self.0.shut();
    }
}

/// Those of a connection, the first time that they are wanted for a direction.
fn claim(host: &Host, handle: &Handle, direction: Direction) -> Result<Streams, Failure<SocketError>> {
    let socket = host.tcp(handle)?;
    match &*lock(&socket.state) {
        State::Connected(_, reader, writer) if !socket.has_stream[direction as usize].swap(true, Relaxed) => {
            Ok((reader.clone(), writer.clone()))
        }
        _ => Err(SocketError::InvalidState.into()),
    }
}

fn bind(socket: &TcpSocket, network: &host::Network, address: SocketAddr) -> Outcome<()> {
    socket.bind(network, address).map(|()| *lock(&socket.state) = State::Bound)
}

struct Listener {
    socket: Arc<TcpSocket>,
    rest: Mutex<Arc<Timer>>,
}

impl Pollable for Listener {
    fn condition(&self, waker: &Waker) -> Condition<'_> {
        match lock(&self.rest).condition(waker) {
            Condition::Time(due) if due.is_some_and(|due| due > Instant::now()) => Condition::Time(due),
            _ => self.socket.condition(waker),
        }
    }
}

/// No failure to accept ends the stream.
fn listen<T: WasiView + 'static>(store: &mut StoreContextMut<T>, handle: &Handle) -> Outcome<StreamReader<Handle>> {
    let host = Host::of(store, true);
    let socket = host.table.get(handle)?.clone();
    if matches!(*lock(&socket.state), State::Unbound) {
        bind(&socket, &host.ctx.network, socket.ip.anywhere())?;
    }
    socket.listen(&host.ctx.network)?;
    *lock(&socket.state) = State::Listening;
    let listener = Arc::new(Listener { socket, rest: Mutex::new(Timer::after(0)) });
    let accepted = produce(store, listener.clone(), None, move |host, _| match listener.socket.accept() {
        Ok((socket, _)) => Ok(vec![host.table.push(socket).map_err(Error::from)?]),
        Err(Failure::Code(ErrorCode::WouldBlock)) => Ok(Vec::new()),
        Err(_) => {
            *lock(&listener.rest) = Timer::after(REST);
            Ok(Vec::new())
        }
    });
    Ok(accepted?)
}

pub fn add<T: WasiView + 'static>(types: &mut Interface<T>) -> Result<()> {
    tcp::add::<T, SocketError>(types)?;
    functions! { types, host:
        "[static]tcp-socket.create"(family: Family) -> Handle, ErrorCode => SocketError { host.table.push(TcpSocket::open(&host.ctx.network, family)?)? }
        "[method]tcp-socket.bind"(this: Handle, address: IpSocketAddress) -> (), ErrorCode => SocketError {
            let socket = host.tcp(&this)?;
            bind(socket, &host.ctx.network, address.local(socket.ip.family)?)?
        }
    }
    functions! { types, accessor:
        concurrent "[method]tcp-socket.connect"(this: Handle, address: IpSocketAddress) -> (), ErrorCode => SocketError {
            let (socket, network) = accessor.wasi(|host| host.table.get(&this).map(|socket| (socket.clone(), host.ctx.network.clone())))?;
            socket.connect(&network, address.remote(socket.ip.family)?)?;
            Waiting::concurrently(socket.clone()).await?;
            accessor.wasi(|host| socket.finish_connecting(&host.waiting))?;
        }
    }
    functions! { types, store:
        store "[method]tcp-socket.listen"(this: Handle) -> StreamReader<Handle>, ErrorCode => SocketError { listen(&mut store, &this)? }
        store "[method]tcp-socket.receive"(this: Handle) -> Reading<u8, SocketError> {
            read(&mut store, |host| Ok(Arc::new(Receiving(claim(&host, &this, Direction::Read)?.0))))?
        }
        store "[method]tcp-socket.send"(this: Handle, data: StreamReader<u8>) -> Ending<SocketError> {
            write(&mut store, data, |host| Ok(Arc::new(Sending(claim(&host, &this, Direction::Write)?.1))))?
        }
    }
    Ok(())
}
