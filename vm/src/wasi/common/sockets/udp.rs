//! UDP sockets. One that is bound where the program may listen takes datagrams from anyone, and can answer them. Any other exchanges
//! them only with the addresses that the program may connect to.

use std::io;
use std::io::ErrorKind;
use std::net::SocketAddr;
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};
use std::task::Waker;

use hashbrown::HashSet;
use socket2::{Socket, Type};

use super::addresses::{Family, IpSocketAddress};
use super::{ErrorCode, IpSocket, Outcome, require};
use crate::Result;
use crate::component::{ComponentType, Lift, Lower, Resource};
use crate::wasi::common::interface::{Host, Interface, Recode};
use crate::wasi::common::poll::{Condition, Pollable};
use crate::wasi::host::{Direction, Protocol, lock};
use crate::wasi::{WasiView, host};

const LARGEST_DATAGRAM: usize = 1 << 16;

/// So many senders are remembered, and then they are forgotten.
const MOST_SENDERS: usize = 1 << 16;

pub struct UdpSocket {
    pub ip: Arc<IpSocket>,
    pub state: State,
    senders: Arc<Mutex<HashSet<SocketAddr>>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Unbound,
    Binding,
    /// With its peer, if it has one.
    Bound(Option<SocketAddr>),
}

/// What goes in one direction, while it has the peer that it has now.
pub struct Datagrams {
    ip: Arc<IpSocket>,
    direction: Direction,
    peer: Option<SocketAddr>,
    is_listening: bool,
    senders: Arc<Mutex<HashSet<SocketAddr>>>,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub struct IncomingDatagram {
    pub data: Vec<u8>,
    pub remote_address: IpSocketAddress,
}

#[derive(ComponentType, Lift)]
#[component(record)]
pub struct OutgoingDatagram {
    pub data: Vec<u8>,
    pub remote_address: Option<IpSocketAddress>,
}

pub type Handle = Resource<UdpSocket>;

impl UdpSocket {
    pub fn open(network: &host::Network, family: Family) -> Outcome<Self> {
        require(network.may_open(Protocol::Udp), ErrorCode::AccessDenied)?;
        Ok(Self { ip: Arc::new(IpSocket::new(family, Type::DGRAM)?), state: State::Unbound, senders: Arc::default() })
    }

    pub fn bind(&mut self, network: &host::Network, address: IpSocketAddress, next: State) -> Outcome<()> {
        require(self.state != State::Binding, ErrorCode::ConcurrencyConflict)?;
        require(self.state == State::Unbound, ErrorCode::InvalidState)?;
        let address = address.local(self.ip.family)?;
        require(network.may_bind(address), ErrorCode::AccessDenied)?;
        self.ip.socket.bind(&address.into())?;
        self.state = next;
        Ok(())
    }

    fn peer(&self) -> Result<Option<SocketAddr>, ErrorCode> {
        if let State::Bound(peer) = self.state { Ok(peer) } else { Err(ErrorCode::InvalidState) }
    }

    pub fn set_peer(&mut self, network: &host::Network, peer: Option<IpSocketAddress>) -> Outcome<()> {
        let (earlier, peer) = (self.peer()?, peer.map(|address| address.remote(self.ip.family)).transpose()?);
        match peer {
            Some(peer) => {
                require(network.may_connect(peer) || lock(&self.senders).contains(&peer), ErrorCode::AccessDenied)?;
                self.ip.socket.connect(&peer.into())?;
            }
            None if earlier.is_some() => rustix::net::connect_unspec(&self.ip.socket)?,
            None => {}
        }
        self.state = State::Bound(peer);
        Ok(())
    }

    pub fn datagrams(&self, network: &host::Network, direction: Direction) -> Outcome<Arc<Datagrams>> {
        let (peer, is_listening) = (self.peer()?, network.may_listen(self.ip.own_address()?));
        Ok(Arc::new(Datagrams { ip: self.ip.clone(), direction, peer, is_listening, senders: self.senders.clone() }))
    }
}

impl Pollable for Datagrams {
    fn condition(&self, _: &Waker) -> Condition<'_> {
        Condition::Descriptor(self.ip.socket.as_fd(), self.direction)
    }
}

