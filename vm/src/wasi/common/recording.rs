//! Keeps what the host answered a component, so that its run can be repeated with no effects.

use std::io::{self, BufReader, Write};
use std::sync::{Arc, Mutex};

use crate::wasi::host::lock;
use crate::wasi::spool::{Spool, SpoolReader};
use crate::{AsContextMut, Result, component, format_err};

/// As [`WasiP1Ctx::record`](crate::wasi::WasiP1Ctx::record), for all that a store's components import.
#[derive(Clone)]
pub struct Recording(Arc<Mutex<io::Result<Spool>>>);

impl Recording {
    /// Records from now on.
    pub fn start(store: impl AsContextMut) -> Self {
        let recording = Self(Arc::new(Mutex::new(Ok(Spool::default()))));
        component::record(store, Writer(recording.clone()));
        recording
    }

    /// Fails, with the reason, if it was given up.
    pub fn check(&self) -> Result<()> {
        lock(&self.0)
            .as_ref()
            .map(drop)
            .map_err(|reason| format_err!("the program's WASI calls cannot be recorded: {reason}"))
    }

    /// Has another store's components get the same answers. Give that store an empty context.
    pub fn replay(&self, store: impl AsContextMut) {
        component::replay(store, BufReader::new(SpoolReader::new(lock(&self.0).as_ref().cloned().unwrap_or_default())));
    }
}

struct Writer(Recording);

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut spool = lock(&self.0.0);
        if let Ok(Err(reason)) = spool.as_mut().map(|spool| spool.append(bytes)) {
            *spool = Err(reason);
        }
        spool.as_ref().map(|_| bytes.len()).map_err(|reason| reason.kind().into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
