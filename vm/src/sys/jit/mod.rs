//! What native code needs of x86-64 Linux: memory to live in, memories whose bounds the processor checks, and a handler
//! for its faults.

mod code_memory;
mod reservation;
mod signals;

use std::fs::File;
use std::io;

use rustix::process::{Resource, getrlimit};

pub(crate) use code_memory::{CodeMemory, CodeWriter};
pub(crate) use reservation::{MemoryImage, Reservation};

/// Whether this processor has every instruction that the back end emits.
pub(crate) fn runs_native_code() -> bool {
    use std::arch::is_x86_feature_detected as has;
    has!("avx2") && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("popcnt")
}

/// Whether a file may have this size. Growing one past `ulimit -f` raises a signal that ends the process.
pub(crate) fn allows_file_size(bytes: u64) -> bool {
    getrlimit(Resource::Fsize).current.is_none_or(|limit| bytes <= limit)
}

/// A file of zeros that exists only in memory.
fn memory_file(name: &str, length: usize) -> io::Result<File> {
    if !allows_file_size(length as u64) {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let file = File::from(rustix::fs::memfd_create(name, rustix::fs::MemfdFlags::CLOEXEC)?);
    file.set_len(length as u64).map(|()| file)
}
