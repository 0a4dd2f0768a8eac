//! `-W timeout`.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use patchpoint::{Engine, Trap};

use crate::failure::Failure;

/// How long a program gets to notice a deadline.
const GRACE: Duration = Duration::from_millis(200);

/// Runs `work`, and advances the engine's epoch if that takes longer than `timeout`. A script then gets a second deadline
/// for its last output. What notices neither is stuck in a plug-in or in the system, so the process ends in its place.
pub fn guard<T>(
    engine: &Engine,
    timeout: Option<Duration>,
    work: impl FnOnce() -> Result<T, Failure>,
) -> Result<T, Failure> {
    let Some(timeout) = timeout else { return work() };
    let (_running, ended) = mpsc::channel::<()>();
    let engine = engine.clone();
    let watch = move || {
        let outlasts = |time| ended.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
        let expires = |time| outlasts(time).then(|| engine.increment_epoch()).is_some();
        if [timeout, GRACE, GRACE].into_iter().all(expires) {
            std::process::exit(Failure::of_program("", &Trap::Interrupt.into()).report());
        }
    };
    thread::Builder::new().spawn(watch).map_err(|error| Failure::input(format!("cannot keep the timeout: {error}")))?;
    work()
}
