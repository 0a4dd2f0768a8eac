//! Listing a directory.
//!
//! A listing is read whole when the program starts it, and a cookie is an index into that copy. So whatever the size of
//! the program's buffer, and whatever is created or deleted meanwhile, each entry comes exactly once.

use std::sync::Arc;

use super::WasiP1Ctx;
use super::failure::Outcome;
use super::filestat::encode_file_type;
use super::guest_memory::{GuestMemory, Structure};
use super::rights::Rights;
use crate::wasi::host::{self, Entries};

pub(super) fn fd_readdir(
    wasi: &mut WasiP1Ctx,
    memory: &mut GuestMemory,
    fd: u32,
    buffer: u32,
    len: u32,
    cookie: u64,
    out: u32,
) -> Outcome {
    let directory = wasi.descriptors.directory(fd, Rights::FD_READDIR)?;
    let listing = match &directory.slot().listing {
        Some(listing) if cookie != 0 => listing.clone(),
        _ => {
            let (listing, listed) =
                (Arc::new(Listing::read(directory.entries()?)?), directory.slot().descriptor.clone());
            // Another thread may have given the number to another directory meanwhile.
            wasi.descriptors.change(fd, |slot| {
                if Arc::ptr_eq(&slot.descriptor, &listed) {
                    slot.listing = Some(listing.clone());
                }
                Ok(())
            })?;
            listing
        }
    };
    // The last entry may be cut off: only a buffer that is not full tells the program that it has seen the end.
    let written = memory.write_truncated(buffer, len, listing.entries_from(cookie))?;
    memory.write_size(out, written)
}

/// A directory's entries in the form that the guest receives: each a `dirent` followed by its name.
#[derive(Default)]
pub(super) struct Listing {
    entries: Vec<u8>,
    starts: Vec<usize>,
}

impl Listing {
    fn read(entries: Entries) -> Outcome<Self> {
        let mut listing = Self::default();
        for entry in entries {
            let entry = entry.map_err(host::Error::from)?;
            let name = entry.file_name().to_bytes();
            listing.starts.push(listing.entries.len());
            let dirent = Structure::<24>::zeroed()
                .with(0, (listing.starts.len() as u64).to_le_bytes())
                .with(8, entry.ino().to_le_bytes())
                .with(16, (name.len() as u32).to_le_bytes())
                .with(20, [encode_file_type(entry.file_type())]);
            listing.entries.extend_from_slice(&dirent.0);
            listing.entries.extend_from_slice(name);
        }
        Ok(listing)
    }

    fn entries_from(&self, cookie: u64) -> &[u8] {
        let start = usize::try_from(cookie).ok().and_then(|index| self.starts.get(index));
        start.map_or(&[], |&start| &self.entries[start..])
    }
}
