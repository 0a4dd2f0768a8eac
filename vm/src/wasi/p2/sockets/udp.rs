//! UDP sockets. One that is bound where the program may listen takes datagrams from anyone, and can answer them. Any other exchanges
//! them only with the addresses that the program may connect to.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};
use std::task::Waker;

use hashbrown::HashSet;
use socket2::{Socket, Type};

use super::addresses::{Family, IpSocketAddress};
use super::{ErrorCode, IpSocket, Network, Outcome, require};
use crate::component::{ComponentType, Lift, Lower, Resource};
use crate::wasi::WasiView;
use crate::wasi::host::{self, Direction, Protocol, lock};
use crate::wasi::p2::background::Job;
use crate::wasi::p2::interface::{Host, Interfaces};
use crate::wasi::p2::poll::{Condition, Pollable, Subscription};
use crate::{Result, bail};

const LARGEST_DATAGRAM: usize = 1 << 16;

/// The most datagrams that one call moves.
const BATCH: usize = 16;

/// So many senders are remembered, and then they are forgotten.
const MOST_SENDERS: usize = 1 << 16;

struct UdpSocket {
    ip: Arc<IpSocket>,
    state: State,
    senders: Arc<Mutex<HashSet<SocketAddr>>>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Unbound,
    Binding,
    /// With its peer, if it has one.
    Bound(Option<SocketAddr>),
}

/// One of its two streams.
struct Datagrams {
    ip: Arc<IpSocket>,
    direction: Direction,
    peer: Option<SocketAddr>,
    is_listening: bool,
    senders: Arc<Mutex<HashSet<SocketAddr>>>,
}

struct Incoming(Arc<Datagrams>);
struct Outgoing(Arc<Datagrams>);

#[derive(ComponentType, Lower)]
#[component(record)]
struct IncomingDatagram {
    data: Vec<u8>,
    remote_address: IpSocketAddress,
}

#[derive(ComponentType, Lift)]
#[component(record)]
struct OutgoingDatagram {
    data: Vec<u8>,
    remote_address: Option<IpSocketAddress>,
}

type Handle = Resource<UdpSocket>;

impl Pollable for Datagrams {
    fn condition(&self, _: &Waker) -> Condition<'_> {
        Condition::Descriptor(self.ip.socket.as_fd(), self.direction)
    }
}

impl Datagrams {
    /// `None` for a datagram that the program may not see.
    fn receive(&self, network: &host::Network) -> io::Result<Option<IncomingDatagram>> {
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

    fn send(
        &self,
        network: &host::Network,
        OutgoingDatagram { data, remote_address }: OutgoingDatagram,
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
        match self.ip.socket.send_to(&data, &to.into()) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(false),
            sent => Ok(sent.map(|_| true)?),
        }
    }
}

impl Host<'_> {
    fn udp(&self, handle: &Handle) -> Result<&IpSocket> {
        Ok(&self.table.get(handle)?.ip)
    }

    fn datagram_streams(&mut self, handle: &Handle, peer: Option<IpSocketAddress>) -> Outcome<[Arc<Datagrams>; 2]> {
        let (UdpSocket { ip, state, senders }, network) = (self.table.get_mut(handle)?, &self.ctx.network);
        let State::Bound(earlier) = *state else { return Err(ErrorCode::InvalidState.into()) };
        let peer = peer.map(|address| address.remote(ip.family)).transpose()?;
        match peer {
            Some(peer) => {
                require(network.may_connect(peer) || lock(senders).contains(&peer), ErrorCode::AccessDenied)?;
                ip.socket.connect(&peer.into())?;
            }
            None if earlier.is_some() => rustix::net::connect_unspec(&ip.socket).map_err(host::Error::from)?,
            None => {}
        }
        *state = State::Bound(peer);
        let is_listening = network.may_listen(ip.own_address()?);
        let stream =
            |direction| Arc::new(Datagrams { ip: ip.clone(), direction, peer, is_listening, senders: senders.clone() });
        Ok([Direction::Read, Direction::Write].map(stream))
    }
}

