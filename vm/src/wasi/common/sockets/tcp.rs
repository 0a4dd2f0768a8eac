//! TCP sockets, and the states that WASI takes them through.

use std::net::{IpAddr, SocketAddr};
use std::os::fd::AsFd;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::time::Duration;

use rustix::net::sockopt;
use socket2::{Socket, Type};

use super::addresses::{Family, IpSocketAddress};
use super::connection::{Reader, Writer};
use super::{ErrorCode, IpSocket, Outcome, positive, require};
use crate::Result;
use crate::component::Resource;
use crate::wasi::common::interface::{Host, Interface, Recode};
use crate::wasi::common::poll::{Condition, Pollable, Waiting};
use crate::wasi::host::{Direction, Protocol, SystemError, lock};
use crate::wasi::{WasiView, host};

/// The most seconds and probes that Linux takes for keeping a connection alive, by `include/net/tcp.h`.
const LONGEST_KEEP_ALIVE: Duration = Duration::from_secs(32_767);
const MOST_PROBES: u64 = 127;

pub struct TcpSocket {
    pub ip: Arc<IpSocket>,
    pub state: Mutex<State>,
    backlog: Mutex<i32>,
    /// For each direction, whether 0.3 has made its one stream.
    pub has_stream: [AtomicBool; 2],
}

pub enum State {
    Unbound,
    /// Binding and listening are done at once, and wait only for the program to finish them.
    Binding,
    Bound,
    StartingToListen,
    Listening,
    /// The peer's address is kept, as the kernel forgets it when the connection ends, and wasi-libc aborts without it.
    Connecting(SocketAddr),
    Connected(SocketAddr, Arc<Reader>, Arc<Writer>),
    Closed,
}

pub type Streams = (Arc<Reader>, Arc<Writer>);
pub type Handle = Resource<Arc<TcpSocket>>;

impl Pollable for TcpSocket {
    fn condition(&self, _: &Waker) -> Condition<'_> {
        match *lock(&self.state) {
            State::Listening => Condition::Descriptor(self.ip.socket.as_fd(), Direction::Read),
            State::Connecting(_) => Condition::Descriptor(self.ip.socket.as_fd(), Direction::Write),
            _ => Condition::Ready,
        }
    }
}

impl TcpSocket {
    fn new(ip: IpSocket) -> Arc<Self> {
        Arc::new(Self {
            ip: Arc::new(ip),
            state: Mutex::new(State::Unbound),
            backlog: Mutex::new(128),
            has_stream: Default::default(),
        })
    }

    pub fn open(network: &host::Network, family: Family) -> Outcome<Arc<Self>> {
        require(network.may_open(Protocol::Tcp), ErrorCode::AccessDenied)?;
        Ok(Self::new(IpSocket::new(family, Type::STREAM)?))
    }

    fn connected(&self, peer: SocketAddr) -> Streams {
        let (reader, writer) = (Arc::new(Reader::new(&self.ip)), Arc::new(Writer::new(&self.ip)));
        *lock(&self.state) = State::Connected(peer, reader.clone(), writer.clone());
        (reader, writer)
    }

    /// Follows [`TcpSocket::connect`], once it is ready.
    pub fn finish_connecting(&self, waiting: &Waiting) -> Outcome<Streams> {
        let State::Connecting(peer) = *lock(&self.state) else { return Err(ErrorCode::NotInProgress.into()) };
        require(waiting.is_ready(self)?, ErrorCode::WouldBlock)?;
        *lock(&self.state) = State::Closed;
        self.ip.socket.take_error()?.map_or(Ok(()), Err)?;
        Ok(self.connected(peer))
    }

    pub fn accept(&self) -> Outcome<(Arc<Self>, Streams)> {
        require(matches!(*lock(&self.state), State::Listening), ErrorCode::InvalidState)?;
        let (socket, peer) = self.ip.socket.accept()?;
        socket.set_nonblocking(true)?;
        let socket = Self::new(IpSocket { socket, family: self.ip.family });
        let streams = socket.connected(peer.as_socket().ok_or(ErrorCode::Unknown)?);
        Ok((socket, streams))
    }

