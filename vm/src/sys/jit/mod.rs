//! What native code needs of x86-64 Linux: memory to live in, memories whose bounds the processor checks, a handler for
//! its faults, and files to be cached in.

mod build_id;
mod code_memory;
mod memory_image;
mod private_file;
mod reservation;
mod signals;
mod wrapping;

#[cfg(feature = "inspect")]
pub(crate) use signals::is_registered;

use std::fs::File;
use std::io;

use rustix::process::{Resource, getrlimit};

pub(crate) use build_id::build_id;
pub(crate) use code_memory::{CodeMemory, CodeWriter};
pub(crate) use private_file::{attribute, create_private_folder, open_private_file, set_attribute};
pub(crate) use memory_image::MemoryImage;
pub(crate) use reservation::Reservation;

/// The instruction set of native code, and the extensions that [`runs_native_code`] asks for.
pub(crate) const PROCESSOR_FEATURES: &[&str] = &["x86-64", "avx2", "bmi1", "bmi2", "lzcnt", "popcnt"];

/// Whether this processor has every instruction that the back end emits.
pub(crate) fn runs_native_code() -> bool {
    use std::arch::is_x86_feature_detected as has;
    has!("avx2") && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("popcnt")
}

/// The processor's family, model and stepping.
pub(crate) fn processor_signature() -> u32 {
    std::arch::x86_64::__cpuid(1).eax
}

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
