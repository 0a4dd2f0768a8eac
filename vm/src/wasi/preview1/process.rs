//! Calls about the process itself: arguments, variables, random bytes and scheduling.

use super::WasiP1Ctx;
use super::failure::{Errno, Outcome};
use super::guest_memory::GuestMemory;

/// A list of strings in the form that the guest receives: end to end, each followed by a zero byte.
#[derive(Default)]
pub(super) struct Strings {
    text: Vec<u8>,
    starts: Vec<usize>,
}

impl Strings {
    /// Each string is given as the parts that make it up.
    pub fn new<'a, const PARTS: usize>(strings: impl Iterator<Item = [&'a [u8]; PARTS]>) -> Self {
        let mut list = Self::default();
        for parts in strings {
            list.starts.push(list.text.len());
            list.text.extend(parts.into_iter().flatten());
            list.text.push(0);
        }
        list
    }

    fn write_sizes(&self, memory: &mut GuestMemory, count_out: u32, size_out: u32) -> Outcome {
        memory.write_size(count_out, self.starts.len())?;
        memory.write_size(size_out, self.text.len())
    }

    fn write(&self, memory: &mut GuestMemory, pointers: u32, text: u32) -> Outcome {
        memory.write(text, &self.text)?;
        // The text fitted in the guest's memory, so no address within it overflows.
        let addresses: Vec<_> = self.starts.iter().map(|&start| (text + start as u32).to_le_bytes()).collect();
        memory.write(pointers, addresses.as_flattened())
    }
}

pub(super) fn args_get(wasi: &mut WasiP1Ctx, memory: &mut GuestMemory, pointers: u32, text: u32) -> Outcome {
    wasi.arguments.write(memory, pointers, text)
}

pub(super) fn args_sizes_get(wasi: &mut WasiP1Ctx, memory: &mut GuestMemory, count_out: u32, size_out: u32) -> Outcome {
    wasi.arguments.write_sizes(memory, count_out, size_out)
}

pub(super) fn environ_get(wasi: &mut WasiP1Ctx, memory: &mut GuestMemory, pointers: u32, text: u32) -> Outcome {
    wasi.environment.write(memory, pointers, text)
}

pub(super) fn environ_sizes_get(
    wasi: &mut WasiP1Ctx,
    memory: &mut GuestMemory,
    count_out: u32,
    size_out: u32,
) -> Outcome {
    wasi.environment.write_sizes(memory, count_out, size_out)
}

/// A program has no signal handlers, and may not signal its host.
pub(super) fn proc_raise(_: &mut WasiP1Ctx, _: &mut GuestMemory, _signal: u32) -> Outcome {
    Err(Errno::NOTSUP.into())
}

pub(super) fn random_get(wasi: &mut WasiP1Ctx, memory: &mut GuestMemory, buffer: u32, len: u32) -> Outcome {
    memory.fill(buffer, len, |bytes| Ok(wasi.sources.fill_randomly(bytes, &wasi.deadline)?))
}

pub(super) fn sched_yield(_: &mut WasiP1Ctx, _: &mut GuestMemory) -> Outcome {
    std::thread::yield_now();
    Ok(())
}