    /// Goes to the state that `step` gives, if it is in one that `fits`.
    pub fn advance(
        &self,
        fits: fn(&State) -> bool,
        otherwise: ErrorCode,
        step: impl FnOnce() -> Outcome<State>,
    ) -> Outcome<()> {
        let mut state = lock(&self.state);
        let is_busy = matches!(*state, State::Binding | State::StartingToListen | State::Connecting(_));
        let is_start = matches!(otherwise, ErrorCode::InvalidState);
        require(fits(&state), if is_busy && is_start { ErrorCode::ConcurrencyConflict } else { otherwise })?;
        *state = step()?;
        Ok(())
    }

    pub fn bind(&self, network: &host::Network, address: SocketAddr) -> Outcome<()> {
        self.advance(
            |state| matches!(state, State::Unbound),
            ErrorCode::InvalidState,
            || {
                require(is_unicast(address), ErrorCode::InvalidArgument)?;
                require(network.may_bind(address), ErrorCode::AccessDenied)?;
                // A server that starts again need not wait for its old connections to expire.
                self.ip.socket.set_reuse_address(true)?;
                self.ip.socket.bind(&address.into())?;
                Ok(State::Binding)
            },
        )
    }

    pub fn listen(&self, network: &host::Network) -> Outcome<()> {
        self.advance(
            |state| matches!(state, State::Bound),
            ErrorCode::InvalidState,
            || {
                require(network.may_listen(self.ip.own_address()?), ErrorCode::AccessDenied)?;
                self.ip.socket.listen(*lock(&self.backlog))?;
                Ok(State::StartingToListen)
            },
        )
    }

    pub fn connect(&self, network: &host::Network, address: SocketAddr) -> Outcome<()> {
        let mut failure = None;
        self.advance(
            |state| matches!(state, State::Unbound | State::Bound),
            ErrorCode::InvalidState,
            || {
                require(is_unicast(address), ErrorCode::InvalidArgument)?;
                require(network.may_connect(address), ErrorCode::AccessDenied)?;
                failure = self
                    .ip
                    .socket
                    .connect(&address.into())
                    .err()
                    .filter(|it| SystemError::from_io_error(it) != Some(SystemError::INPROGRESS));
                Ok(if failure.is_some() { State::Closed } else { State::Connecting(address) })
            },
        )?;
        failure.map_or(Ok(()), |error| Err(error.into()))
    }
}

fn is_unicast(address: SocketAddr) -> bool {
    !address.ip().is_multicast() && !matches!(address.ip(), IpAddr::V4(address) if address.is_broadcast())
}

/// The system counts whole seconds.
fn keep_alive_time(nanoseconds: u64) -> Result<Duration, ErrorCode> {
    Ok(Duration::from_nanos(positive(nanoseconds, u64::MAX)?).clamp(Duration::from_secs(1), LONGEST_KEEP_ALIVE))
}

impl Host<'_> {
    pub fn tcp(&self, handle: &Handle) -> Result<&TcpSocket> {
        Ok(self.table.get(handle)?)
    }

    fn option<T>(&self, handle: &Handle, access: impl FnOnce(&Socket) -> rustix::io::Result<T>) -> Outcome<T> {
        Ok(access(&self.tcp(handle)?.ip.socket).map_err(host::Error::from)?)
    }
}

