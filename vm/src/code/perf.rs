//! Makes native code known to Linux's `perf`. Profiling is no reason to fail, so a file that cannot be written is left out.
//!
//! A *map* has a line of text for each function. A *dump* also has its instructions, in the format that `perf` describes in
//! `jitdump-specification.txt`.

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::sync::{LazyLock, Mutex};

use patchpoint_optimizer::EnteredAt;

use crate::ProfilingStrategy;
use crate::error::Printable;
use crate::module::Decoded;
use crate::sys::{allows_file_size, lock, monotonic_nanos, show_to_perf};

const DUMP_MAGIC: u32 = 0x4a69_5444;
const DUMP_HEADER_BYTES: u32 = 40;
/// The processor's number in ELF.
const MACHINE: u32 = if cfg!(target_arch = "aarch64") { 183 } else { 62 };
const CODE_LOAD: u32 = 0;

/// The process has one of each, whatever its engines. The dump comes with the number of its functions.
static MAP: LazyLock<Option<Mutex<File>>> = LazyLock::new(|| {
    let path = format!("/tmp/perf-{}.map", std::process::id());
    OpenOptions::new().append(true).create(true).open(path).ok().map(Mutex::new)
});
static DUMP: LazyLock<Option<Mutex<(File, u64)>>> = LazyLock::new(|| start_dump().map(|file| Mutex::new((file, 0))));

/// Tells of a function's code, which is at its final address.
pub(super) fn announce(strategy: ProfilingStrategy, module: &Decoded, index: u32, entry: EnteredAt, code: &[u8]) {
    let name = || {
        let name = module.function_name(index).map_or(format!("function {index}"), |name| Printable(name).to_string());
        if let EnteredAt::Patchpoint(offset) = entry { format!("{name} at {offset:#x}") } else { name }
    };
    let (address, length) = (code.as_ptr().addr() as u64, code.len() as u64);
    match strategy {
        ProfilingStrategy::PerfMap => {
            let Some(map) = &*MAP else { return };
            append(&lock(map), format!("{address:x} {length:x} {}\n", name()).as_bytes());
        }
        ProfilingStrategy::JitDump => {
            let Some(dump) = &*DUMP else { return };
            let (file, count) = &mut *lock(dump);
            let (name, process) = (name() + "\0", std::process::id());
            let (ids, place) =
                ([process; 2].map(u32::to_ne_bytes), [address, address, length, *count].map(u64::to_ne_bytes));
            let body =
                [&monotonic_nanos().to_ne_bytes(), ids.as_flattened(), place.as_flattened(), name.as_bytes(), code]
                    .concat();
            let head = [CODE_LOAD, (2 * size_of::<u32>() + body.len()) as u32].map(u32::to_ne_bytes);
            append(file, &[head.as_flattened(), &body].concat());
            *count += 1;
        }
        _ => {}
    }
}

fn start_dump() -> Option<File> {
    let path = format!("jit-{}.dump", std::process::id());
    // One that an earlier process left may be a link.
    let _ = std::fs::remove_file(&path);
    let file = OpenOptions::new().read(true).append(true).create_new(true).open(path).ok()?;
    let fields = [DUMP_MAGIC, 1, DUMP_HEADER_BYTES, MACHINE, 0, std::process::id()].map(u32::to_ne_bytes);
    append(&file, &[fields.as_flattened(), [monotonic_nanos(), 0].map(u64::to_ne_bytes).as_flattened()].concat());
    show_to_perf(&file);
    Some(file)
}

fn append(mut file: &File, bytes: &[u8]) {
    if file.metadata().is_ok_and(|written| allows_file_size(written.len() + bytes.len() as u64)) {
        let _ = file.write_all(bytes);
    }
}