impl Datagrams {
    /// `None` for a datagram that the program may not see.
    pub fn receive(&self, network: &host::Network) -> io::Result<Option<IncomingDatagram>> {
        let mut buffer = Vec::with_capacity(LARGEST_DATAGRAM);
        let (_, _, from) = rustix::net::recvfrom(
            &self.ip.socket,
            rustix::buffer::spare_capacity(&mut buffer),
            rustix::net::RecvFlags::empty(),
        )?;
        let from = from.and_then(|from| SocketAddr::try_from(from).ok());
        let Some(from) =
            from.filter(|&from| self.peer.map_or(self.is_listening || network.may_connect(from), |peer| peer == from))
        else {
            return Ok(None);
        };
        let mut senders = lock(&self.senders);
        if senders.len() == MOST_SENDERS {
            senders.clear();
        }
        senders.insert(from);
        Ok(Some(IncomingDatagram { data: buffer.to_vec(), remote_address: from.into() }))
    }

    /// Tells whether there was room for it.
    pub fn send(
        &self,
        network: &host::Network,
        OutgoingDatagram { data, remote_address }: &OutgoingDatagram,
    ) -> Outcome<bool> {
        let named = remote_address.map(|address| address.remote(self.ip.family)).transpose()?;
        let to = named
            .or(self.peer)
            .filter(|&to| self.peer.is_none_or(|peer| peer == to))
            .ok_or(ErrorCode::InvalidArgument)?;
        require(
            self.peer.is_some() || network.may_connect(to) || lock(&self.senders).contains(&to),
            ErrorCode::AccessDenied,
        )?;
        match self.ip.socket.send_to(data, &to.into()) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(false),
            sent => Ok(sent.map(|_| true)?),
        }
    }
}

impl Host<'_> {
    fn udp(&self, handle: &Handle) -> Result<&IpSocket> {
        Ok(&self.table.get(handle)?.ip)
    }
}

/// The type, and the functions that both versions have.
pub fn add<T: WasiView + 'static, C: Recode<ErrorCode>>(udp: &mut Interface<T>) -> Result<()> {
    udp.resource::<UdpSocket>("udp-socket")?;
    functions! { udp, host:
        "[method]udp-socket.(get-)local-address"(this: Handle) -> IpSocketAddress, ErrorCode => C {
            require(matches!(host.table.get(&this)?.state, State::Bound(_)), ErrorCode::InvalidState)?;
            host.udp(&this)?.own_address()?.into()
        }
        "[method]udp-socket.(get-)remote-address"(this: Handle) -> IpSocketAddress, ErrorCode => C { host.udp(&this)?.peer_address()? }
        "[method]udp-socket.(get-)address-family"(this: Handle) -> Family { host.udp(&this)?.family }
        "[method]udp-socket.(get-)unicast-hop-limit"(this: Handle) -> u8, ErrorCode => C { host.udp(&this)?.hop_limit()? }
        "[method]udp-socket.set-unicast-hop-limit"(this: Handle, hops: u8) -> (), ErrorCode => C { host.udp(&this)?.set_hop_limit(hops)? }
        "[method]udp-socket.(get-)receive-buffer-size"(this: Handle) -> u64, ErrorCode => C { host.udp(&this)?.buffer_size(Socket::recv_buffer_size)? }
        "[method]udp-socket.set-receive-buffer-size"(this: Handle, bytes: u64) -> (), ErrorCode => C {
            host.udp(&this)?.set_buffer_size(Socket::set_recv_buffer_size, bytes)?
        }
        "[method]udp-socket.(get-)send-buffer-size"(this: Handle) -> u64, ErrorCode => C { host.udp(&this)?.buffer_size(Socket::send_buffer_size)? }
        "[method]udp-socket.set-send-buffer-size"(this: Handle, bytes: u64) -> (), ErrorCode => C {
            host.udp(&this)?.set_buffer_size(Socket::set_send_buffer_size, bytes)?
        }
    }
    Ok(())
}
