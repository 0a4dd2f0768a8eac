//! Looking names up.

use std::net::{IpAddr, ToSocketAddrs};
use std::sync::Arc;
use std::task::Waker;

use super::addresses::IpAddress;
use super::{ErrorCode, Network, require};
use crate::Result;
use crate::component::Resource;
use crate::wasi::WasiView;
use crate::wasi::host::{self, Target};
use crate::wasi::p2::background::Job;
use crate::wasi::p2::interface::Interfaces;
use crate::wasi::p2::poll::Subscription;

type Lookup = Arc<Job<Result<std::vec::IntoIter<IpAddr>, ErrorCode>>>;

async fn resolve(network: Arc<host::Network>, name: String) -> Result<std::vec::IntoIter<IpAddr>, ErrorCode> {
    let query = (name.clone(), 0);
    let found = tokio::task::spawn_blocking(move || query.to_socket_addrs()).await;
    let mut addresses = Vec::new();
    for address in found.ok().and_then(Result::ok).ok_or(ErrorCode::NameUnresolvable)?.map(|it| it.ip().to_canonical())
    {
        addresses.extend(Some(address).filter(|address| !addresses.contains(address)));
    }
    network.note_addresses(&name, &addresses);
    Ok(addresses.into_iter())
}

pub fn add<T: WasiView + 'static>(all: &mut Interfaces<T>) -> Result<()> {
    let mut lookup = all.named("sockets/ip-name-lookup")?;
    lookup.resource::<Lookup>("resolve-address-stream")?;
    functions! { lookup, host:
        "resolve-addresses"(_network: Resource<Network>, name: String) -> Resource<Lookup>, ErrorCode {
            let job = match Target::parse(&name).ok_or(ErrorCode::InvalidArgument)? {
                Target::Address(address) => Job::done(Ok(vec![address].into_iter())),
                Target::Name(name) => {
                    require(host.ctx.network.may_look_up(&name), ErrorCode::PermanentResolverFailure)?;
                    Job::start(resolve(host.ctx.network.clone(), name))?
                }
            };
            host.table.push(Arc::new(job))?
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
