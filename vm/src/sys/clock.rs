//! The clocks that the standard library does not read.

use std::time::Duration;

/// It may be called in a signal's handler.
pub(super) fn read(clock: libc::clockid_t) -> Duration {
    // SAFETY: zeros are a time, and the call writes only that.
    let time = unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(clock, &mut time);
        time
    };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// How long this thread has had a processor.
#[cfg(feature = "inspect")]
pub(crate) fn thread_time() -> Duration {
    read(libc::CLOCK_THREAD_CPUTIME_ID)
}
