//! `--dir`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use clap::builder::{OsStringValueParser, TypedValueParser};
use patchpoint::wasi::FsPerms;

/// A directory that the program may use.
#[derive(Clone)]
pub struct Grant {
    pub host: PathBuf,
    pub guest: OsString,
    pub perms: FsPerms,
}

impl Grant {
    pub fn parser() -> impl TypedValueParser<Value = Self> {
        OsStringValueParser::new().try_map(|text| Self::parse(&text))
    }

    fn parse(text: &OsStr) -> Result<Self, &'static str> {
        let (host, rest) = split_once(text, "::").unwrap_or((text, text));
        let (guest, perms) = match split_once(rest, "::") {
            // Whoever writes one of these expects a read-only grant, and must not get a writable one.
            None if rest == "ro" && text != "ro" || rest.as_bytes().ends_with(b":ro") => {
                return Err("write HOST::GUEST::ro for read-only, or add `::rw` if this is the directory's name");
            }
            None => (rest, FsPerms::ReadWrite),
            Some((guest, access)) if access == "rw" => (guest, FsPerms::ReadWrite),
            Some((guest, access)) if access == "ro" => (guest, FsPerms::ReadOnly),
            Some(_) => return Err("after HOST::GUEST comes `::ro` for read-only, `::rw`, or nothing"),
        };
        Ok(Self { host: host.into(), guest: guest.into(), perms })
    }
}

pub fn split_once<'a>(text: &'a OsStr, separator: &str) -> Option<(&'a OsStr, &'a OsStr)> {
    let bytes = text.as_bytes();
    let at = bytes.windows(separator.len()).position(|window| window == separator.as_bytes())?;
    Some((OsStr::from_bytes(&bytes[..at]), OsStr::from_bytes(&bytes[at + separator.len()..])))
}
