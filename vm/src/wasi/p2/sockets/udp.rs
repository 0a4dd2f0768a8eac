//! UDP, with its two streams of datagrams.

use std::io::ErrorKind;
use std::sync::Arc;

use super::Network;
use crate::component::Resource;
use crate::wasi::WasiView;
use crate::wasi::common::background::Job;
use crate::wasi::common::interface::Interfaces;
use crate::wasi::common::sockets::addresses::{Family, IpSocketAddress};
use crate::wasi::common::sockets::udp::{Datagrams, Handle, IncomingDatagram, OutgoingDatagram, State, UdpSocket};
use crate::wasi::common::sockets::{ErrorCode, require, udp};
use crate::wasi::host::Direction;
use crate::wasi::p2::poll::Subscription;
use crate::{Result, bail};

/// The most datagrams that one call moves.
const BATCH: usize = 16;

struct Incoming(Arc<Datagrams>);
struct Outgoing(Arc<Datagrams>);

pub fn add<T: WasiView + 'static>(all: &mut Interfaces<T>) -> Result<()> {
    let mut create = all.named("sockets/udp-create-socket")?;
    functions! { create, host:
        "create-udp-socket"(family: Family) -> Handle, ErrorCode { host.table.push(UdpSocket::open(&host.ctx.network, family)?)? }
    }

    let mut interface = all.named("sockets/udp")?;
    udp::add::<T, ErrorCode>(&mut interface)?;
    interface.resource::<Incoming>("incoming-datagram-stream")?;
    interface.resource::<Outgoing>("outgoing-datagram-stream")?;
    functions! { interface, host:
        "[method]udp-socket.start-bind"(this: Handle, _network: Resource<Network>, address: IpSocketAddress) -> (), ErrorCode {
            host.table.get_mut(&this)?.bind(&host.ctx.network, address, State::Binding)?
        }
        "[method]udp-socket.finish-bind"(this: Handle) -> (), ErrorCode {
            let socket = host.table.get_mut(&this)?;
            require(socket.state == State::Binding, ErrorCode::NotInProgress)?;
            socket.state = State::Bound(None);
        }
        "[method]udp-socket.stream"(this: Handle, peer: Option<IpSocketAddress>) -> (Resource<Incoming>, Resource<Outgoing>), ErrorCode {
            let (socket, network) = (host.table.get_mut(&this)?, &host.ctx.network);
            socket.set_peer(network, peer)?;
            let (incoming, outgoing) = (socket.datagrams(network, Direction::Read)?, socket.datagrams(network, Direction::Write)?);
            (host.table.push(Incoming(incoming))?, host.table.push(Outgoing(outgoing))?)
        }
        "[method]udp-socket.subscribe"(_this: Handle) -> Resource<Subscription> { host.subscribe(Arc::new(Job::done(())))? }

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
                match stream.send(&host.ctx.network, &datagram) {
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
