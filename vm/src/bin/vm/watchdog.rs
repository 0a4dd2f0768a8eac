//! `-W timeout`.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use patchpoint::{Engine, Trap};

use crate::failure::Failure;

/// How long Wasm code gets to notice its deadline. If it has not by then, it is waiting for the host.
const GRACE: Duration = Duration::from_millis(200);

/// Runs `work`, and advances the engine's epoch if that takes longer than `timeout`. A program that is asleep or blocked in
/// a read cannot trap, so the process ends in its place.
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
        if outlasts(timeout) {
            engine.increment_epoch();
            if outlasts(GRACE) {
                std::process::exit(Failure::of_program("", &Trap::Interrupt.into()).report());
            }
        }
    };
    thread::Builder::new().spawn(watch).map_err(|error| Failure::input(format!("cannot keep the timeout: {error}")))?;
    work()
}
