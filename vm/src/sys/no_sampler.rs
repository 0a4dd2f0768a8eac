//! What stands in for `sampler` where a thread cannot be stopped and looked at.

use std::io;
use std::marker::PhantomData;
use std::time::Duration;

use super::Interrupted;

#[cfg(unix)]
pub(crate) use super::clock::thread_time;

#[cfg(not(unix))]
pub(crate) fn thread_time() -> Duration {
    static START: std::sync::LazyLock<std::time::Instant> = std::sync::LazyLock::new(std::time::Instant::now);
    START.elapsed()
}

pub(crate) struct Sampler<'s>(PhantomData<&'s ()>);

impl<'s> Sampler<'s> {
    pub unsafe fn start(_: Duration, _: &'s dyn Fn(&Interrupted)) -> io::Result<Self> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "sampling needs Linux on x86-64 or AArch64"))
    }
}
