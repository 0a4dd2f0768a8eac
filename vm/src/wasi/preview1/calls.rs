//! The table of calls, and the one way from WebAssembly into them.

use super::failure::{Failure, I32Exit, Outcome};
use super::guest_memory::{Bytes, GuestMemory};
use super::{
    WasiP1Ctx, clocks, descriptors, files, filestat, listing, paths, poll, process, sockets, transfer, unstable,
};
use crate::wasi::host::Deadline;
use crate::{AsContext, Caller, Error, Extern, Linker, Result, Trap};

macro_rules! define {
    (in $linker:ident, $module:ident, $context:ident: $($file:ident::$call:ident($($argument:ident: $type:ty),*);)*) => {$(
        $linker.func_wrap($module, stringify!($call), move |mut caller: Caller<'_, T>, $($argument: $type),*| {
            let deadline = Deadline::of(&caller.as_context());
            if deadline.has_ended() {
                return Err(Trap::Interrupt.into());
            }
            let (mut memory, data) = memory_and_data(&mut caller);
            let (context, name, arguments) = ($context(data), stringify!($call), [$($argument as u64),*]);
            context.deadline = deadline;
            let outcome = context.journal.before(name, &arguments, &mut memory).unwrap_or_else(|| {
                let outcome = $file::$call(context, &mut memory, $($argument),*);
                context.journal.after(name, &arguments, &memory, &outcome);
                outcome
            });
            answer(name, outcome)
        })?;
    )*};
}

/// Defines every function of `wasi_snapshot_preview1` in `linker`. `context` finds the WASI state in a store's data.
///
/// A call ends the program with an error if it is given a pointer outside the memory that its caller exports as
/// `memory`. `proc_exit` ends it with [`I32Exit`], and so does writing to a pipe that nobody reads any more. A call
/// that waits ends with [`Trap::Interrupt`] once the store's [deadline](crate::Store::set_epoch_deadline) has passed.
/// Once the store's [group](crate::ThreadGroup) has ended, every call does.
///
/// # Errors
///
/// Fails if `linker` already defines one of the names and does not allow shadowing.
pub fn add_to_linker<T: 'static>(linker: &mut Linker<T>, context: fn(&mut T) -> &mut WasiP1Ctx) -> Result<()> {
    let module = "wasi_snapshot_preview1";
    define! {
        in linker, module, context:
        files::fd_seek(fd: u32, offset: i64, whence: u32, out: u32);
        filestat::fd_filestat_get(fd: u32, out: u32);
        filestat::path_filestat_get(fd: u32, lookup: u32, path: u32, len: u32, out: u32);
        poll::poll_oneoff(subscriptions: u32, events: u32, count: u32, count_out: u32);
        sockets::sock_accept(fd: u32, flags: u32, out: u32);
    }
    add_shared_calls(linker, module, context)
}

/// Defines every function of `wasi_unstable`, the version before preview 1, as [`add_to_linker`] does those of preview 1.
/// A linker may have both, and a program that uses both sees one set of descriptors.
///
/// # Errors
///
/// Fails if `linker` already defines one of the names and does not allow shadowing.
pub fn add_unstable_to_linker<T: 'static>(linker: &mut Linker<T>, context: fn(&mut T) -> &mut WasiP1Ctx) -> Result<()> {
    let module = "wasi_unstable";
    define! {
        in linker, module, context:
        unstable::fd_seek(fd: u32, offset: i64, whence: u32, out: u32);
        unstable::fd_filestat_get(fd: u32, out: u32);
        unstable::path_filestat_get(fd: u32, lookup: u32, path: u32, len: u32, out: u32);
        unstable::poll_oneoff(subscriptions: u32, events: u32, count: u32, count_out: u32);
    }
    add_shared_calls(linker, module, context)
}

