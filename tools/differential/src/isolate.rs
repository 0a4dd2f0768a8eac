//! Does work in a child process, since wrong code may crash or never end.

use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitStatus;

/// What `work` gives, or how it died. The calling process must have one thread.
pub fn isolate(work: impl FnOnce() -> Vec<u8>) -> Result<Vec<u8>, String> {
    let (mut reader, mut writer) = std::io::pipe().expect("cannot make a pipe");
    // SAFETY: with one thread, the child finds no lock held.
    let child = unsafe { libc::fork() };
    assert!(child >= 0, "cannot start a process");
    if child == 0 {
        let messages = writer.try_clone().expect("cannot share a pipe");
        std::panic::set_hook(Box::new(move |panic| _ = write!(&messages, "{panic}")));
        let is_done = catch_unwind(AssertUnwindSafe(work)).is_ok_and(|output| writer.write_all(&output).is_ok());
        // SAFETY: it ends the process, without flushing the buffers that it shares with its parent.
        unsafe { libc::_exit(i32::from(!is_done)) }
    }
    drop(writer);
    let (mut output, mut status) = (Vec::new(), 0);
    reader.read_to_end(&mut output).expect("cannot read a pipe");
    // SAFETY: `status` can be written.
    unsafe { libc::waitpid(child, &mut status, 0) };
    match ExitStatus::from_raw(status) {
        status if status.success() => Ok(output),
        status if status.signal() == Some(libc::SIGPROF) => Err("it does not end".into()),
        status => Err(format!("it dies with {status} {}", String::from_utf8_lossy(&output))),
    }
}

/// Gives this process so much more processor time, and then ends it.
pub fn allow_seconds(seconds: libc::time_t) {
    let [never, limit] = [0, seconds].map(|tv_sec| libc::timeval { tv_sec, tv_usec: 0 });
    let timer = libc::itimerval { it_interval: never, it_value: limit };
    // SAFETY: it only reads `timer`.
    unsafe { libc::setitimer(libc::ITIMER_PROF, &timer, std::ptr::null_mut()) };
}