pub fn add<T: WasiView + 'static>(all: &mut Interfaces<T>) -> Result<()> {
    let mut create = all.named("sockets/udp-create-socket")?;
    functions! { create, host:
        "create-udp-socket"(family: Family) -> Handle, ErrorCode {
            require(host.ctx.network.may_open(Protocol::Udp), ErrorCode::AccessDenied)?;
            host.table.push(UdpSocket { ip: Arc::new(IpSocket::new(family, Type::DGRAM)?), state: State::Unbound, senders: Arc::default() })?
        }
    }

    let mut udp = all.named("sockets/udp")?;
    udp.resource::<UdpSocket>("udp-socket")?;
    udp.resource::<Incoming>("incoming-datagram-stream")?;
    udp.resource::<Outgoing>("outgoing-datagram-stream")?;
    functions! { udp, host:
        "[method]udp-socket.start-bind"(this: Handle, _network: Resource<Network>, address: IpSocketAddress) -> (), ErrorCode {
            let socket = host.table.get_mut(&this)?;
            require(socket.state != State::Binding, ErrorCode::ConcurrencyConflict)?;
            require(socket.state == State::Unbound, ErrorCode::InvalidState)?;
            let address = address.local(socket.ip.family)?;
            require(host.ctx.network.may_bind(address), ErrorCode::AccessDenied)?;
            socket.ip.socket.bind(&address.into())?;
            socket.state = State::Binding;
        }
        "[method]udp-socket.finish-bind"(this: Handle) -> (), ErrorCode {
            let socket = host.table.get_mut(&this)?;
            require(socket.state == State::Binding, ErrorCode::NotInProgress)?;
            socket.state = State::Bound(None);
        }
        "[method]udp-socket.stream"(this: Handle, peer: Option<IpSocketAddress>) -> (Resource<Incoming>, Resource<Outgoing>), ErrorCode {
            let [incoming, outgoing] = host.datagram_streams(&this, peer)?;
            (host.table.push(Incoming(incoming))?, host.table.push(Outgoing(outgoing))?)
        }
        "[method]udp-socket.subscribe"(_this: Handle) -> Resource<Subscription> { host.subscribe(Arc::new(Job::done(())))? }
        "[method]udp-socket.local-address"(this: Handle) -> IpSocketAddress, ErrorCode {
            require(matches!(host.table.get(&this)?.state, State::Bound(_)), ErrorCode::InvalidState)?;
            host.udp(&this)?.own_address()?.into()
        }
        "[method]udp-socket.remote-address"(this: Handle) -> IpSocketAddress, ErrorCode { host.udp(&this)?.peer_address()? }
        "[method]udp-socket.address-family"(this: Handle) -> Family { host.udp(&this)?.family }
        "[method]udp-socket.unicast-hop-limit"(this: Handle) -> u8, ErrorCode { host.udp(&this)?.hop_limit()? }
        "[method]udp-socket.set-unicast-hop-limit"(this: Handle, hops: u8) -> (), ErrorCode { host.udp(&this)?.set_hop_limit(hops)? }
        "[method]udp-socket.receive-buffer-size"(this: Handle) -> u64, ErrorCode { host.udp(&this)?.buffer_size(Socket::recv_buffer_size)? }
        "[method]udp-socket.set-receive-buffer-size"(this: Handle, bytes: u64) -> (), ErrorCode {
            host.udp(&this)?.set_buffer_size(Socket::set_recv_buffer_size, bytes)?
        }
        "[method]udp-socket.send-buffer-size"(this: Handle) -> u64, ErrorCode { host.udp(&this)?.buffer_size(Socket::send_buffer_size)? }
        "[method]udp-socket.set-send-buffer-size"(this: Handle, bytes: u64) -> (), ErrorCode {
            host.udp(&this)?.set_buffer_size(Socket::set_send_buffer_size, bytes)?
        }

        "[method]incoming-datagram-stream.receive"(this: Resource<Incoming>, most: u64) -> Vec<IncomingDatagram>, ErrorCode {
            let (stream, mut received) = (&host.table.get(&this)?.0, Vec::new());
            for _ in 0..most.min(BATCH as u64) {
                match stream.receive(&host.ctx.network) {
                    Err(error) if error.kind() == ErrorKind::WouldBlock || !received.is_empty() => break,
                    datagram => received.extend(datagram?),
                }
            }
            received
        }
        "[method]incoming-datagram-stream.subscribe"(this: Resource<Incoming>) -> Resource<Subscription> {
            host.subscribe(host.table.get(&this)?.0.clone())?
        }
        "[method]outgoing-datagram-stream.check-send"(this: Resource<Outgoing>) -> u64, ErrorCode {
            if host.waiting.is_ready(&*host.table.get(&this)?.0)? { BATCH as u64 } else { 0 }
        }
        "[method]outgoing-datagram-stream.send"(this: Resource<Outgoing>, datagrams: Vec<OutgoingDatagram>) -> u64, ErrorCode {
            if datagrams.len() > BATCH {
                bail!("{} datagrams exceed what check-send permits", datagrams.len());
            }
            let (stream, mut count) = (&host.table.get(&this)?.0, 0);
            for datagram in datagrams {
                match stream.send(&host.ctx.network, datagram) {
                    Ok(true) => count += 1,
                    Err(failure) if count == 0 => return Err(failure),
                    _ => break,
                }
            }
            count
        }
        "[method]outgoing-datagram-stream.subscribe"(this: Resource<Outgoing>) -> Resource<Subscription> {
            host.subscribe(host.table.get(&this)?.0.clone())?
        }
    }
    Ok(())
}
