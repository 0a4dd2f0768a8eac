//! `wasi:sockets`. Every socket is non-blocking, and every address is checked against the program's [grants](crate::wasi::host::Network).

pub mod addresses;
pub mod connection;
pub mod lookup;
pub mod tcp;
pub mod udp;

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use socket2::{Domain, Socket, Type};

use self::addresses::{Family, IpSocketAddress};
use super::interface::{Code, Failure};
use crate::Result;
use crate::component::{ComponentType, Lower};
use crate::wasi::host;
use crate::wasi::host::SystemError;

pub type Outcome<T> = Result<T, Failure<ErrorCode>>;

/// Those of 0.2, from which 0.3 has its own.
#[derive(Clone, Copy, Debug, ComponentType, Lower)]
#[component(enum)]
#[expect(dead_code, reason = "WASI fixes the cases")]
pub enum ErrorCode {
    Unknown,
    AccessDenied,
    NotSupported,
    InvalidArgument,
    OutOfMemory,
    Timeout,
    ConcurrencyConflict,
    NotInProgress,
    WouldBlock,
    InvalidState,
    NewSocketLimit,
    AddressNotBindable,
    AddressInUse,
    RemoteUnreachable,
    ConnectionRefused,
    ConnectionReset,
    ConnectionAborted,
    DatagramTooLarge,
    NameUnresolvable,
    TemporaryResolverFailure,
    PermanentResolverFailure,
}

impl Code for ErrorCode {
    fn of(error: host::Error) -> Self {
        let host::Error::System(error) = error else { return Self::AccessDenied };
        match error {
            SystemError::AGAIN | SystemError::INTR => Self::WouldBlock,
            SystemError::ACCESS | SystemError::PERM => Self::AccessDenied,
            SystemError::OPNOTSUPP
            | SystemError::AFNOSUPPORT
            | SystemError::PROTONOSUPPORT
            | SystemError::NOPROTOOPT => Self::NotSupported,
            SystemError::INVAL | SystemError::DESTADDRREQ => Self::InvalidArgument,
            SystemError::NOMEM | SystemError::NOBUFS => Self::OutOfMemory,
            SystemError::TIMEDOUT => Self::Timeout,
            SystemError::ALREADY => Self::ConcurrencyConflict,
            SystemError::ISCONN | SystemError::NOTCONN => Self::InvalidState,
            SystemError::MFILE | SystemError::NFILE => Self::NewSocketLimit,
            SystemError::ADDRNOTAVAIL => Self::AddressNotBindable,
            SystemError::ADDRINUSE => Self::AddressInUse,
            SystemError::HOSTUNREACH | SystemError::HOSTDOWN | SystemError::NETUNREACH | SystemError::NETDOWN => {
                Self::RemoteUnreachable
            }
            SystemError::CONNREFUSED => Self::ConnectionRefused,
            SystemError::CONNRESET => Self::ConnectionReset,
            SystemError::CONNABORTED => Self::ConnectionAborted,
            SystemError::MSGSIZE => Self::DatagramTooLarge,
            _ => Self::Unknown,
        }
    }
}

pub fn require(holds: bool, otherwise: ErrorCode) -> Result<(), ErrorCode> {
    if holds { Ok(()) } else { Err(otherwise) }
}

/// What TCP and UDP have in common.
pub struct IpSocket {
    pub socket: Socket,
    pub family: Family,
}

impl IpSocket {
    /// One for IPv6 takes no IPv4, so that an address has one spelling for the grants.
    fn new(family: Family, ty: Type) -> io::Result<Self> {
        let socket = Socket::new(if family == Family::Ipv4 { Domain::IPV4 } else { Domain::IPV6 }, ty, None)?;
        socket.set_nonblocking(true)?;
        if family == Family::Ipv6 {
            socket.set_only_v6(true)?;
        }
        Ok(Self { socket, family })
    }

    /// Where it is bound if the program does not say.
    pub fn anywhere(&self) -> SocketAddr {
        if self.family == Family::Ipv4 { (Ipv4Addr::UNSPECIFIED, 0).into() } else { (Ipv6Addr::UNSPECIFIED, 0).into() }
    }

    pub fn own_address(&self) -> Outcome<SocketAddr> {
        Ok(self.socket.local_addr()?.as_socket().ok_or(ErrorCode::Unknown)?)
    }

    pub fn peer_address(&self) -> Outcome<IpSocketAddress> {
        Ok(self.socket.peer_addr()?.as_socket().ok_or(ErrorCode::Unknown)?.into())
    }

    fn hop_limit(&self) -> io::Result<u8> {
        if self.family == Family::Ipv4 { self.socket.ttl_v4() } else { self.socket.unicast_hops_v6() }
            .map(|hops| hops as u8)
    }

    fn set_hop_limit(&self, hops: u8) -> Outcome<()> {
        let set = if self.family == Family::Ipv4 { Socket::set_ttl_v4 } else { Socket::set_unicast_hops_v6 };
        Ok(set(&self.socket, positive(hops.into(), 255)? as u32)?)
    }

    /// Linux doubles the size that it is given, by `socket(7)`.
    fn buffer_size(&self, get: fn(&Socket) -> io::Result<usize>) -> io::Result<u64> {
        Ok(get(&self.socket)? as u64 / if cfg!(target_os = "linux") { 2 } else { 1 })
    }

    fn set_buffer_size(&self, set: fn(&Socket, usize) -> io::Result<()>, bytes: u64) -> Outcome<()> {
        Ok(set(&self.socket, positive(bytes, i32::MAX as u64)? as usize)?)
    }
}

/// No option may be 0, and one that is too large is lowered.
pub fn positive(value: u64, most: u64) -> Result<u64, ErrorCode> {
    require(value > 0, ErrorCode::InvalidArgument).map(|()| value.min(most))
}
