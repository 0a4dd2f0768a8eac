//! TCP, where each step is started and then finished.

use super::Network;
use crate::Result;
use crate::component::{ComponentType, Lift, Resource};
use crate::wasi::WasiView;
use crate::wasi::common::interface::Interfaces;
use crate::wasi::common::sockets::addresses::{Family, IpSocketAddress};
use crate::wasi::common::sockets::tcp::{Handle, State, TcpSocket};
use crate::wasi::common::sockets::{ErrorCode, tcp};
use crate::wasi::host::lock;
use crate::wasi::p2::poll::Subscription;
use crate::wasi::p2::streams::{InputStream, OutputStream};

#[derive(PartialEq, ComponentType, Lift)]
#[component(enum)]
enum ShutdownType {
    Receive,
    Send,
    Both,
}

pub fn add<T: WasiView + 'static>(all: &mut Interfaces<T>) -> Result<()> {
    let mut create = all.named("sockets/tcp-create-socket")?;
    functions! { create, host:
        "create-tcp-socket"(family: Family) -> Handle, ErrorCode { host.table.push(TcpSocket::open(&host.ctx.network, family)?)? }
    }

    let mut interface = all.named("sockets/tcp")?;
    tcp::add::<T, ErrorCode>(&mut interface)?;
    functions! { interface, host:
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
            let (reader, writer) = host.tcp(&this)?.finish_connecting(&host.waiting)?;
            (host.input(reader)?, host.output(writer)?)
        }
        "[method]tcp-socket.accept"(this: Handle) -> (Handle, InputStream, OutputStream), ErrorCode {
            let (socket, (reader, writer)) = host.tcp(&this)?.accept()?;
            (host.table.push(socket)?, host.input(reader)?, host.output(writer)?)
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
    }
    Ok(())
}
