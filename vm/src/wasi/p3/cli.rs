//! The standard streams.

use super::streams;
use super::streams::{Ending, Reading};
use crate::Result;
use crate::component::{ComponentType, Lift, Lower, StreamReader};
use crate::wasi::common::interface::{Code, Interfaces};
use crate::wasi::host::SystemError;
use crate::wasi::{WasiView, host};

#[derive(ComponentType, Lift, Lower)]
#[component(enum)]
enum ErrorCode {
    Io,
    IllegalByteSequence,
    Pipe,
}

impl Code for ErrorCode {
    fn of(error: host::Error) -> Self {
        if error == SystemError::PIPE.into() { Self::Pipe } else { Self::Io }
    }
}

pub fn add<T: WasiView + 'static>(all: &mut Interfaces<T>) -> Result<()> {
    let mut input = all.named("cli/stdin")?;
    functions! { input, store:
        store "read-via-stream"() -> Reading<u8, ErrorCode> { streams::read(&mut store, |host| Ok(host.standard_stream(0)))? }
    }
    let mut output = all.named("cli/stdout")?;
    functions! { output, store:
        store "write-via-stream"(data: StreamReader<u8>) -> Ending<ErrorCode> { streams::write(&mut store, data, |host| Ok(host.standard_stream(1)))? }
    }
    let mut error = all.named("cli/stderr")?;
    functions! { error, store:
        store "write-via-stream"(data: StreamReader<u8>) -> Ending<ErrorCode> { streams::write(&mut store, data, |host| Ok(host.standard_stream(2)))? }
    }
    Ok(())
}
