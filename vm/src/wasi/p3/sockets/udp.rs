//! UDP. A socket that connects or sends is bound for that, if it was not.

use super::SocketError;
use crate::Result;
use crate::component::Accessor;
use crate::wasi::common::interface::{Failure, HasWasi, Host, Interface};
use crate::wasi::common::poll::Waiting;
use crate::wasi::common::sockets::addresses::{Family, IpSocketAddress};
use crate::wasi::common::sockets::udp::{Datagrams, Handle, OutgoingDatagram, State, UdpSocket};
use crate::wasi::common::sockets::{ErrorCode, Outcome, require, udp};
use crate::wasi::host::Direction;
use crate::wasi::{WasiView, host};

/// The socket, bound.
fn bound<'h>(host: &'h mut Host, handle: &Handle) -> Outcome<(&'h mut UdpSocket, &'h host::Network)> {
    let (socket, network) = (host.table.get_mut(handle)?, &host.ctx.network);
    if socket.state == State::Unbound {
        socket.bind(network, socket.ip.anywhere().into(), State::Bound(None))?;
    }
    Ok((socket, network))
}

/// Repeats `attempt` until it gives something, whenever the socket is ready for that.
async fn transfer<T: WasiView, R>(
    accessor: &Accessor<T>,
    handle: &Handle,
    direction: Direction,
    attempt: impl Fn(&Datagrams, &host::Network) -> Outcome<Option<R>>,
) -> Outcome<R> {
    loop {
        let (datagrams, network) = accessor.wasi(|host| {
            Outcome::Ok((host.table.get(handle)?.datagrams(&host.ctx.network, direction)?, host.ctx.network.clone()))
        })?;
        match attempt(&datagrams, &network) {
            Ok(Some(result)) => return Ok(result),
            Err(Failure::Code(ErrorCode::WouldBlock)) | Ok(None) => {}
            Err(failure) => return Err(failure),
        }
        // A flood of datagrams that the program may not see must not keep the event loop here.
        tokio::task::yield_now().await;
        Waiting::concurrently(datagrams).await?;
    }
}

pub fn add<T: WasiView + 'static>(types: &mut Interface<T>) -> Result<()> {
    udp::add::<T, SocketError>(types)?;
    functions! { types, host:
        "[static]udp-socket.create"(family: Family) -> Handle, ErrorCode => SocketError { host.table.push(UdpSocket::open(&host.ctx.network, family)?)? }
        "[method]udp-socket.bind"(this: Handle, address: IpSocketAddress) -> (), ErrorCode => SocketError {
            host.table.get_mut(&this)?.bind(&host.ctx.network, address, State::Bound(None))?
        }
        "[method]udp-socket.connect"(this: Handle, peer: IpSocketAddress) -> (), ErrorCode => SocketError {
            peer.remote(host.table.get(&this)?.ip.family)?;
            bound(&mut host, &this).and_then(|(socket, network)| socket.set_peer(network, Some(peer)))?
        }
        "[method]udp-socket.disconnect"(this: Handle) -> (), ErrorCode => SocketError {
            let socket = host.table.get_mut(&this)?;
            require(matches!(socket.state, State::Bound(Some(_))), ErrorCode::InvalidState)?;
            socket.set_peer(&host.ctx.network, None)?
        }
    }
    functions! { types, accessor:
        concurrent "[method]udp-socket.send"(this: Handle, data: Vec<u8>, remote_address: Option<IpSocketAddress>) -> (), ErrorCode => SocketError {
            accessor.wasi(|mut host| bound(&mut host, &this).map(drop))?;
            let datagram = OutgoingDatagram { data, remote_address };
            transfer(accessor, &this, Direction::Write, |socket, network| Ok(socket.send(network, &datagram)?.then_some(()))).await?
        }
        concurrent "[method]udp-socket.receive"(this: Handle) -> (Vec<u8>, IpSocketAddress), ErrorCode => SocketError {
            let datagram = transfer(accessor, &this, Direction::Read, |socket, network| Ok(socket.receive(network)?)).await?;
            (datagram.data, datagram.remote_address)
        }
    }
    Ok(())
}
