//! Looking names up.

use std::task::Waker;

use super::Network;
use crate::Result;
use crate::component::Resource;
use crate::wasi::WasiView;
use crate::wasi::common::interface::Interfaces;
use crate::wasi::common::sockets::ErrorCode;
use crate::wasi::common::sockets::addresses::IpAddress;
use crate::wasi::common::sockets::lookup::{Lookup, start};
use crate::wasi::p2::poll::Subscription;

pub fn add<T: WasiView + 'static>(all: &mut Interfaces<T>) -> Result<()> {
    let mut lookup = all.named("sockets/ip-name-lookup")?;
    lookup.resource::<Lookup>("resolve-address-stream")?;
    functions! { lookup, host:
        "resolve-addresses"(_network: Resource<Network>, name: String) -> Resource<Lookup>, ErrorCode {
            host.table.push(start(&host.ctx.network, &name, ErrorCode::PermanentResolverFailure)?)?
        }
        "[method]resolve-address-stream.resolve-next-address"(this: Resource<Lookup>) -> Option<IpAddress>, ErrorCode {
            let next = host.table.get(&this)?.result(Waker::noop(), |found| match found {
                Some(Ok(addresses)) => Ok(addresses.next()),
                Some(Err(code)) => Err(*code),
                None => Err(ErrorCode::Unknown),
            });
            next.ok_or(ErrorCode::WouldBlock)??.map(IpAddress::from)
        }
        "[method]resolve-address-stream.subscribe"(this: Resource<Lookup>) -> Resource<Subscription> {
            host.subscribe(host.table.get(&this)?.clone())?
        }
    }
    Ok(())
}
