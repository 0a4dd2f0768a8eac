//! The socket calls. Preview 1 has no call that makes a socket and a context grants none, so each can only say what is
//! wrong with its descriptor.

use super::WasiP1Ctx;
use super::failure::{Errno, Outcome};
use super::guest_memory::GuestMemory;
use super::rights::Rights;
use crate::wasi::host::FileType;

fn refuse(wasi: &WasiP1Ctx, fd: u32) -> Outcome {
    match wasi.descriptors.get(fd, Rights::empty())?.file_type() {
        // A standard stream may be a socket, but it was granted only for reading or writing.
        FileType::Socket => Err(Errno::NOTCAPABLE.into()),
        _ => Err(Errno::NOTSOCK.into()),
    }
}

pub(super) fn sock_accept(wasi: &mut WasiP1Ctx, _: &mut GuestMemory, fd: u32, _flags: u32, _out: u32) -> Outcome {
    refuse(wasi, fd)
}

#[expect(clippy::too_many_arguments, reason = "WASI fixes the signature")]
pub(super) fn sock_recv(
    wasi: &mut WasiP1Ctx,
    _: &mut GuestMemory,
    fd: u32,
    _buffers: u32,
    _count: u32,
    _flags: u32,
    _size_out: u32,
    _flags_out: u32,
) -> Outcome {
    refuse(wasi, fd)
}

pub(super) fn sock_send(
    wasi: &mut WasiP1Ctx,
    _: &mut GuestMemory,
    fd: u32,
    _buffers: u32,
    _count: u32,
    _flags: u32,
    _out: u32,
) -> Outcome {
    refuse(wasi, fd)
}

pub(super) fn sock_shutdown(wasi: &mut WasiP1Ctx, _: &mut GuestMemory, fd: u32, _how: u32) -> Outcome {
    refuse(wasi, fd)
}
