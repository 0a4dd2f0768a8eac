//! `wasi:sockets`.

mod lookup;
mod tcp;
mod udp;

use crate::Result;
use crate::component::Resource;
use crate::wasi::WasiView;
use crate::wasi::common::interface::Interfaces;

/// There is one network, so the handle stands for nothing.
struct Network;

pub fn add<T: WasiView + 'static>(all: &mut Interfaces<T>) -> Result<()> {
    all.named("sockets/network")?.resource::<Network>("network")?;
    let mut instance = all.named("sockets/instance-network")?;
    functions! { instance, host: "instance-network"() -> Resource<Network> { host.table.push(Network)? } }
    [tcp::add, udp::add, lookup::add].into_iter().try_for_each(|add| add(all))
}
