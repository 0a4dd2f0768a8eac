//! The mark by which a file is known to have been written by the cache.
//!
//! A program that is granted the home folder can write, move and link the cache's files as their owner, so neither
//! their place nor their permissions prove anything. But no WASI call sets an extended attribute, and that is where the
//! seal is. It holds a hash of the file's name and header, and the header holds a hash of each piece of the rest. So:
//!
//! - a file that a program made has no seal;
//! - a genuine file under another name, or with a changed header, does not match its seal;
//! - a changed piece does not match the header.
//!
//! Each hash is taken of bytes in this process's memory, and those same bytes are then used, so changing a file between
//! two reads gains nothing. There is no secret that reading could give away.

use std::fs::File;
use std::io;

use crate::sys;

const ATTRIBUTE: &str = "user.patchpoint.seal";

/// The header's length, and the hash.
type Seal = [u8; size_of::<u32>() + blake3::OUT_LEN];

fn seal_of(name: &str, header: &[u8]) -> Seal {
    let hash = blake3::Hasher::new_keyed(blake3::hash(name.as_bytes()).as_bytes()).update(header).finalize();
    let mut seal: Seal = [0; _];
    let (length, rest) = seal.split_at_mut(size_of::<u32>());
    length.copy_from_slice(&(header.len() as u32).to_le_bytes());
    rest.copy_from_slice(hash.as_bytes());
    seal
}

/// Seals a file that is to start with `header`. It fails on a file system that has no extended attributes.
pub(super) fn apply(file: &File, name: &str, header: &[u8]) -> io::Result<()> {
    sys::set_attribute(file, ATTRIBUTE, &seal_of(name, header))
}

/// The header of a file, if it is the one that was sealed under this name.
pub(super) fn read_header(file: &File, name: &str) -> io::Result<Vec<u8>> {
    let seal: Seal = sys::attribute(file, ATTRIBUTE)?;
    let header = sys::read_range(file, 0, u32::from_le_bytes(seal.as_chunks().0[0]) as usize)?;
    if seal_of(name, &header) == seal { Ok(header) } else { Err(io::Error::other("its seal is broken")) }
}