/// Defines the functions that are the same in both versions.
fn add_shared_calls<T: 'static>(
    linker: &mut Linker<T>,
    module: &str,
    context: fn(&mut T) -> &mut WasiP1Ctx,
) -> Result<()> {
    define! {
        in linker, module, context:
        process::args_get(pointers: u32, text: u32);
        process::args_sizes_get(count_out: u32, size_out: u32);
        process::environ_get(pointers: u32, text: u32);
        process::environ_sizes_get(count_out: u32, size_out: u32);
        process::proc_raise(signal: u32);
        process::random_get(buffer: u32, len: u32);
        process::sched_yield();

        clocks::clock_res_get(clock: u32, out: u32);
        clocks::clock_time_get(clock: u32, precision: u64, out: u32);

        descriptors::fd_close(fd: u32);
        descriptors::fd_fdstat_get(fd: u32, out: u32);
        descriptors::fd_fdstat_set_flags(fd: u32, flags: u32);
        descriptors::fd_fdstat_set_rights(fd: u32, base: u64, inheriting: u64);
        descriptors::fd_prestat_dir_name(fd: u32, buffer: u32, len: u32);
        descriptors::fd_prestat_get(fd: u32, out: u32);
        descriptors::fd_renumber(from: u32, to: u32);

        transfer::fd_pread(fd: u32, buffers: u32, count: u32, offset: u64, out: u32);
        transfer::fd_pwrite(fd: u32, buffers: u32, count: u32, offset: u64, out: u32);
        transfer::fd_read(fd: u32, buffers: u32, count: u32, out: u32);
        transfer::fd_write(fd: u32, buffers: u32, count: u32, out: u32);

        files::fd_advise(fd: u32, offset: u64, len: u64, advice: u32);
        files::fd_allocate(fd: u32, offset: u64, len: u64);
        files::fd_datasync(fd: u32);
        files::fd_filestat_set_size(fd: u32, size: u64);
        files::fd_sync(fd: u32);
        files::fd_tell(fd: u32, out: u32);

        filestat::fd_filestat_set_times(fd: u32, accessed: u64, modified: u64, which: u32);
        filestat::path_filestat_set_times(
            fd: u32, lookup: u32, path: u32, len: u32, accessed: u64, modified: u64, which: u32
        );

        listing::fd_readdir(fd: u32, buffer: u32, len: u32, cookie: u64, out: u32);

        paths::path_create_directory(fd: u32, path: u32, len: u32);
        paths::path_link(old_fd: u32, lookup: u32, old: u32, old_len: u32, new_fd: u32, new: u32, new_len: u32);
        paths::path_open(
            fd: u32, lookup: u32, path: u32, len: u32, how: u32, base: u64, inheriting: u64, flags: u32, out: u32
        );
        paths::path_readlink(fd: u32, path: u32, len: u32, buffer: u32, buffer_len: u32, out: u32);
        paths::path_remove_directory(fd: u32, path: u32, len: u32);
        paths::path_rename(old_fd: u32, old: u32, old_len: u32, new_fd: u32, new: u32, new_len: u32);
        paths::path_symlink(target: u32, target_len: u32, fd: u32, path: u32, len: u32);
        paths::path_unlink_file(fd: u32, path: u32, len: u32);

        sockets::sock_recv(fd: u32, buffers: u32, count: u32, flags: u32, size_out: u32, flags_out: u32);
        sockets::sock_send(fd: u32, buffers: u32, count: u32, flags: u32, out: u32);
        sockets::sock_shutdown(fd: u32, how: u32);
    }

    // The one call that has no result.
    linker.func_wrap(module, "proc_exit", |status: i32| -> Result<()> { Err(Error::new(I32Exit(status))) })?;
    Ok(())
}

/// The memory is looked up afresh for each call, since it may have grown and several instances may share the context.
fn memory_and_data<'a, T: 'static>(caller: &'a mut Caller<'_, T>) -> (GuestMemory<'a>, &'a mut T) {
    let (bytes, data) = match caller.get_export("memory") {
        Some(Extern::Memory(memory)) => memory.data_and_store_mut(caller),
        Some(Extern::SharedMemory(memory)) => return (GuestMemory::new(Bytes::Shared(memory)), caller.data_mut()),
        _ => (Default::default(), caller.data_mut()),
    };
    (GuestMemory::new(Bytes::Own(bytes)), data)
}

/// Turns the outcome of a call into the number that the program gets, or into the error that ends it.
fn answer(call: &str, outcome: Outcome) -> Result<u32> {
    match outcome {
        Ok(()) => Ok(0),
        Err(Failure::Errno(errno)) => Ok(errno.0.into()),
        Err(Failure::Exit(exit)) => Err(Error::new(exit)),
        Err(Failure::Interrupted) => Err(Trap::Interrupt.into()),
        Err(Failure::NotRecorded) => Err(Error::msg(format!("this call of {call} is not the one that was recorded"))),
        Err(Failure::OutOfBounds { address, len }) => Err(Error::msg(format!(
            "out of bounds memory access: {call} was given {len} bytes at {address:#x}, \
             which are not in the memory exported as `memory`"
        ))),
    }
}
