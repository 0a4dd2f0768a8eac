//! What a program may do on the network. By default that is nothing.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::str::FromStr;
use std::sync::Mutex;

use hashbrown::HashSet;

use super::lock;
use crate::error::Printable;
use crate::{Error, format_err};

/// A host, and one of its ports or all. It is read from text such as `example.org`, `127.0.0.1:5432` or `[::1]:80`.
#[derive(Clone, Debug)]
pub struct Endpoint {
    target: Target,
    port: Option<u16>,
}

impl Endpoint {
    /// Whether the host is an address, and not a name.
    pub fn is_address(&self) -> bool {
        matches!(self.target, Target::Address(_))
    }

    fn covers(&self, target: &Target, port: u16) -> bool {
        self.target == *target && self.port.is_none_or(|own| own == port)
    }
}

impl FromStr for Endpoint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let wrong = || {
            format_err!("`{}` is not a host with or without a port, such as example.org:443 or [::1]", Printable(text))
        };
        Target::parse_with_port(text).map(|(target, port)| Self { target, port }).ok_or_else(wrong)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Address(IpAddr),
    /// In lower case.
    Name(String),
}

impl Target {
    pub fn parse(text: &str) -> Option<Self> {
        let in_brackets = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')?.parse::<Ipv6Addr>().ok());
        if let Some(address) = in_brackets.map(IpAddr::from).or(text.parse().ok()) {
            return Some(Self::Address(address.to_canonical()));
        }
        let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
        (is_plain && (1..=254).contains(&text.len())).then(|| Self::Name(text.to_ascii_lowercase()))
    }

    pub fn parse_with_port(text: &str) -> Option<(Self, Option<u16>)> {
        if let Some(target) = Self::parse(text) {
            return Some((target, None));
        }
        let (host, port) = text.rsplit_once(':').filter(|(host, _)| host.starts_with('[') || !host.contains(':'))?;
        Some((Self::parse(host)?, Some(port.parse().ok()?)))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Address(address) => address.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Protocol {
    Tcp,
    Udp,
}

#[derive(Debug, Default)]
pub struct Network {
    /// Every address, to connect to and to listen at.
    pub is_inherited: bool,
    /// For each [`Protocol`]. Unless it is said, sockets can be opened if any address is granted.
    pub protocols: [Option<bool>; 2],
    pub looks_up_any_name: bool,
    /// HTTP to any host, or to none. Unless it is said, to those that are granted.
    pub http: Option<bool>,
    pub remote: Vec<Endpoint>,
    pub local: Vec<Endpoint>,
    /// The addresses that the granted names have turned out to have, with the ports of those grants.
    resolved: Mutex<HashSet<(IpAddr, Option<u16>)>>,
}

impl Network {
    pub fn may_open(&self, protocol: Protocol) -> bool {
        self.protocols[protocol as usize].unwrap_or(true)
    }

    pub fn may_connect(&self, address: SocketAddr) -> bool {
        let is_resolved = |port| lock(&self.resolved).contains(&(address.ip(), port));
        self.covers(&self.remote, &Target::Address(address.ip()), address.port())
            || is_resolved(None)
            || is_resolved(Some(address.port()))
    }

    pub fn may_listen(&self, address: SocketAddr) -> bool {
        self.covers(&self.local, &Target::Address(address.ip()), address.port())
    }

    /// A client may bind to a port of the system's choice. Nothing reaches it there unless it may listen too.
    pub fn may_bind(&self, address: SocketAddr) -> bool {
        self.may_listen(address) || address.port() == 0 && !self.remote.is_empty()
    }

    pub fn may_request(&self, target: &Target, port: u16) -> bool {
        self.http.unwrap_or_else(|| self.covers(&self.remote, target, port))
    }

    pub fn may_look_up(&self, name: &str) -> bool {
        self.looks_up_any_name || self.grants_of(name).count() > 0
    }

    /// Comes after a name was looked up.
    pub fn note_addresses(&self, name: &str, addresses: &[IpAddr]) {
        lock(&self.resolved)
            .extend(self.grants_of(name).flat_map(|grant| addresses.iter().map(|&address| (address, grant.port))));
    }

    fn grants_of(&self, name: &str) -> impl Iterator<Item = &Endpoint> {
        self.remote.iter().filter(move |grant| matches!(&grant.target, Target::Name(own) if own == name))
    }

    fn covers(&self, grants: &[Endpoint], target: &Target, port: u16) -> bool {
        self.is_inherited || grants.iter().any(|grant| grant.covers(target, port))
    }
}
