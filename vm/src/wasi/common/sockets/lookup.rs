//! Looking names up.

use std::net::{IpAddr, ToSocketAddrs};
use std::sync::Arc;

use super::{ErrorCode, Outcome, require};
use crate::Result;
use crate::wasi::common::background::Job;
use crate::wasi::host;
use crate::wasi::host::Target;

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

pub type Lookup = Arc<Job<Result<std::vec::IntoIter<IpAddr>, ErrorCode>>>;

/// A name that is not granted gets the code `denied`.
pub fn start(network: &Arc<host::Network>, name: &str, denied: ErrorCode) -> Outcome<Lookup> {
    Ok(Arc::new(match Target::parse(name).ok_or(ErrorCode::InvalidArgument)? {
        Target::Address(address) => Job::done(Ok(vec![address].into_iter())),
        Target::Name(name) => {
            require(network.may_look_up(&name), denied)?;
            Job::start(resolve(network.clone(), name))?
        }
    }))
}
