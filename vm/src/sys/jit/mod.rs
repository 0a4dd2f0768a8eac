//! What native code needs of Linux: memory to live in, memories whose bounds the processor checks, a handler for
//! its faults, and files to be cached in.

mod build_id;
mod code_memory;
mod memory_image;
mod private_file;
#[cfg_attr(target_arch = "x86_64", path = "x64/mod.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
mod processor;
mod reservation;
mod signals;

#[cfg(feature = "inspect")]
pub(crate) use signals::is_registered;

use std::fs::File;
use std::io;

use rustix::process::{Resource, getrlimit};

pub(crate) use build_id::build_id;
pub(crate) use code_memory::{CodeMemory, CodeWriter};
pub(crate) use memory_image::MemoryImage;
pub(crate) use private_file::{attribute, create_private_folder, open_private_file, set_attribute};
#[cfg(target_arch = "aarch64")]
pub(crate) use processor::has_lse;
pub(crate) use processor::{processor_features, processor_signature, runs_native_code};
pub(crate) use reservation::Reservation;

/// Whether a file may have this size. Growing one past `ulimit -f` raises a signal that ends the process.
pub(crate) fn allows_file_size(bytes: u64) -> bool {
    getrlimit(Resource::Fsize).current.is_none_or(|limit| bytes <= limit)
}

/// The clock by which `perf record -k mono` stamps its samples.
pub(crate) fn monotonic_nanos() -> u64 {
    super::clock::read(libc::CLOCK_MONOTONIC).as_nanos() as u64
}

/// `perf` finds a dump of generated code by an executable mapping of it, which need not last.
pub(crate) fn show_to_perf(dump: &File) {
    use rustix::mm::{MapFlags, ProtFlags};
    let _ = super::linux::Mapping::new(1, ProtFlags::READ | ProtFlags::EXEC, MapFlags::PRIVATE, Some(dump));
}

/// A file of zeros that exists only in memory.
fn memory_file(name: &str, length: usize) -> io::Result<File> {
    if !allows_file_size(length as u64) {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let file = File::from(rustix::fs::memfd_create(name, rustix::fs::MemfdFlags::CLOEXEC)?);
    file.set_len(length as u64).map(|()| file)
}
