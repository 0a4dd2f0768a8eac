//! TCP sockets, and the states that WASI takes them through.

use std::net::{IpAddr, SocketAddr};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::time::Duration;

use rustix::net::sockopt;
use socket2::{Socket, Type};

use super::addresses::{Family, IpSocketAddress};
use super::connection::{Reader, Writer};
use super::{ErrorCode, IpSocket, Network, Outcome, positive, require};
use crate::Result;
use crate::component::{ComponentType, Lift, Resource};
use crate::wasi::WasiView;
use crate::wasi::host::{self, Direction, Protocol, SystemError, lock};
use crate::wasi::p2::interface::{Host, Interfaces};
use crate::wasi::p2::poll::{Condition, Pollable, Subscription};
use crate::wasi::p2::streams::{InputStream, OutputStream};

/// The most seconds and probes that Linux takes for keeping a connection alive, by `include/net/tcp.h`.
const LONGEST_KEEP_ALIVE: Duration = Duration::from_secs(32_767);
const MOST_PROBES: u64 = 127;

struct TcpSocket {
    ip: Arc<IpSocket>,
    state: Mutex<State>,
    backlog: Mutex<i32>,
}

enum State {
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

#[derive(PartialEq, ComponentType, Lift)]
#[component(enum)]
enum ShutdownType {
    Receive,
    Send,
    Both,
}

type Handle = Resource<Arc<TcpSocket>>;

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
        Arc::new(Self { ip: Arc::new(ip), state: Mutex::new(State::Unbound), backlog: Mutex::new(128) })
    }

    /// Goes to the state that `step` gives, if it is in one that `fits`.
    fn advance(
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

    fn bind(&self, network: &host::Network, address: SocketAddr) -> Outcome<()> {
        self.advance(
            |state| matches!(state, State::Unbound),
            ErrorCode::InvalidState,
            || {
                require(is_unicast(address), ErrorCode::InvalidArgument)?;
                require(network.may_bind(address), ErrorCode::AccessDenied)?;
                // A server that starts again need not wait for its old connections to expire.
                self.ip.socket.set_reuse_address(address.port() != 0)?;
                self.ip.socket.bind(&address.into())?;
                Ok(State::Binding)
            },
        )
    }

    fn listen(&self, network: &host::Network) -> Outcome<()> {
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

    fn connect(&self, network: &host::Network, address: SocketAddr) -> Outcome<()> {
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
    fn tcp(&self, handle: &Handle) -> Result<&TcpSocket> {
        Ok(self.table.get(handle)?)
    }

    fn option<T>(&self, handle: &Handle, access: impl FnOnce(&Socket) -> rustix::io::Result<T>) -> Outcome<T> {
        Ok(access(&self.tcp(handle)?.ip.socket).map_err(host::Error::from)?)
    }

    fn connected(&mut self, socket: &TcpSocket, peer: SocketAddr) -> Result<(InputStream, OutputStream)> {
        let (reader, writer) = (Arc::new(Reader::new(&socket.ip)), Arc::new(Writer::new(&socket.ip)));
        *lock(&socket.state) = State::Connected(peer, reader.clone(), writer.clone());
        Ok((self.input(reader)?, self.output(writer)?))
    }
}

pub fn add<T: WasiView + 'static>(all: &mut Interfaces<T>) -> Result<()> {
    let mut create = all.named("sockets/tcp-create-socket")?;
    functions! { create, host:
        "create-tcp-socket"(family: Family) -> Handle, ErrorCode {
            require(host.ctx.network.may_open(Protocol::Tcp), ErrorCode::AccessDenied)?;
            host.table.push(TcpSocket::new(IpSocket::new(family, Type::STREAM)?))?
        }
    }

    let mut tcp = all.named("sockets/tcp")?;
    tcp.resource::<Arc<TcpSocket>>("tcp-socket")?;
    functions! { tcp, host:
        "[method]tcp-socket.start-bind"(this: Handle, _network: Resource<Network>, address: IpSocketAddress) -> (), ErrorCode {
            let socket = host.tcp(&this)?;
            socket.bind(&host.ctx.network, address.local(socket.ip.family)?)?
        }
        "[method]tcp-socket.finish-bind"(this: Handle) -> (), ErrorCode {
            host.tcp(&this)?.advance(|state| matches!(state, State::Binding), ErrorCode::NotInProgress, || Ok(State::Bound))?
        }
        "[method]tcp-socket.start-listen"(this: Handle) -> (), ErrorCode { host.tcp(&this)?.listen(&host.ctx.network)? }
        "[method]tcp-socket.finish-listen"(this: Handle) -> (), ErrorCode {
            host.tcp(&this)?.advance(|state| matches!(state, State::StartingToListen), ErrorCode::NotInProgress, || Ok(State::Listening))?
        }
        "[method]tcp-socket.start-connect"(this: Handle, _network: Resource<Network>, address: IpSocketAddress) -> (), ErrorCode {
            let socket = host.tcp(&this)?;
            socket.connect(&host.ctx.network, address.remote(socket.ip.family)?)?
        }
        "[method]tcp-socket.finish-connect"(this: Handle) -> (InputStream, OutputStream), ErrorCode {
            let socket = host.table.get(&this)?.clone();
            let State::Connecting(peer) = *lock(&socket.state) else { return Err(ErrorCode::NotInProgress.into()) };
            require(host.waiting.is_ready(&*socket)?, ErrorCode::WouldBlock)?;
            *lock(&socket.state) = State::Closed;
            socket.ip.socket.take_error()?.map_or(Ok(()), Err)?;
            host.connected(&socket, peer)?
        }
        "[method]tcp-socket.accept"(this: Handle) -> (Handle, InputStream, OutputStream), ErrorCode {
            let listener = host.tcp(&this)?;
            require(matches!(*lock(&listener.state), State::Listening), ErrorCode::InvalidState)?;
            let (socket, peer) = listener.ip.socket.accept()?;
            socket.set_nonblocking(true)?;
            let socket = TcpSocket::new(IpSocket { socket, family: listener.ip.family });
            let (input, output) = host.connected(&socket, peer.as_socket().ok_or(ErrorCode::Unknown)?)?;
            (host.table.push(socket)?, input, output)
        }
        "[method]tcp-socket.shutdown"(this: Handle, how: ShutdownType) -> (), ErrorCode {
            let State::Connected(_, reader, writer) = &*lock(&host.tcp(&this)?.state) else { return Err(ErrorCode::InvalidState.into()) };
            if how != ShutdownType::Send {
                reader.shut();
            }
            if how != ShutdownType::Receive {
                writer.shut();
            }
        }
        "[method]tcp-socket.subscribe"(this: Handle) -> Resource<Subscription> { host.subscribe(host.table.get(&this)?.clone())? }

        "[method]tcp-socket.local-address"(this: Handle) -> IpSocketAddress, ErrorCode {
            let socket = host.tcp(&this)?;
            require(!matches!(*lock(&socket.state), State::Unbound | State::Binding | State::Closed), ErrorCode::InvalidState)?;
            socket.ip.own_address()?.into()
        }
        "[method]tcp-socket.remote-address"(this: Handle) -> IpSocketAddress, ErrorCode {
            let State::Connected(peer, ..) = *lock(&host.tcp(&this)?.state) else { return Err(ErrorCode::InvalidState.into()) };
            peer.into()
        }
        "[method]tcp-socket.is-listening"(this: Handle) -> bool { matches!(*lock(&host.tcp(&this)?.state), State::Listening) }
        "[method]tcp-socket.address-family"(this: Handle) -> Family { host.tcp(&this)?.ip.family }
        "[method]tcp-socket.set-listen-backlog-size"(this: Handle, size: u64) -> (), ErrorCode {
            let (socket, size) = (host.tcp(&this)?, positive(size, i32::MAX as u64)? as i32);
            match *lock(&socket.state) {
                State::Connecting(_) | State::Connected(..) | State::Closed => Err(ErrorCode::InvalidState)?,
                State::StartingToListen | State::Listening => socket.ip.socket.listen(size)?,
                _ => *lock(&socket.backlog) = size,
            }
        }

        "[method]tcp-socket.keep-alive-enabled"(this: Handle) -> bool, ErrorCode { host.tcp(&this)?.ip.socket.keepalive()? }
        "[method]tcp-socket.set-keep-alive-enabled"(this: Handle, is_on: bool) -> (), ErrorCode { host.tcp(&this)?.ip.socket.set_keepalive(is_on)? }
        "[method]tcp-socket.keep-alive-idle-time"(this: Handle) -> u64, ErrorCode { host.option(&this, |it| sockopt::tcp_keepidle(it))?.as_nanos() as u64 }
        "[method]tcp-socket.set-keep-alive-idle-time"(this: Handle, time: u64) -> (), ErrorCode {
            keep_alive_time(time).map(|time| host.option(&this, |it| sockopt::set_tcp_keepidle(it, time)))??
        }
        "[method]tcp-socket.keep-alive-interval"(this: Handle) -> u64, ErrorCode { host.option(&this, |it| sockopt::tcp_keepintvl(it))?.as_nanos() as u64 }
        "[method]tcp-socket.set-keep-alive-interval"(this: Handle, time: u64) -> (), ErrorCode {
            keep_alive_time(time).map(|time| host.option(&this, |it| sockopt::set_tcp_keepintvl(it, time)))??
        }
        "[method]tcp-socket.keep-alive-count"(this: Handle) -> u32, ErrorCode { host.option(&this, |it| sockopt::tcp_keepcnt(it))? }
        "[method]tcp-socket.set-keep-alive-count"(this: Handle, count: u32) -> (), ErrorCode {
            positive(count.into(), MOST_PROBES).map(|count| host.option(&this, |it| sockopt::set_tcp_keepcnt(it, count as u32)))??
        }
        "[method]tcp-socket.hop-limit"(this: Handle) -> u8, ErrorCode { host.tcp(&this)?.ip.hop_limit()? }
        "[method]tcp-socket.set-hop-limit"(this: Handle, hops: u8) -> (), ErrorCode { host.tcp(&this)?.ip.set_hop_limit(hops)? }
        "[method]tcp-socket.receive-buffer-size"(this: Handle) -> u64, ErrorCode { host.tcp(&this)?.ip.buffer_size(Socket::recv_buffer_size)? }
        "[method]tcp-socket.set-receive-buffer-size"(this: Handle, bytes: u64) -> (), ErrorCode {
            host.tcp(&this)?.ip.set_buffer_size(Socket::set_recv_buffer_size, bytes)?
        }
        "[method]tcp-socket.send-buffer-size"(this: Handle) -> u64, ErrorCode { host.tcp(&this)?.ip.buffer_size(Socket::send_buffer_size)? }
        "[method]tcp-socket.set-send-buffer-size"(this: Handle, bytes: u64) -> (), ErrorCode {
            host.tcp(&this)?.ip.set_buffer_size(Socket::set_send_buffer_size, bytes)?
        }
    }
    Ok(())
}
