//! Addresses, to and from Rust's.

use std::net::{IpAddr, SocketAddr, SocketAddrV6};

use super::{ErrorCode, require};
use crate::component::{ComponentType, Lift, Lower};

#[derive(Clone, Copy, PartialEq, ComponentType, Lift, Lower)]
#[component(enum)]
pub enum Family {
    Ipv4,
    Ipv6,
}

type Octets = (u8, u8, u8, u8);
type Segments = (u16, u16, u16, u16, u16, u16, u16, u16);

#[derive(ComponentType, Lower)]
#[component(variant)]
pub enum IpAddress {
    Ipv4(Octets),
    Ipv6(Segments),
}

impl From<IpAddr> for IpAddress {
    fn from(address: IpAddr) -> Self {
        match address {
            IpAddr::V4(address) => Self::Ipv4(address.octets().into()),
            IpAddr::V6(address) => Self::Ipv6(address.segments().into()),
        }
    }
}

#[derive(Clone, Copy, ComponentType, Lift, Lower)]
#[component(variant)]
pub enum IpSocketAddress {
    Ipv4(Ipv4SocketAddress),
    Ipv6(Ipv6SocketAddress),
}

#[derive(Clone, Copy, ComponentType, Lift, Lower)]
#[component(record)]
pub struct Ipv4SocketAddress {
    port: u16,
    address: Octets,
}

#[derive(Clone, Copy, ComponentType, Lift, Lower)]
#[component(record)]
pub struct Ipv6SocketAddress {
    port: u16,
    flow_info: u32,
    address: Segments,
    scope_id: u32,
}

impl From<SocketAddr> for IpSocketAddress {
    fn from(address: SocketAddr) -> Self {
        match address {
            SocketAddr::V4(it) => Self::Ipv4(Ipv4SocketAddress { port: it.port(), address: it.ip().octets().into() }),
            SocketAddr::V6(it) => {
                let (port, flow_info, scope_id) = (it.port(), it.flowinfo(), it.scope_id());
                Self::Ipv6(Ipv6SocketAddress { port, flow_info, address: it.ip().segments().into(), scope_id })
            }
        }
    }
}

impl IpSocketAddress {
    /// For a socket of this family. IPv4 inside IPv6 is refused.
    pub fn local(self, family: Family) -> Result<SocketAddr, ErrorCode> {
        let address = match (self, family) {
            (Self::Ipv4(it), Family::Ipv4) => (<[u8; 4]>::from(it.address), it.port).into(),
            (Self::Ipv6(it), Family::Ipv6) => SocketAddr::from(SocketAddrV6::new(
                <[u16; 8]>::from(it.address).into(),
                it.port,
                it.flow_info,
                it.scope_id,
            )),
            _ => return Err(ErrorCode::InvalidArgument),
        };
        require(address.ip().to_canonical() == address.ip(), ErrorCode::InvalidArgument).map(|()| address)
    }

    /// The same, which must have a host and a port.
    pub fn remote(self, family: Family) -> Result<SocketAddr, ErrorCode> {
        let address = self.local(family)?;
        require(!address.ip().is_unspecified() && address.port() != 0, ErrorCode::InvalidArgument).map(|()| address)
    }
}