/// The type, and the functions that both versions have.
pub fn add<T: WasiView + 'static, C: Recode<ErrorCode>>(tcp: &mut Interface<T>) -> Result<()> {
    tcp.resource::<Arc<TcpSocket>>("tcp-socket")?;
    functions! { tcp, host:
        "[method]tcp-socket.(get-)local-address"(this: Handle) -> IpSocketAddress, ErrorCode => C {
            let socket = host.tcp(&this)?;
            require(!matches!(*lock(&socket.state), State::Unbound | State::Binding | State::Closed), ErrorCode::InvalidState)?;
            socket.ip.own_address()?.into()
        }
        "[method]tcp-socket.(get-)remote-address"(this: Handle) -> IpSocketAddress, ErrorCode => C {
            let State::Connected(peer, ..) = *lock(&host.tcp(&this)?.state) else { return Err(ErrorCode::InvalidState.into()) };
            peer.into()
        }
        "[method]tcp-socket.(get-)is-listening"(this: Handle) -> bool { matches!(*lock(&host.tcp(&this)?.state), State::Listening) }
        "[method]tcp-socket.(get-)address-family"(this: Handle) -> Family { host.tcp(&this)?.ip.family }
        "[method]tcp-socket.set-listen-backlog-size"(this: Handle, size: u64) -> (), ErrorCode => C {
            let (socket, size) = (host.tcp(&this)?, positive(size, i32::MAX as u64)? as i32);
            match *lock(&socket.state) {
                State::Connecting(_) | State::Connected(..) | State::Closed => Err(ErrorCode::InvalidState)?,
                State::StartingToListen | State::Listening => socket.ip.socket.listen(size)?,
                _ => *lock(&socket.backlog) = size,
            }
        }

        "[method]tcp-socket.(get-)keep-alive-enabled"(this: Handle) -> bool, ErrorCode => C { host.tcp(&this)?.ip.socket.keepalive()? }
        "[method]tcp-socket.set-keep-alive-enabled"(this: Handle, is_on: bool) -> (), ErrorCode => C { host.tcp(&this)?.ip.socket.set_keepalive(is_on)? }
        "[method]tcp-socket.(get-)keep-alive-idle-time"(this: Handle) -> u64, ErrorCode => C { host.option(&this, |it| sockopt::tcp_keepidle(it))?.as_nanos() as u64 }
        "[method]tcp-socket.set-keep-alive-idle-time"(this: Handle, time: u64) -> (), ErrorCode => C {
            keep_alive_time(time).map(|time| host.option(&this, |it| sockopt::set_tcp_keepidle(it, time)))??
        }
        "[method]tcp-socket.(get-)keep-alive-interval"(this: Handle) -> u64, ErrorCode => C { host.option(&this, |it| sockopt::tcp_keepintvl(it))?.as_nanos() as u64 }
        "[method]tcp-socket.set-keep-alive-interval"(this: Handle, time: u64) -> (), ErrorCode => C {
            keep_alive_time(time).map(|time| host.option(&this, |it| sockopt::set_tcp_keepintvl(it, time)))??
        }
        "[method]tcp-socket.(get-)keep-alive-count"(this: Handle) -> u32, ErrorCode => C { host.option(&this, |it| sockopt::tcp_keepcnt(it))? }
        "[method]tcp-socket.set-keep-alive-count"(this: Handle, count: u32) -> (), ErrorCode => C {
            positive(count.into(), MOST_PROBES).map(|count| host.option(&this, |it| sockopt::set_tcp_keepcnt(it, count as u32)))??
        }
        "[method]tcp-socket.(get-)hop-limit"(this: Handle) -> u8, ErrorCode => C { host.tcp(&this)?.ip.hop_limit()? }
        "[method]tcp-socket.set-hop-limit"(this: Handle, hops: u8) -> (), ErrorCode => C { host.tcp(&this)?.ip.set_hop_limit(hops)? }
        "[method]tcp-socket.(get-)receive-buffer-size"(this: Handle) -> u64, ErrorCode => C { host.tcp(&this)?.ip.buffer_size(Socket::recv_buffer_size)? }
        "[method]tcp-socket.set-receive-buffer-size"(this: Handle, bytes: u64) -> (), ErrorCode => C {
            host.tcp(&this)?.ip.set_buffer_size(Socket::set_recv_buffer_size, bytes)?
        }
        "[method]tcp-socket.(get-)send-buffer-size"(this: Handle) -> u64, ErrorCode => C { host.tcp(&this)?.ip.buffer_size(Socket::send_buffer_size)? }
        "[method]tcp-socket.set-send-buffer-size"(this: Handle, bytes: u64) -> (), ErrorCode => C {
            host.tcp(&this)?.ip.set_buffer_size(Socket::set_send_buffer_size, bytes)?
        }
    }
    Ok(())
}
